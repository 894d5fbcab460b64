"""What a column is: numbers, bits, categories, or only a row's identifier or time.

Values decide. A name settles only what they leave open, and never drops a column by itself.
"""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth._utils.errors import InputError
from learnsynth._utils.seeds import stream
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset
from learnsynth.data.fields import is_whole
from learnsynth.data.numerals import CLOCK_TIME, QUANTITY, measure, try_numbers, units_of

_SAMPLE_ROWS, _NEARLY_ALL = 2000, 0.9
# Fewer different values, such as 4G and 5G, serve as well as categories.
_FEWEST_MEASUREMENTS = 10
# As bare digits, with the h of Intel's tools, or as bytes apart.
_HEX, _HEX_BYTES = "[0-9a-fA-F]+h?", "[0-9a-fA-F]{2}( [0-9a-fA-F]{2})*"

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE = (
    r"(19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d"
    rf"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]?\d[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} [0-3]?\d,? \d{{4}}"
)
_CLOCK = r"[0-2]?\d:[0-5]\d(:[0-6]\d([.,]\d+)?)? ?(?i:[ap]m)? ?([A-Z]{1,4}|[+-]\d\d(:?\d\d)?)?"
_TIME = rf"({_DATE})((T|,? +){_CLOCK})?|{_CLOCK}"
# Addresses and versions, which have more than one point, and not as digits are grouped.
_VERSION = r"\d+(\.\d+)*\.(\d{1,2}|\d{4,})(\.\d+)+|\d+(\.\d+)+\.(\d{1,2}|\d{4,})"


def guess_type(column: pa.ChunkedArray, is_plain: bool) -> str:
    """`is_plain` says that its cells are plain numbers. A format may declare it categories."""
    if pa.types.is_dictionary(column.type):
        return "category"
    if not cells.is_text(column):
        return "number"
    if _is_bit_strings(column) or (not is_plain and _is_long_hex(column)):
        return "bits"
    if is_plain or _holds_quantities(column):
        return "number"
    return "number" if is_hex(column) and _all(column, ".{1,16}") else "category"


def guess_notation(column: pa.ChunkedArray, kind: str) -> str:
    """How the text of a column of numbers or bits is to be read."""
    if not cells.is_text(column):
        return ""
    if _is_bit_strings(column) or (kind == "bits" and _all(column, "[01]+")):
        return "binary"
    if kind == "number" and holds_times(sample_of(column)):
        return "time"
    if not _all(column, f"{_HEX}|{_HEX_BYTES}"):
        return ""
    has_unit = cells.share_matching(sample_of(column), cells.NUMBER_LIKE) < 0.5
    if kind == "number" and has_unit and _holds_quantities(column) and not is_hex(column):
        return ""
    decimal = rf"{cells.NUMBER if kind == 'number' else '[0-9]+'}|0[bB][01]+"
    return "" if _all(column, decimal) else "hex"


def holds_times(sample: pa.ChunkedArray) -> bool:
    return cells.share_matching(sample, _TIME) >= _NEARLY_ALL


def is_clock_time(sample: pa.ChunkedArray) -> bool:
    """Times of day or durations with no date, such as 09:30 or 1:02:03."""
    return _all(sample, CLOCK_TIME)


def sample_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Runs of rows from all over the column; all of it if those have no value."""
    if len(column) <= _SAMPLE_ROWS:
        return column
    # Slices, as taking single rows would first copy the whole column into one piece.
    starts = np.linspace(0, len(column) - _SAMPLE_ROWS // 4, 4).astype(int).tolist()
    sample = pa.chunked_array([column[start:][: _SAMPLE_ROWS // 4] for start in starts])
    return sample if cells.blank_out(sample).null_count < len(sample) else column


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


def _is_long_hex(column: pa.ChunkedArray) -> bool:
    """Words too wide for a number, and messages of several bytes."""
    is_spaced = cells.may_hold(column[:100], b" ") and _all(column, _HEX_BYTES)
    return is_hex(column) if is_spaced else _all(column, "0[xX][0-9a-fA-F]+")


def is_hex(column: pa.ChunkedArray) -> bool:
    """Hex without 0x. A unit such as A has one letter, and codes such as A12 begin with one."""
    text = "".join(sample_of(column).drop_null().unique().to_pylist()[:200]).lower()
    if len(set(text) & set("abcdef")) < 4 or not _all(column, f"{_HEX}|{_HEX_BYTES}"):
        return False
    sample = sample_of(column)
    is_varied = len(sample.unique()) >= _FEWEST_MEASUREMENTS
    return is_varied and cells.share_matching(sample, r"\d.*") > 0


def _holds_quantities(column: pa.ChunkedArray) -> bool:
    """A stray word among many numbers is a fault in the file, not a sign of categories."""
    sample = sample_of(column)
    if cells.share_matching(sample, cells.NUMBER_LIKE) >= _NEARLY_ALL:
        return not (
            cells.may_hold(column, b".") and pc.any(cells.matches(column, _VERSION)).as_py()
        )
    share = cells.share_matching(sample, QUANTITY)
    if share < _NEARLY_ALL:
        return False
    texts = cells.blank_out(sample).drop_null().unique().to_pylist()
    units = set(units_of(texts)) - {""}
    bases = {measure(unit)[0] for unit in units} - {""}
    # A lone letter is as often part of a code, such as the seat 12A.
    are_words = all(len(unit) > 1 or unit == "s" or not unit.isalpha() for unit in units)
    if len(texts) >= _FEWEST_MEASUREMENTS:
        # Two or three units that do not convert are a fault too. Ordinals have four endings.
        return len(bases) <= (3 if are_words else 1)
    are_known = are_words and all(measure(unit)[1] for unit in units)
    are_ranges = cells.share_matching(sample, "[<>≤≥].*") > 0.5
    return len(bases) <= 1 and are_known and not are_ranges and _all(column, QUANTITY)


IDENTIFIER, TIME, FREE_TEXT = "an identifier", "a time", "free text"

# With fewer rows, a column of all-different values says nothing about what the column is.
_FEWEST_ROWS_TO_JUDGE = 20
_ROWS_COMPARED = 20_000
_FIRST_NUMBER = r"(?P<number>(?:^-)?\d{1,18}(?:\.\d+)?)"
_LAST_NUMBER = rf"{_FIRST_NUMBER}\D*$"
_IDENTIFIER_NAME = r"(?i:index|id[_ .-].*|(.*[_ .-])?id)|.*[a-z](Id|ID)|\(row\)"
# A capital T is as often a temperature.
_TIME_NAME = (
    r"(.*[_ .-])?(t|(?i:ts|(date|up)?time(stamp)?|date|epoch|created|updated|elapsed|seconds"
    r"|millis|micros|ticks?))( ?[(\[].*|[_ .-](?i:at|utc|[mun]?s|sec\w*))?"
)
# Dates such as 20240131, and Unix time in seconds down to nanoseconds.
_CALENDARS = [(19000101, 21000101), *((10**power, 2.2 * 10**power) for power in (9, 12, 15, 18))]


def why_not_names(data: Dataset, name: str) -> str | None:
    """What a column of text is, if it is not categories.

    Raises `InputError` rather than leave out text with numbers in it that predict the label.
    """
    column = cells.blank_out(data.columns[name].cast(pa.string()))
    sample = sample_of(column).drop_null()
    if holds_times(sample):
        if not is_clock_time(sample):
            return TIME
        reason, remedy = TIME, f"pass --type '{name}=number'"
        figures = [pc.replace_substring_regex(column, r"\D", "")]
    else:
        present = column.drop_null()
        if len(present) < _FEWEST_ROWS_TO_JUDGE or 2 * len(present.unique()) <= len(present):
            return None
        reason = FREE_TEXT if cells.share_matching(sample, r"(?s).* .*") > 0.5 else IDENTIFIER
        remedy = "write them as plain numbers"
        found = (pc.extract_regex(column, each) for each in (_FIRST_NUMBER, _LAST_NUMBER))
        figures = [pc.struct_field(each, 0) for each in found]
    for parsed in filter(None, map(try_numbers, figures)):
        values = parsed.values[~parsed.missing]
        if len(values) < _FEWEST_ROWS_TO_JUDGE or _share_one_way(values) > 0.9:
            continue
        is_counter = reason != TIME and _never_repeats(values)
        if not is_counter and _predicts_label(values, ~parsed.missing, data):
            raise InputError(
                f"{data.source}: column {name!r} is text, such as {sample[0].as_py()[:40]!r}, but "
                f"the numbers in it predict the label; {remedy}, or pass --ignore '{name}'"
            )
    return reason


def why_not_measured(
    data: Dataset, name: str, values: np.ndarray, present: np.ndarray
) -> str | None:
    """What a column of numbers is, if it is no measurement. `values` are of the `present` rows.

    Raises `InputError` for one that is a clock or a swept input, where that decides the label.
    """
    if len(values) < _FEWEST_ROWS_TO_JUDGE:
        return None
    one_way, is_time = _share_one_way(values), bool(re.fullmatch(_TIME_NAME, name))
    if (is_time or one_way == 1) and _is_calendar(values):
        return TIME
    # A clock may start again with each recording, or tick more slowly than the rows come.
    is_running = is_time and one_way >= 0.95 and _variety(values) >= _FEWEST_ROWS_TO_JUDGE
    if is_running or (is_time and _is_evenly_spaced(values)):
        return TIME
    if _never_repeats(values):
        return TIME if is_time else IDENTIFIER
    if is_named_for_rows(name) and _are_integers(values):
        # Codes from a small range recur by chance, and long keys only if a row does.
        share = 0.9 if _span(values) > len(values) ** 2 else 1
        if _variety(values) >= share * len(values):
            is_kept = one_way < 1 and _predicts_label(values, present, data)
            return None if is_kept else IDENTIFIER
    if one_way < 1 or (values[1:] == values[:-1]).any():
        return None
    # What is left is a clock, a swept input, or a measurement that the rows are sorted by.
    is_even = _is_evenly_spaced(values)
    if not (is_even and _are_integers(values)) and _predicts_label(values, present, data):
        raise InputError(
            f"{data.source}: column {name!r} runs one way, as a clock does, and predicts the "
            f"label; pass --ignore '{name}' for a clock, or --type '{name}=number' for an input"
        )
    return TIME if is_even else None


def is_named_for_rows(name: str) -> bool:
    return bool(re.fullmatch(_IDENTIFIER_NAME, name))


def _share_one_way(values: np.ndarray) -> float:
    """The share of the changes from row to row that go the commoner way; 0 if there is none."""
    rises = int(np.count_nonzero(values[1:] > values[:-1]))
    falls = int(np.count_nonzero(values[1:] < values[:-1]))
    return max(rises, falls) / max(1, rises + falls)


def _is_evenly_spaced(values: np.ndarray) -> bool:
    """As the ticks of a clock with some jitter are. Among measurements, some lie much closer."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(np.sort(values.astype(np.float64)))
        return bool(steps.min() > np.median(steps) / 4)


def _is_calendar(values: np.ndarray) -> bool:
    return any(low <= values.min() and values.max() <= high for low, high in _CALENDARS)


def _variety(values: np.ndarray) -> int:
    """The number of different values. Sorting is many times as quick as `np.unique`."""
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _are_integers(values: np.ndarray) -> bool:
    return is_whole(values) and np.abs(values).max() < 2.0**64


def _span(values: np.ndarray) -> int:
    return int(values.max()) - int(values.min())


def _never_repeats(values: np.ndarray) -> bool:
    """Whole numbers that are all different, in a range so small that measurements would recur.

    That is the birthday problem, and holds for a counter whose rows were shuffled or filtered.
    """
    first = values[:_ROWS_COMPARED]
    if not is_whole(first) or _variety(first) < len(first) or not _are_integers(values):
        return False
    step = math.gcd(*(int(value) - int(first[0]) for value in first[:100].tolist()))
    count, places = len(values), _span(values) // step + 1
    if count > places:
        return False
    log_chance = np.log1p(-np.arange(count) / float(places)).sum()
    return bool(log_chance < -9) and _variety(values) == count


def _predicts_label(values: np.ndarray, present: np.ndarray, data: Dataset) -> bool:
    """Whether neighbours by value share their label far more often than chance has it.

    A value counts once, as rows of one person or one ticket agree without predicting anything.
    """
    drawn = stream(0, "identifiers").permutation(len(values))[:_ROWS_COMPARED]
    rows = np.flatnonzero(present)[drawn[np.unique(values[drawn], return_index=True)[1]]]
    if isinstance(data.labels, np.ndarray):
        labels = np.unique(data.labels[rows], axis=0, return_inverse=True)[1].ravel()
    else:
        labels = cells.distinct(data.labels)[1][rows]
    chance = np.square(np.bincount(labels) / len(labels)).sum()
    if chance == 1:
        return False
    kappa = ((labels[1:] == labels[:-1]).mean() - chance) / (1 - chance)
    return bool(kappa > max(0.25, 3.5 / np.sqrt(len(labels))))
