"""Columns as numbers, also as people write them: with decimal commas, units and bounds.

An integer never passes through a float, so all of its 64 bits stay.
"""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth._utils.errors import InputError
from learnsynth._utils.threads import in_parts
from learnsynth.data.cells import (
    NUMBER,
    NUMBER_LIKE,
    blank_out,
    distinct,
    is_text,
    matches,
    may_hold,
)
from learnsynth.data.dataset import Dataset, Locator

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


DECIMAL, GROUP = "decimal", "group"

_FIRST_ROWS = 1000
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[+\\-{_MINUS}]?"
_BLANK = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
_SPACER = f"(?:{_BLANK}|['\N{RIGHT SINGLE QUOTATION MARK}])"
_CURRENCY = "[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_SYMBOLS = "%‰$€£¥₹₩₽°℃μΩ/·²³\N{MICRO SIGN}\N{OHM SIGN}"
_FIGURE = (
    rf"(?:\d{{1,3}}(?:{_SPACER}\d{{3}})+(?:[.,]\d*)?|\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d{{1,4}})?"
)
# Matches 12, 1 250,5, 63.7%, -$5, <20, 12 kg, T=21.5, and the negative numbers (12) and 12-.
QUANTITY = (
    rf"(?P<open>\()?(?P<bound>[<>]=?|[≤≥~])? ?(?P<sign>{_SIGN})"
    rf"(?P<before>{_CURRENCY}|[A-Za-z]\w* ?[=:])?{_BLANK}?(?P<late_sign>{_SIGN})"
    rf"(?P<figure>{_FIGURE}){_BLANK}?"
    rf"(?P<after>[A-Za-z{_SYMBOLS}]{{1,12}}(?:\^?[23])?)?(?P<close>[)-])?"
)

_GROUPED = {
    ",": rf"{_SIGN}[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}(\.\d*)?",
    ".": rf"{_SIGN}[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?",
}
_POWERS = {"p": -12, "n": -9, "u": -6, "\N{MICRO SIGN}": -6, "μ": -6, "m": -3, "c": -2, "": 0}
_POWERS |= {"k": 3, "K": 3, "M": 6, "G": 9}
_SI_UNITS = "s|m|g|l|L|V|A|W|J|N|F|H|Hz|Pa|bar|Wh|Ah|[Oo]hm|Ω|\N{OHM SIGN}"
_SECONDS = {"sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"day": 86400, "week": 604800}


@dataclass(frozen=True)
class Spelling:
    """How a column writes its numbers. What is empty, it does not show."""

    decimal_mark: str = ""
    group_mark: str = ""
    unit: str = ""


def try_plain(data: Dataset, name: str, trained: Spelling) -> tuple[Numbers, Spelling] | None:
    """As `quantities`, for a column that has no unit, comma or grouping; else None."""
    column = data.columns[name]
    has_points = trained.group_mark != "." and "." in trained.decimal_mark + data.decimal_marks
    if is_text(column) and not has_points and may_hold(column, b"."):
        return None
    if (parsed := try_numbers(column)) is None:
        return None
    mark = "." if parsed.values.dtype.kind == "f" else _comma_of(data)
    return parsed, Spelling(mark if is_text(column) else "")


def quantities(
    data: Dataset, name: str, trained: Spelling | None = None, remedy: str = ""
) -> tuple[Numbers, Spelling]:
    """A column's numbers and how they are written, or an error at the first cell that is none.

    With `trained`, a cell such as 1,250 is read by its marks, and the numbers are in its unit.
    """
    column, known = data.columns[name], trained or Spelling()
    if plain := try_plain(data, name, known):
        return plain
    if not is_text(column):
        return numbers(column, name, data.locate, remedy), Spelling()
    first = blank_out(column[:_FIRST_ROWS])
    is_bare = pc.all(matches(first, NUMBER_LIKE)).as_py()
    units = Counter() if is_bare else units_of(first.unique().to_pylist())
    unit = known.unit or _usual_unit(units)
    if trained and not trained.unit and unit == "%":
        cause = "is a percentage, and the training file had none; write it as that file did"
        raise bad_cell(
            column, pc.index(matches(column, ".*%"), True).as_py(), name, data.locate, cause
        )
    # Most columns have one unit throughout, which Arrow can cut off.
    bare = column
    if unit and set(units) == {unit}:
        cut = rf"^{re.escape(unit)} ?|([\d.]) ?{re.escape(unit)}$"
        bare = pc.replace_substring_regex(column, cut, r"\1")
    text, spelling = _with_points(bare, data, name, known)
    if (parsed := try_numbers(text)) is None:
        parsed, spelling = _by_distinct_cell(data, name, replace(known, unit=unit), remedy)
    return parsed, replace(spelling, unit=unit)


def units_of(texts: Iterable[str | None]) -> Counter[str]:
    """How often each unit stands among those texts that are quantities. A plain number has ""."""
    found = (re.fullmatch(QUANTITY, text or "") for text in texts)
    return Counter(_unit(parts) for parts in found if parts)


@cache
def measure(unit: str) -> tuple[str, Fraction | None]:
    """A base unit and how many of it this one is; that is None for a unit that is not known."""
    singular = unit.lower().removesuffix("s") if len(unit) > 2 else unit
    if singular in _SECONDS:
        return "s", Fraction(_SECONDS[singular])
    if parts := re.fullmatch(f"({'|'.join(_POWERS)})({_SI_UNITS})", unit):
        return parts[2], Fraction(10) ** _POWERS[parts[1]]
    if parts := re.fullmatch(f"({_CURRENCY}|%|)([kKM]?)", unit):
        return parts[1], Fraction(10) ** _POWERS[parts[2]]
    return singular, None


def role_shown(cells: pa.ChunkedArray, mark: str) -> str | None:
    """DECIMAL or GROUP, if a cell can be read in only one way: 1,5 or 1,250,000, but not 1,250."""
    if not may_hold(cells, mark.encode()):
        return None
    other = ",.".replace(mark, "")
    decimal = rf"{_SIGN}[\d{other}]*[{mark}]\d*([eE][+-]?\d+)?"
    for part in (cells[:_FIRST_ROWS], cells):
        is_grouped = matches(part, _GROUPED[mark])
        if pc.any(pc.and_not(matches(blank_out(part), decimal), is_grouped)).as_py():
            return DECIMAL
    return GROUP if pc.any(pc.and_not(is_grouped, _are_doubtful(cells, mark))).as_py() else None


def _are_doubtful(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return matches(cells, rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}")


def _with_points(
    figures: pa.ChunkedArray, data: Dataset, name: str, trained: Spelling
) -> tuple[pa.ChunkedArray, Spelling]:
    """Without grouping, and with decimal points.

    A mark is what the column shows it to be, or else the model, or else the rest of the file.
    """
    shown = {mark: role_shown(figures, mark) for mark in ".,"}
    marks = {}
    for mark, other in (".,", ",."):
        if not may_hold(figures, mark.encode()):
            continue
        own = shown[mark] or (GROUP if shown[other] == DECIMAL else None)
        stored = {trained.decimal_mark: DECIMAL, trained.group_mark: GROUP}.get(mark)
        in_file = DECIMAL if mark in data.decimal_marks else mark in data.group_marks and GROUP
        role = own or stored or in_file
        if not role or (stored and role != stored):
            _refuse_doubtful(figures, data, name, mark, stored)
        if role == GROUP:
            ungrouped = pc.replace_substring(figures, mark, "")
            figures = pc.if_else(matches(figures, _GROUPED[mark]), ungrouped, figures)
        marks[role] = mark
    if marks.get(DECIMAL) == ",":
        figures = pc.replace_substring(figures, ",", ".")
    group = marks.get(GROUP, "")
    implied = ",.".replace(group, "") if group else _comma_of(data)
    return figures, Spelling(marks.get(DECIMAL, implied), group)


def _comma_of(data: Dataset) -> str:
    """A column of whole numbers takes the decimal comma of its file, for later files."""
    return "," if data.decimal_marks == "," else ""


def _refuse_doubtful(
    figures: pa.ChunkedArray, data: Dataset, name: str, mark: str, trained: str | None
) -> None:
    row = pc.index(_are_doubtful(figures, mark), True).as_py()
    if row < 0:
        return
    word = "comma" if mark == "," else "point"
    cause = f"may have a decimal {word} or grouped digits; "
    if trained:
        cause += f"the {word} was a {trained} mark in training, and is none in other cells here"
    else:
        cause += "save it with commas between the cells, decimal points and no grouping"
    raise bad_cell(data.columns[name], row, name, data.locate, cause)


def _unit(parts: re.Match[str]) -> str:
    return (parts["before"] or "") + (parts["after"] or "")


def _usual_unit(units: Counter[str]) -> str:
    """The commonest, unless it is rare beside plain numbers, where it is more likely a slip.

    The k of 4.7k is a thousand, but a K or an M in every cell may be a unit.
    """
    unit = next((unit for unit, _ in units.most_common() if unit), "")
    if re.fullmatch(f"({_CURRENCY})?[kKM]", unit) and set(units) not in ({"K"}, {"M"}):
        return unit[:-1]
    return unit if 3 * units[""] <= 2 * units.total() or re.fullmatch(_CURRENCY, unit) else ""


def _by_distinct_cell(
    data: Dataset, name: str, wanted: Spelling, remedy: str
) -> tuple[Numbers, Spelling]:
    """Each different cell in decimal arithmetic, so that 1.1 kV is exactly 1100 V."""
    column = data.columns[name]
    texts, rows = distinct(column)
    found = [re.fullmatch(QUANTITY, text) for text in texts]
    bare = pa.array(
        [parts and re.sub(_SPACER, "", parts["figure"]) for parts in found], pa.string()
    )
    figures, spelling = _with_points(pa.chunked_array([bare.take(rows)]), data, name, wanted)
    firsts = np.unique(rows, return_index=True)[1]
    base, size = measure(wanted.unit)
    for index, (parts, figure) in enumerate(
        zip(found, figures.take(firsts).to_pylist(), strict=True)
    ):
        is_closed = parts and bool(parts["open"]) == (parts["close"] == ")")
        if (
            not (parts and is_closed)
            or re.search(r",|\..*\.", figure)
            or parts[0][:2] in ("0x", "0b")
        ):
            continue
        own_base, own_size = measure(_unit(parts) or wanted.unit)
        if own_base != base:
            cause = f"is not in {wanted.unit!r}, the column's unit" if base else "is not a number"
            row = int(firsts[index])
            raise bad_cell(column, row, name, data.locate, f"{cause}; correct it{remedy}")
        value = _value(parts, Decimal(figure))
        if size and own_size and own_size != size:
            ratio = own_size / size
            value = value * ratio.numerator / ratio.denominator
        texts[index] = str(value)
    plain = pa.chunked_array([pa.array(texts, pa.string()).take(rows)])
    return numbers(plain, name, data.locate, remedy), spelling


def _value(parts: re.Match[str], figure: Decimal) -> Decimal:
    """A bound is passed by one in its last digit: <5 is 4, and >2.5 is 2.6."""
    is_negative = parts["close"] or {parts["sign"], parts["late_sign"]} & {"-", _MINUS}
    step = Decimal(1).scaleb(int(figure.as_tuple().exponent))
    return (-figure if is_negative else figure) + step * {"<": -1, ">": 1}.get(parts["bound"], 0)
