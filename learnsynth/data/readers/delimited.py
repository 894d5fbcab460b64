"""CSV and its kin. Cells stay text here; what they mean is decided with the model in view."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_table_size
from learnsynth.data.cells import NUMBER_LIKE, blank_out, matches
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers.layout import Layout, Record, find_layout, records

_COMMA_GROUPED = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
_POINT_GROUPED = r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"
_SPACE = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
_SPACE_GROUPED = rf"[+-]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?"


def read_table(text: str, source: str, known_columns: Collection[str]) -> Dataset:
    layout = find_layout(text, source, known_columns)
    check_table_size(source, text.count("\n", layout.body_start), layout.width)

    def body() -> Iterator[Record]:
        return (row for row in records(text, layout.separator) if row.start >= layout.body_start)

    def locate(row: int) -> str:
        return f"{source}, line {next(islice(body(), row, None)).line}"

    try:
        columns = _parse(text, layout)
    except pa.ArrowInvalid:
        columns = _parse_slowly(body(), layout, source)
    filled = [pc.not_equal(column, "") for column in columns]
    in_use = reduce(pc.or_, filled)
    if not pc.all(in_use).as_py():
        columns = [column.filter(in_use) for column in columns]

    header = layout.header or [""] * layout.width
    unnamed = ["(row)" if layout.header else "column1"]
    unnamed += [f"column{number}" for number in range(2, layout.width + 1)]
    # A separator at the end of each line makes a column with no name and no cells.
    kept = layout.width
    while kept > 1 and not header[kept - 1] and not pc.any(filled[kept - 1]).as_py():
        kept -= 1
    names = [name or default for name, default in zip(header[:kept], unnamed, strict=False)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{source}: {times} columns of the header are named {name!r}")
    columns = [_without_spaced_groups(column) for column in columns[:kept]]
    if '"' in text:
        _refuse_open_quotes(columns, layout, source, body())
    if '"' in text or (layout.separator != "," and "," in text):
        columns = _with_decimal_points(columns, layout.separator)
    named = dict(zip(names, columns, strict=True))
    return Dataset(source, locate, named, has_header=layout.header is not None)


def _parse(text: str, layout: Layout) -> list[pa.ChunkedArray]:
    names = [str(index) for index in range(layout.width)]
    content = text[layout.body_start :].encode()
    if b' "' in content:
        raise pa.ArrowInvalid("Arrow does not take a quote after a space for a quote")
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=names, block_size=max(1 << 22, layout.width << 12)),
        csv.ParseOptions(delimiter=layout.separator, newlines_in_values=b'"' in content),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [pc.utf8_trim_whitespace(column) for column in table.columns]


def _parse_slowly(body: Iterator[Record], layout: Layout, source: str) -> list[pa.ChunkedArray]:
    """For untidy files, and to find the line of a fault."""
    rows = []
    for record in body:
        cells = record.cells
        if len(cells) < layout.width or any(cells[layout.width :]):
            raise InputError(
                f"{source}, line {record.line}: {len(cells)} cells, where other rows have "
                f"{layout.width}; look for a stray {layout.separator!r} or quote"
            )
        rows.append(cells[: layout.width])
    return [pa.chunked_array([column], pa.string()) for column in zip(*rows, strict=True)]


def _refuse_open_quotes(
    columns: list[pa.ChunkedArray], layout: Layout, source: str, body: Iterator[Record]
) -> None:
    """A quote that is not closed on its row swallows the rows after it."""
    separator = re.escape(layout.separator)
    whole_row = rf"[\r\n]([^\r\n]*{separator}){{{min(layout.width - 1, 50)}}}"
    for column in columns:
        if pc.any(pc.match_substring(column, "\n")).as_py():
            row = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
            if row >= 0:
                line = next(islice(body, row, None)).line
                raise InputError(f"{source}, line {line}: a quote is opened and not closed")


def _without_spaced_groups(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """12 345 as 12345. Where the first rows have none, a later one is reported as a stray cell."""
    if not pc.any(matches(column[:1000], _SPACE_GROUPED)).as_py():
        return column
    if not pc.all(matches(blank_out(column), f"{_SPACE_GROUPED}|{NUMBER_LIKE}")).as_py():
        return column
    return pc.replace_substring_regex(column, _SPACE, "")


def _with_decimal_points(columns: list[pa.ChunkedArray], separator: str) -> list[pa.ChunkedArray]:
    """Rewrite decimal commas and grouped digits, if the file shows which a comma is."""
    if not any(pc.any(pc.match_substring(column, ",")).as_py() for column in columns):
        return columns
    numeric = {
        index: column
        for index, column in enumerate(columns)
        if (pc.mean(matches(blank_out(column), NUMBER_LIKE)).as_py() or 0) >= 0.9
    }

    def shows(pattern: str, unless: str) -> bool:
        return any(
            pc.any(pc.and_not(matches(column, pattern), matches(column, unless))).as_py()
            for column in numeric.values()
        )

    if shows(r"[^,]*,[^,.]*", unless=_COMMA_GROUPED):
        grouped, group_mark = _POINT_GROUPED, "."
    elif separator == "," or shows(r"[^.]*\.[^,.]*", unless=_POINT_GROUPED):
        grouped, group_mark = _COMMA_GROUPED, ","
    else:
        return columns
    rewritten = list(columns)
    for index, column in numeric.items():
        plain = pc.replace_substring(column, group_mark, "")
        # A column that uses the mark in another way too is not grouped.
        if pc.all(pc.or_(matches(column, grouped), pc.equal(plain, column))).as_py():
            column = plain
        rewritten[index] = pc.replace_substring(column, ",", ".") if group_mark == "." else column
    return rewritten
