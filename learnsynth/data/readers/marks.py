"""Decimal commas and grouped digits in a table of text, rewritten as plain numbers."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.data.cells import NUMBER_LIKE, blank_out, matches, may_hold, share_matching
from learnsynth.data.dataset import Dataset, Locator
from learnsynth.data.numerals import bad_cell

Columns = dict[str, pa.ChunkedArray]

_COMMA_GROUPED = r"[+\-−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"  # noqa: RUF001
_POINT_GROUPED = r"[+\-−]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"  # noqa: RUF001
_SPACE = (
    "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
)
_SPACE_GROUPED = rf"[+\-−]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?"  # noqa: RUF001
_FIRST_ROWS = 1000


def with_plain_numbers(columns: Columns, separator: str, quoted: bool, locate: Locator) -> Columns:
    """A comma or a point is rewritten only where the file shows what it is."""
    columns = {name: _without_spaced_groups(cells) for name, cells in columns.items()}
    if separator == "," and not quoted:
        return columns
    marks = b".," if separator == ";" else b","
    if not any(may_hold(cells, marks) for cells in columns.values()):
        return columns
    numeric = {name: cells for name, cells in columns.items() if _is_numeric(cells)}
    has_points = _shows(numeric.values(), b".", r"[^.]*\.[^,.]*", unless=_POINT_GROUPED)
    if _shows(numeric.values(), b",", r"[^,]*,[^,.]*", unless=_COMMA_GROUPED):
        plain = numeric if has_points else _ungrouped(numeric, _POINT_GROUPED, ".")
        return columns | {name: _with_points(cells) for name, cells in plain.items()}
    if has_points or separator == ",":
        return columns | _ungrouped(numeric, _COMMA_GROUPED, ",")
    # No decimal mark shows, but two of one mark in a number can only be grouping.
    for mark, grouped in ((",", _COMMA_GROUPED), (".", _POINT_GROUPED)):
        twice = rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}}){{2}}"
        if _shows(numeric.values(), mark.encode(), twice, unless=""):
            return columns | _ungrouped(numeric, grouped, mark)
    if separator == ";":
        _refuse_doubtful_points(numeric, locate)
    return columns


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    first = blank_out(cells[:_FIRST_ROWS])
    return share_matching(cells if first.null_count == len(first) else first, NUMBER_LIKE) >= 0.9


def _shows(columns: Iterable[pa.ChunkedArray], mark: bytes, pattern: str, unless: str) -> bool:
    marked = [cells for cells in columns if may_hold(cells, mark)]
    return any(
        pc.any(pc.and_not(matches(cells, pattern), matches(cells, unless))).as_py()
        for cells in [*(cells[:_FIRST_ROWS] for cells in marked), *marked]
    )


def _with_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring(cells, ",", ".") if may_hold(cells, b",") else cells


def _ungrouped(columns: Columns, grouped: str, mark: str) -> Columns:
    """A column that uses the mark in another way too is not grouped."""
    return columns | {
        name: pc.replace_substring(blank_out(cells), mark, "").fill_null("")
        for name, cells in columns.items()
        if may_hold(cells, mark.encode()) and share_matching(cells, f"{grouped}|[^{mark}]*") == 1
    }


def _without_spaced_groups(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """12 345 as 12345. Where the first rows have none, a later one is reported as a stray cell."""
    first = cells[:_FIRST_ROWS]
    if not may_hold(first, b" '\xc2\xe2") or not pc.any(matches(first, _SPACE_GROUPED)).as_py():
        return cells
    if share_matching(cells, f"{_SPACE_GROUPED}|{NUMBER_LIKE}") < 1:
        return cells
    return pc.replace_substring_regex(cells, _SPACE, "")


def _refuse_doubtful_points(numeric: Columns, locate: Locator) -> None:
    """Semicolons are the separator of countries where 1.250 is more than a thousand."""
    for name, cells in numeric.items():
        row = pc.index(matches(cells, _POINT_GROUPED), True).as_py()
        if row >= 0:
            cause = "may have a decimal point or grouped digits; save it without grouping"
            raise bad_cell(cells, row, name, locate, f"{cause}, or with commas between the cells")


def with_marks(data: Dataset, separator: str, quoted: bool) -> Dataset:
    return replace(data, columns=with_plain_numbers(data.columns, separator, quoted, data.locate))
