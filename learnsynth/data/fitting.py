"""Choosing an encoding for the training rows: each column's type, width and scale."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.base.errors import InputError
from learnsynth.base.progress import log
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset
from learnsynth.data.encoding import Encoding, Field

COLUMN_TYPES = ("number", "category")

_RESOLVED_QUANTILES = 1024
_USUAL_WIDTH, _MOST_WIDTH = 16, 32
_IDENTIFIER_NAME = re.compile(r"(?i:index|unnamed: 0|(.*[_ .-])?id)|.*[a-z](Id|ID)|\(row\)")
# With fewer rows, a column of all-different values says nothing about what the column is.
_FEWEST_ROWS_TO_JUDGE = 20


def fit_table(data: Dataset, types: Mapping[str, str]) -> tuple[tuple[Field, ...], dict[str, str]]:
    """The fields of a table's columns, and the reason for each column that is left out."""
    fields: list[Field] = []
    left_out: dict[str, str] = {}
    for name, column in data.columns.items():
        chosen = types.get(name)
        parsed = None if chosen == "category" else cells.try_numbers(column)
        if parsed is None and (chosen == "number" or (not chosen and _mostly_numbers(column))):
            remedy = "" if chosen else f", or pass --type '{name}=category'"
            parsed = cells.numbers(column, name, data.locate, remedy)
        if parsed is None:
            made, missing = _category_field(name, column)
            identifies = len(made.categories) > (len(data) - missing.sum()) / 2
        else:
            made, missing = _number_field(name, parsed.values[~parsed.missing]), parsed.missing
            identifies = bool(_IDENTIFIER_NAME.fullmatch(name)) and _all_differ(parsed.values)
        if missing.all():
            left_out[name] = "empty"
        elif identifies and not chosen and (~missing).sum() >= _FEWEST_ROWS_TO_JUDGE:
            left_out[name] = "an identifier, a time or free text"
        else:
            _warn_of_near_twins(made, data.source)
            fields += _with_flag(made, missing.any())
    if not fields:
        raise InputError(f"{data.source}: no column is left to learn from besides the label")
    return _placed(fields), left_out


def fit_array(data: Dataset) -> Encoding:
    """Bits stay bits and bytes stay bytes. The pixels of an image share one scale."""
    array = data.array
    assert array is not None
    matrix = array.reshape(len(array), -1)
    names = data.input_names or [f"x{index}" for index in range(matrix.shape[1])]
    missing = np.isnan(matrix) if array.dtype.kind == "f" else np.broadcast_to(False, matrix.shape)
    shared = (
        Field("", "number", data.fixed_width) if data.fixed_width else _shared_field(array, missing)
    )
    fields: list[Field] = []
    for index, (name, flagged) in enumerate(
        zip(names, np.asarray(missing.any(axis=0)), strict=True)
    ):
        made = shared or _number_field(name, matrix[~missing[:, index], index])
        fields += _with_flag(replace(made, name=name), flagged)
    return Encoding(_placed(fields), shape=array.shape[1:])


def _shared_field(array: np.ndarray, missing: np.ndarray) -> Field | None:
    is_image = array.ndim > 2
    least, most = array.min(), array.max()
    is_bytes = least >= 0 and most <= 255 and _is_whole(array)
    if array.dtype == bool or (is_bytes and most <= 1 and not is_image):
        return Field("", "number", 1)
    if is_bytes and (is_image or array.dtype == np.uint8):
        return Field("", "number", 8)
    return _number_field("", array.ravel()[~missing.ravel()]) if is_image else None


def _with_flag(made: Field, flagged: object) -> list[Field]:
    return [made, Field(made.name, "missing", 1)] if flagged else [made]


def _placed(fields: list[Field]) -> tuple[Field, ...]:
    starts = np.cumsum([0, *(each.width for each in fields[:-1])]).tolist()
    return tuple(replace(each, position=start) for each, start in zip(fields, starts, strict=True))


def _mostly_numbers(column: pa.ChunkedArray) -> bool:
    """A stray word among numbers is a fault in the file, not a sign of categories."""
    if not cells.is_text(column):
        return False
    share = pc.mean(cells.matches(cells.blank_out(column), cells.NUMBER_LIKE)).as_py()
    dotted = pc.any(cells.matches(column, r"\d+(\.\d+){2,}")).as_py()  # Addresses, dates, versions.
    return share is not None and share >= 0.9 and not dotted


def _all_differ(values: np.ndarray) -> bool:
    return _is_whole(values) and len(np.unique(values)) == len(values)


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((np.floor(values) == values).all())


def _category_field(name: str, column: pa.ChunkedArray) -> tuple[Field, np.ndarray]:
    texts, rows = cells.distinct(column)
    missing = np.array([text.lower() in cells.MISSING for text in texts])
    names = cells.in_order([text for text in texts if text.lower() not in cells.MISSING])
    # Spellings of one word share a code. Numerals do not: as categories, 01 and 1 may differ.
    words = [word if isinstance(word := cells.meaning(text), str) else text for text in names]
    numbered = {word: code for code, word in enumerate(dict.fromkeys(words))}
    codes = {text: numbered[word] for text, word in zip(names, words, strict=True)}
    width = max(1, len(numbered).bit_length())
    return Field(name, "category", width, fallback=len(numbered), categories=codes), missing[rows]


def _warn_of_near_twins(made: Field, source: str) -> None:
    first: dict[str, str] = {}
    for text, code in made.categories.items():
        twin = first.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        # Single letters are often codes in which case matters.
        if made.categories[twin] != code and len(text) > 1:
            message = "%s: %r and %r in column %r count as different categories"
            log.warning(message, source, twin, text, made.name)
            return


def _number_field(name: str, values: np.ndarray) -> Field:
    """Integers stay exact. Other numbers get steps fine enough to keep their quantiles apart."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return Field(name, "number", 1)
    if _is_whole(ordered) and (ordered.dtype.kind != "f" or np.abs(ordered).max() < 2.0**53):
        fraction_bits, least, most = 0, int(ordered[0]), int(ordered[-1])
    else:
        fraction_bits, least, most = _fixed_point(ordered.astype(np.float64))
    width = max(1, (most - least).bit_length())
    offset = 0 if least >= 0 and most.bit_length() <= width else least
    made = Field(name, "number", width, fraction_bits=fraction_bits, offset=offset)
    median = ordered[len(ordered) // 2 :][:1]
    return replace(made, fallback=int(made.encode_numbers(median)[0]))


def _fixed_point(ordered: np.ndarray) -> tuple[int, int, int]:
    """Fraction bits, and the least and the greatest step that the field must hold."""
    levels = np.unique(ordered)
    if len(levels) > _RESOLVED_QUANTILES:
        levels = levels[np.linspace(0, len(levels) - 1, _RESOLVED_QUANTILES).astype(int)]
    # Halved first, so that the largest floats do not overflow.
    gaps = np.diff(levels / 2)
    gap = float(np.quantile(gaps, 0.05, method="lower")) if len(gaps) else abs(levels[0])
    fraction_bits = -math.frexp(gap)[1]

    def span(low: float, high: float) -> int:
        return math.frexp(high / 2 - low / 2)[1] + 1 + fraction_bits

    low, high = float(ordered[0]), float(ordered[-1])
    if span(low, high) > _USUAL_WIDTH:
        # Outliers saturate, just beyond the other values, rather than cost them resolution.
        spare = max(1, len(ordered) // 1000) if len(ordered) > 2 else 0
        inner_low, inner_high = float(ordered[spare]), float(ordered[-1 - spare])
        margin = (inner_high / 2 - inner_low / 2) or 4 * gap
        low, high = max(low, inner_low - margin), min(high, inner_high + margin)
    fraction_bits -= max(0, span(low, high) + 1 - _MOST_WIDTH)
    least, most = (math.floor(math.ldexp(end, fraction_bits)) for end in (low, high))
    return fraction_bits, least, most
