"""What a column is, by its name and its cells. `--type` overrides every guess."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.data import cells
from learnsynth.data.fixed_point import is_whole
from learnsynth.data.numerals import Numbers

IDENTIFIER, TIME, FREE_TEXT = "an identifier", "a time", "free text"

# With fewer rows, a column of all-different values says nothing about what the column is.
_FEWEST_ROWS_TO_JUDGE = 20
_SAMPLE_ROWS, _NEARLY_ALL = 2000, 0.9

_IDENTIFIER_NAME = r"(?i:index|unnamed: 0|id[_ .-].*|(.*[_ .-])?id)|.*[a-z](Id|ID)|\(row\)"
_COUNTER_NAME = r"(?i:#|column1|.*idx?|(.*[_ .-])?(no|nr)\.?|(row|record|sample|serial|case|seq).*)"
_TIME_NAME = r"(?i:(.*[_ .-])?(t|ts|time|date|datetime|epoch|created|updated)([_ .(\[-].*)?)"

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE = (
    r"(19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d"
    rf"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]?\d[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} [0-3]?\d,? \d{{4}}"
)
_CLOCK = r"[0-2]?\d:[0-5]\d(:[0-6]\d([.,]\d+)?)? ?(?i:[ap]m)? ?([A-Z]{1,4}|[+-]\d\d(:?\d\d)?)?"
_TIME = rf"({_DATE})((T|,? +){_CLOCK})?|{_CLOCK}"

_FIGURE = r"[+-]?\d[\d,.]*"
_DECORATED = rf"[+-]?[$€£¥] ?{_FIGURE}|{_FIGURE} ?([$€£¥%-]|[a-zA-Zµ°/²³]{{1,5}})|\({_FIGURE}\)"
# Fewer different values, such as 1st and 2nd, serve as well as categories.
_FEWEST_MEASUREMENTS = 10


def guess_type(column: pa.ChunkedArray, parsed: Numbers | None) -> str:
    """`parsed` is the column as numbers, if it is. A format may have declared it categories."""
    if pa.types.is_dictionary(column.type):
        return "category"
    if not cells.is_text(column):
        return "number"
    if _is_bit_strings(column) or (parsed is None and _all(column, "0[xX][0-9a-fA-F]+")):
        return "bits"
    return "number" if parsed is not None or _mostly_numbers(column) else "category"


def guess_notation(column: pa.ChunkedArray, kind: str) -> str:
    """How the text of a column of numbers or bits is to be read."""
    if not cells.is_text(column):
        return ""
    if _is_bit_strings(column) or (kind == "bits" and _all(column, "[01]+")):
        return "binary"
    if kind == "number" and cells.share_matching(_sample(column), _TIME) >= _NEARLY_ALL:
        return "time"
    decimal = rf"{cells.NUMBER if kind == 'number' else '[0-9]+'}|0[bB][01]+"
    return "hex" if _all(column, "[0-9a-fA-F]+") and not _all(column, decimal) else ""


def why_not_names(column: pa.ChunkedArray) -> str | None:
    """What a column of text is, if it is not categories."""
    column = column.cast(pa.string())
    if cells.share_matching(_sample(column), _TIME) >= _NEARLY_ALL:
        return TIME
    present = cells.blank_out(column).drop_null()
    if len(present) < _FEWEST_ROWS_TO_JUDGE or 2 * len(present.unique()) <= len(present):
        return None
    return FREE_TEXT if cells.share_matching(_sample(present), r"(?s).* .*") > 0.5 else IDENTIFIER


def decorated_number(column: pa.ChunkedArray) -> str | None:
    """A cell such as 12 kg, $12 or (12), if the column would be numbers without those marks."""
    sample = _sample(column)
    if cells.share_matching(sample, f"{_DECORATED}|{cells.NUMBER_LIKE}") < _NEARLY_ALL:
        return None
    decorated = sample.filter(cells.matches(sample, _DECORATED))
    is_measured = len(decorated) and len(sample.unique()) >= _FEWEST_MEASUREMENTS
    return decorated[0].as_py() if is_measured else None


def why_not_measured(name: str, values: np.ndarray) -> str | None:
    """What a column of numbers is, if it only says which row this is or when it was taken."""
    if len(values) < _FEWEST_ROWS_TO_JUDGE:
        return None
    if re.fullmatch(_IDENTIFIER_NAME, name) and is_whole(values):
        return IDENTIFIER if 2 * len(np.unique(values)) > len(values) else None
    if re.fullmatch(_COUNTER_NAME, name) and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return IDENTIFIER
    if re.search(r"(?i)time[_ -]?stamp", name):
        return TIME
    if re.fullmatch(_TIME_NAME, name) and (_is_calendar(values) or _is_clock(name, values)):
        return TIME
    return None


def _is_calendar(values: np.ndarray) -> bool:
    """Dates such as 20240131, or Unix time in seconds down to nanoseconds."""
    ranges = [(19000101, 21000101), *((10**power, 3 * 10**power) for power in (9, 12, 15, 18))]
    return any(low <= values.min() and values.max() <= high for low, high in ranges)


def _is_clock(name: str, values: np.ndarray) -> bool:
    """A time that only goes forward. A capital T is as often a temperature."""
    return name != "T" and bool((values[1:] > values[:-1]).all())


def _sample(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if len(column) <= _SAMPLE_ROWS:
        return column
    # Slices, as taking single rows would first copy the whole column into one piece.
    starts = np.linspace(0, len(column) - _SAMPLE_ROWS // 4, 4).astype(int).tolist()
    return pa.chunked_array([column[start:][: _SAMPLE_ROWS // 4] for start in starts])


def _all(column: pa.ChunkedArray, pattern: str) -> bool:
    """Whether there are values, and all match. Most columns fail on the first few."""
    first = cells.matches(cells.blank_out(column[:100]), pattern)
    return bool(pc.all(first, min_count=0).as_py()) and cells.share_matching(column, pattern) == 1


def _is_bit_strings(column: pa.ChunkedArray) -> bool:
    """Zeros and ones, padded to one length or too long for a number."""
    if cells.may_hold(column[:100], b"23456789") or not _all(column, "[01]{2,}"):
        return False
    present = cells.blank_out(column)
    shortest, longest = pc.min_max(pc.binary_length(present)).as_py().values()
    padded = shortest == longest and pc.any(pc.starts_with(present, "0")).as_py()
    return bool(padded or longest > 20)


def _mostly_numbers(column: pa.ChunkedArray) -> bool:
    """A stray word among numbers is a fault in the file, not a sign of categories."""
    if cells.share_matching(_sample(column), cells.NUMBER_LIKE) < 0.5:
        return False
    dotted = pc.any(cells.matches(column, r"\d+(\.\d+){2,}")).as_py()  # Addresses and versions.
    return not dotted and cells.share_matching(column, cells.NUMBER_LIKE) >= _NEARLY_ALL
