"""Columns that only say which row this is, or when it was taken.

Values decide. A name settles only what they leave open, and never drops a column by itself.
"""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.base.errors import InputError
from learnsynth.base.seeds import stream
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset
from learnsynth.data.fixed_point import is_whole
from learnsynth.data.guessing import holds_times, is_clock_time, sample_of
from learnsynth.data.numerals import try_numbers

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
