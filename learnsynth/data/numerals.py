"""Columns as numbers. An integer never passes through a float, so all of its 64 bits stay."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.base.errors import InputError
from learnsynth.base.threads import in_parts
from learnsynth.data.cells import NUMBER, blank_out, distinct, is_text, matches, may_hold
from learnsynth.data.dataset import Locator

# How a column's text is read where it has no prefix. No notation means decimal.
NOTATIONS = ("decimal", "binary", "hex", "time")
EXACT_IN_FLOATS = 2**53
CLOCK_TIME = r"\d{1,2}:[0-5]\d(:[0-5]\d)?(\.\d+)?"

# In bytes of plain copying.
_COST_OF_A_CAST = 64
_PREFIXED = r"0[xX]0*[0-9a-fA-F]{1,16}|0[bB]0*[01]{1,64}"
_WHOLE = r"[+-]?\d{1,20}(\.0*)?"
_ANY_NUMBER = rf"{NUMBER}|{_PREFIXED}|[+-]?(?i:inf|infinity)"
_WORDS = {
    "decimal": (10, r"\d{1,1000}", "a whole number, 0 or more"),
    "binary": (2, r"[01]+", "a string of 0 and 1"),
    "hex": (16, r"[0-9a-fA-F]+( [0-9a-fA-F]{2})*h?", "a hex number"),
}


@dataclass(frozen=True)
class Numbers:
    """`values` holds 0 where `missing`.

    It is integer where every cell is, and has Python's numbers where no one type holds them all.
    """

    values: np.ndarray
    missing: np.ndarray


def try_numbers(cells: pa.ChunkedArray) -> Numbers | None:
    """The column as numbers, or None if a cell is something else."""
    if pa.types.is_boolean(cells.type):
        return _plain(cells.cast(pa.uint8()))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _plain(cells)
    text = cells.cast(pa.string())
    parsed = _cast(text)
    if parsed is None:
        # A column of names is known by its first cells.
        if not pc.all(matches(_tidy(text[:100]), _ANY_NUMBER), min_count=0).as_py():
            return None
        text = _tidy(text)
        parsed = _cast(text)
    if parsed is not None and not _is_rounded(parsed, text):
        return parsed
    return _one_by_one(text) if pc.all(matches(text, _ANY_NUMBER)).as_py() else None


def numbers(
    cells: pa.ChunkedArray, name: str, locate: Locator, remedy: str = "", notation: str = ""
) -> Numbers:
    """The column as numbers, or an error at the first cell that is not one."""
    if notation == "time" and is_text(cells):
        return _seconds(cells, name, locate)
    if notation in ("binary", "hex") and is_text(cells):
        parsed = words(cells, name, locate, notation)
        if (too_wide := parsed.values >= 2**64).any():
            cause = "is wider than a number's 64 bits; its type can be bits"
            raise bad_cell(cells, int(too_wide.argmax()), name, locate, cause)
        return parsed
    if (plain := try_numbers(cells)) is not None:
        return plain
    text = _tidy(cells.cast(pa.string()))
    if pc.all(matches(text, "(?i:true|false)")).as_py():
        return _plain(matches(text, "(?i:true)").cast(pa.uint8()))
    row = max(0, pc.index(matches(text, _ANY_NUMBER), False).as_py())
    raise bad_cell(cells, row, name, locate, f"is not a number; correct it{remedy}")


def words(cells: pa.ChunkedArray, name: str, locate: Locator, notation: str) -> Numbers:
    """The column as unsigned integers of any width. 0x and 0b go before the notation."""
    if pa.types.is_boolean(cells.type) or pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
    radix, digits, wanted = _WORDS[notation if notation and is_text(cells) else "decimal"]
    texts, rows = distinct(blank_out(cells.cast(pa.string())))
    values = np.zeros(len(texts), object)
    for index, text in enumerate(texts):
        if re.fullmatch(digits, text):
            values[index] = int(text.replace(" ", "").removesuffix("h"), radix)
        elif re.fullmatch(r"0[xX][0-9a-fA-F]+|0[bB][01]+", text):
            values[index] = int(text, 0)
        elif text:
            raise bad_cell(cells, int(np.argmax(rows == index)), name, locate, f"is not {wanted}")
    missing = np.array([not text for text in texts], bool)
    return Numbers(_narrowed(values)[rows], missing[rows])


def bad_cell(
    cells: pa.ChunkedArray, row: int, name: str, locate: Locator, cause: str
) -> InputError:
    return InputError(f"{locate(row)}: {str(cells[row].as_py())[:40]!r} in column {name!r} {cause}")


def _tidy(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring(blank_out(text), "\N{MINUS SIGN}", "-")


def _plain(cells: pa.ChunkedArray) -> Numbers:
    return _with_gaps_of(cells, _filled(cells).to_numpy())


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.fill_null(0) if cells.null_count else cells


def _with_gaps_of(cells: pa.ChunkedArray, values: np.ndarray) -> Numbers:
    missing = cells.is_null().to_numpy() if cells.null_count else np.zeros(len(cells), bool)
    if values.dtype.kind == "f" and (undefined := np.isnan(values)).any():
        return Numbers(np.where(undefined, 0, values), missing | undefined)
    return Numbers(values, missing)


def _cast(text: pa.ChunkedArray) -> Numbers | None:
    for number_type in ("uint64", "int64", "float64"):
        with suppress(pa.ArrowInvalid):
            # A failing cast is slow, so it is tried on a few cells first, and stops at its chunk.
            text[:100].cast(number_type)
            return _with_gaps_of(text, _cast_in_threads(text, number_type))
    return None


def _cast_in_threads(text: pa.ChunkedArray, number_type: str) -> np.ndarray:
    values = np.empty(len(text), number_type)

    def fill(rows: slice) -> None:
        at = rows.start
        for chunk in text[rows].chunks:
            values[at : at + len(chunk)] = _filled(chunk.cast(number_type)).to_numpy()
            at += len(chunk)

    in_parts(fill, len(text), _COST_OF_A_CAST)
    return values


def _is_rounded(parsed: Numbers, text: pa.ChunkedArray) -> bool:
    """Arrow rounds a long integer among fractions, and wraps hex among negative numbers."""
    values = parsed.values
    if values.dtype.kind == "i":
        return may_hold(text, b"xX")
    if values.dtype.kind == "u" or max(values.max(), -values.min()) < EXACT_IN_FLOATS:
        return False
    return bool(pc.any(matches(text.filter(np.abs(values) >= EXACT_IN_FLOATS), _WHOLE)).as_py())


def _one_by_one(text: pa.ChunkedArray) -> Numbers:
    def value(cell: str) -> int | float:
        if re.fullmatch(_PREFIXED, cell):
            return int(cell, 0)
        return int(cell.partition(".")[0]) if re.fullmatch(_WHOLE, cell) else float(cell)

    texts, rows = distinct(text)
    values = np.array([value(cell or "0") for cell in texts], object)
    return Numbers(_narrowed(values)[rows], text.is_null().to_numpy())


def _narrowed(values: np.ndarray) -> np.ndarray:
    """From Python's numbers to a type that holds them all exactly, if there is one."""
    least, most = values.min(initial=0), values.max(initial=0)
    if all(isinstance(value, int) for value in values):
        for kind in (np.uint64, np.int64):
            if np.iinfo(kind).min <= least and most <= np.iinfo(kind).max:
                return values.astype(kind)
    return values.astype(np.float64) if max(most, -least) < EXACT_IN_FLOATS else values


def _seconds(cells: pa.ChunkedArray, name: str, locate: Locator) -> Numbers:
    """Since 1970 began in UTC, which is the zone of a time that names none.

    A time with no date counts from midnight.
    """
    text = blank_out(cells)
    for zone in (None, "UTC"):
        try:
            ticks = _plain(text.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
        except pa.ArrowInvalid:
            continue
        return Numbers(ticks.values // 1000 / 1e6, ticks.missing)
    # Arrow takes no mix of times with and without a zone, and does not say where a fault is.
    texts, rows = distinct(text)
    seconds = np.zeros(len(texts))
    for index, each in enumerate(texts):
        if re.fullmatch(CLOCK_TIME, each):
            seconds[index] = sum(float(n) * 60 ** (2 - at) for at, n in enumerate(each.split(":")))
            continue
        try:
            time = datetime.fromisoformat(each or "1970-01-01")
        except ValueError:
            cause = "is not a time in the form 2024-01-31 23:59:00"
            raise bad_cell(cells, int(np.argmax(rows == index)), name, locate, cause) from None
        seconds[index] = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return Numbers(seconds[rows], text.is_null().to_numpy())
