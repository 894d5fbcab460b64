"""One field of port `x`, and how the host makes it from a column."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.limits import LIMITS
from learnsynth.base.progress import log
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.numerals import EXACT_IN_FLOATS, NOTATIONS, Numbers, bad_cell, numbers, words
from learnsynth.data.quantities import Spelling, quantities

Kind = Literal["number", "category", "bits", "missing"]
IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]{0,99}"


@dataclass(frozen=True)
class Field:
    """Bits `position` and up of port `x`, made from the column `name`.

    A number is `floor(value * 2**fraction_bits) - offset`, saturated to the width or, if `strict`,
    refused. A category is its code, and bits are a word as it stands. A field of kind "missing" is
    1 where its column has no value. `fallback` is the field's bits for a missing value or an unseen
    category; None refuses them, but for a missing value that has its flag.
    """

    name: str
    kind: Kind
    width: int
    position: int = 0
    signed: bool = False
    fraction_bits: int = 0
    offset: int = 0
    fallback: int | None = 0
    categories: dict[str, int] = field(default_factory=dict)
    port: str = ""  # Its name in a design that exists.
    strict: bool = False
    notation: str = ""
    # As in the training file. The unit is that of the field's value.
    decimal_mark: str = ""
    group_mark: str = ""
    unit: str = ""
    scale: tuple[float, ...] = ()  # As `magnitudes.scale_of` gives it.
    unread: bool = False  # The circuit reads none of its bits, so the host gives 0.

    @property
    def largest(self) -> int:
        """The largest code that the host can give."""
        if self.kind == "category":
            return max([self.fallback or 0, *self.categories.values()])
        return (1 << self.width) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << self.width - 1 if self.signed else 0

    @property
    def lowest(self) -> int:
        """The least `floor(value * 2**fraction_bits)` that a number holds."""
        return self.offset - self.sign_bit

    @property
    def highest(self) -> int:
        return self.lowest + self.largest

    def encode_numbers(self, values: np.ndarray) -> np.ndarray:
        """The field's bits as uint64, saturated. `values` holds no NaN."""
        steps = self._steps(values)
        if steps.dtype.kind in "iu":
            reach = np.iinfo(steps.dtype)
            low, high = (min(max(end, reach.min), reach.max) for end in (self.lowest, self.highest))
            # Unsigned subtraction wraps, which is exact here as the result fits.
            codes = np.clip(steps, low, high).astype(np.uint64) - np.uint64(self.lowest % 2**64)
            if self.lowest > reach.max or self.highest < reach.min:
                codes[:] = 0 if self.lowest > reach.max else self.largest
        else:
            codes = (np.clip(steps, self.lowest, self.highest) - self.lowest).astype(np.uint64)
        return codes ^ np.uint64(self.sign_bit) if self.signed else codes

    def misfits(self, values: np.ndarray) -> np.ndarray:
        """Which numbers lie outside the field, or are fractions where it holds whole numbers."""
        steps = self._steps(values)
        outside = (steps < self.lowest) | (steps > self.highest)
        return outside if self.fraction_bits else outside | (steps != values)

    def _steps(self, values: np.ndarray) -> np.ndarray:
        """`floor(value * 2**fraction_bits)`, in a type that compares exactly with the ends."""
        if values.dtype.kind in "iu" and not self.fraction_bits:
            return values
        if values.dtype.kind != "O" or self.fraction_bits:
            with np.errstate(over="ignore"):
                values = np.floor(np.ldexp(values.astype(np.float64), self.fraction_bits))
            if max(self.highest, -self.lowest, self.largest) < EXACT_IN_FLOATS:
                return values
        whole = [each if abs(each) == math.inf else math.floor(each) for each in values.tolist()]
        return np.array(whole, object)


def check_layout(layout: Sequence[Field]) -> None:
    """For fields that come from a file. Raises `ValueError` with the first fault."""
    valued = {each.name for each in layout if each.kind != "missing"}
    for each in layout:
        fault = _fault_of(each) or (each.name not in valued and "flags a column that has no field")
        if fault:
            raise ValueError(f"field {each.port or each.name!r} {fault}")
    for low, high in pairwise(sorted(layout, key=lambda each: each.position)):
        if low.position + low.width > high.position:
            names = f"{low.port or low.name!r} and {high.port or high.name!r}"
            raise ValueError(f"fields {names} both have bit {high.position} of x")


def _fault_of(each: Field) -> str | None:
    codes = [each.fallback or 0, *each.categories.values()]
    integers = [each.width, each.position, each.fraction_bits, each.offset, *codes]
    if not all(type(value) is int for value in integers):
        return "needs whole numbers for its width, position, fraction_bits and codes"
    if not all(isinstance(name, str) for name in (each.name, each.unit, *each.categories)):
        return "has a name that is not text"
    if not {each.decimal_mark, each.group_mark} <= {"", ".", ","}:
        return "needs a point or a comma for its decimal mark and its group mark"
    if each.port != "" and not re.fullmatch(IDENTIFIER, each.port):
        return "needs a name of letters, digits and _; its key `column` can have any other"
    if each.kind not in get_args(Kind):
        return "is of no known kind"
    widest = {"bits": LIMITS["columns"], "missing": 1}.get(each.kind, 64)
    if not 1 <= each.width <= widest:
        return f"needs a width from 1 to {widest}"
    if not 0 <= each.position <= LIMITS["input bits"] - each.width:
        return f"must lie in the first {LIMITS['input bits']:,} bits of x"
    if any(code >> each.width for code in codes):
        return f"has a code that does not fit its {each.width} bits"
    if each.kind != "number" and (each.signed or each.fraction_bits):
        return "is not a number, so it has no sign or binary point"
    if abs(each.fraction_bits) > (900 if each.strict else 1200):
        return "has its binary point beyond any number"
    if each.notation not in ("", *NOTATIONS) or (each.kind, each.notation) == ("bits", "time"):
        return f"needs a notation among {listing(NOTATIONS)}, the last for numbers alone"
    return None


def parse_numbers(each: Field, data: Dataset) -> Numbers:
    """The column of a number's field, read as the training file's was."""
    if each.notation not in ("", "decimal"):
        return numbers(data.columns[each.name], each.name, data.locate, notation=each.notation)
    return quantities(data, each.name, Spelling(each.decimal_mark, each.group_mark, each.unit))[0]


def gaps_of(column: pa.ChunkedArray, kind: Kind) -> np.ndarray:
    """Where a column has no value, whatever its other cells hold."""
    texts, rows = cells.distinct(column)
    absent = cells.MISSING if kind == "category" else cells.MISSING_NUMBER
    return np.array([text.lower() in absent for text in texts], bool)[rows]


def encode_column(
    each: Field, data: Dataset, parsed: Numbers | None, flagged: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The field's bits in each row, and where the value is missing.

    `parsed` is the column of a number. `flagged` says that a field of its own tells the circuit of
    a missing value.
    """
    column = data.columns[each.name]
    if parsed is not None:
        codes, missing = _number_codes(each, parsed, data)
    else:
        codes, missing = (_word_codes if each.kind == "bits" else _category_codes)(
            each, column, data
        )
    if missing.any():
        codes[missing] = each.fallback or 0
        row = int(missing.argmax())
        if each.fallback is None and not flagged:
            raise InputError(
                f"{data.locate(row)}: {each.name!r} is missing, and the ports have no fallback for "
                f"the field {each.port}, nor a field of type missing"
            )
        if not flagged and not each.port:
            message = "%s: %r is missing, as it never was in training; code %d stands in"
            log.warning(message, data.locate(row), each.name, each.fallback)
    return codes, missing


def _number_codes(each: Field, parsed: Numbers, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    if each.strict and (misfits := each.misfits(parsed.values)).any():
        ends = f"whole numbers from {each.lowest} to {each.highest}"
        if each.fraction_bits:
            step = 2.0**-each.fraction_bits
            low, high = each.lowest * step, (each.highest + 1) * step
            ends = f"numbers from {low:.15g} to below {high:.15g}"
        cause = f"does not fit the field {each.port}, which holds {ends}"
        raise bad_cell(
            data.columns[each.name], int(misfits.argmax()), each.name, data.locate, cause
        )
    return each.encode_numbers(parsed.values), parsed.missing


def _word_codes(
    each: Field, column: pa.ChunkedArray, data: Dataset
) -> tuple[np.ndarray, np.ndarray]:
    parsed = words(column, each.name, data.locate, each.notation)
    if (too_wide := parsed.values > each.largest).any():
        cause = f"does not fit its field of {each.width} bits"
        raise bad_cell(column, int(too_wide.argmax()), each.name, data.locate, cause)
    return parsed.values.astype(np.uint64 if each.width <= 64 else object), parsed.missing


def _category_codes(
    each: Field, column: pa.ChunkedArray, data: Dataset
) -> tuple[np.ndarray, np.ndarray]:
    texts, rows = cells.distinct(column)
    found = cells.look_up(texts, list(each.categories))
    missing = np.array([text.lower() in cells.MISSING for text in texts], bool) & (found < 0)
    unseen = np.flatnonzero((found < 0) & ~missing)
    if len(unseen) and each.fallback is None:
        cause = f"has no code in the field {each.port}; it has {listing(list(each.categories))}"
        raise bad_cell(column, int(np.argmax(rows == unseen[0])), each.name, data.locate, cause)
    if len(unseen):
        names = listing([texts[index] for index in unseen], 3)
        log.warning("%s: %r has unseen categories: %s", data.source, each.name, names)
    codes = np.array([*each.categories.values(), each.fallback or 0], np.uint64)
    return codes[found][rows], missing[rows]
