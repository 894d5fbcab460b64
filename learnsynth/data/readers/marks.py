"""What a table of text shows its commas and points to be, for cells such as 1,250."""

from dataclasses import replace

import pyarrow as pa

from learnsynth.data.cells import NUMBER_LIKE, blank_out, may_hold, share_matching
from learnsynth.data.dataset import Dataset
from learnsynth.data.quantities import DECIMAL, GROUP, role_shown

_FIRST_ROWS = 1000


def with_marks(data: Dataset, separator: str, quoted: bool) -> Dataset:
    """With its `decimal_marks` and `group_marks`. `quoted` is whether any row has a quote."""
    # Semicolons are the separator of countries where 1.250 is more than a thousand.
    decimal, group = {",": (".", ","), ";": ("", "")}.get(separator, (".", ""))
    doubtful = b".," if separator == ";" else b","
    columns = data.columns.values()
    if (quoted or separator != ",") and any(may_hold(cells, doubtful) for cells in columns):
        numeric = list(filter(_is_numeric, columns))
        if shown := _marks_shown(numeric, DECIMAL):
            decimal, group = shown, _others(shown)
        elif shown := _marks_shown(numeric, GROUP):
            decimal, group = _others(shown), shown
    return replace(data, decimal_marks=decimal, group_marks=group)


def _marks_shown(columns: list[pa.ChunkedArray], role: str) -> str:
    return "".join(mark for mark in ".," if any(role_shown(each, mark) == role for each in columns))


def _others(marks: str) -> str:
    return "".join(mark for mark in ".," if mark not in marks)


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    first = blank_out(cells[:_FIRST_ROWS])
    return share_matching(cells if first.null_count == len(first) else first, NUMBER_LIKE) >= 0.9
