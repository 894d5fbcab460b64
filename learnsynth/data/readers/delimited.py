"""CSV and its kin. Cells stay text here; what they mean is decided with the model in view."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_table_size
from learnsynth.data.cells import columns_of, may_hold, trimmed, without
from learnsynth.data.dataset import Dataset, Locator, refuse_repeated_names
from learnsynth.data.readers.layout import Layout, find_layout
from learnsynth.data.readers.marks import with_marks
from learnsynth.data.readers.separators import SPACES, Record, records

# With more, Arrow's threads parse blocks far ahead of converting them, and hold them all.
_MOST_COLUMNS_FOR_THREADS = 2000

# Names the file and the place of a line, for a message.
Place = Callable[[int], str]


@dataclass(frozen=True)
class Cells:
    """A table with its numbers as the file spells them. `quoted` is whether any row has a quote."""

    data: Dataset
    separator: str
    quoted: bool

    def with_plain_numbers(self) -> Dataset:
        return with_marks(self.data, self.separator, self.quoted)


def read_cells(
    content: bytes,
    separator: str,
    source: str,
    known_columns: Collection[str],
    line_name: str = "line",
) -> Cells:
    """`content` is UTF-8, and squeezed if spaces separate. A spreadsheet's lines are its rows."""
    place = partial("{}, {} {}".format, source, line_name)
    layout = find_layout(content, separator, source, known_columns)
    lines = _count_lines(content, layout.body.start)
    check_table_size(source, lines, layout.width)

    quoted = content.find(b'"', layout.body.start) >= 0
    try:
        columns = _parse(content, layout, quoted)
    except pa.ArrowInvalid:
        columns = _parse_slowly(content, layout, place)
    columns = _without_rows_of(columns, [""] * layout.width)
    if layout.repeated_header:
        columns = _without_rows_of(columns, layout.repeated_header)
    if not len(columns[0]):
        raise InputError(f"{source}: the file has a header and no rows")
    locate = _by_line(place, layout.body.line)
    if len(columns[0]) != lines:
        locate = partial(_search_line, place, content, layout)
    if quoted:
        _refuse_open_quotes(columns, layout, locate)
    named = _named(columns, layout, source)
    data = Dataset(source, locate, named, has_header=bool(layout.header), remarks=layout.remarks)
    return Cells(data, separator, quoted)


def _count_lines(content: bytes, start: int) -> int:
    """In pieces that stay in the cache, NumPy is several times as quick as `bytes.count`."""
    octets = np.frombuffer(content, np.uint8, offset=start)
    pieces = np.array_split(octets, 1 + (len(octets) >> 18))
    ends = sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)
    return ends + (not content.endswith(b"\n"))


def _by_line(place: Place, first: int) -> Locator:
    """Where each line is a row, the content need not stay in memory to name a row's line."""
    return lambda row: place(first + row)


def _search_line(place: Place, content: bytes, layout: Layout, row: int) -> str:
    found = next(islice(_body(content, layout), row, None), None)
    return place(found.line if found else len(content.splitlines()))


def _body(content: bytes, layout: Layout) -> Iterator[Record]:
    for record in records(content, layout.separator):
        if record.start >= layout.body.start and record.cells != layout.repeated_header:
            yield record


def _parse(content: bytes, layout: Layout, quoted: bool) -> list[pa.ChunkedArray]:
    names, separator = [str(index) for index in range(layout.width)], layout.separator
    padded = quoted and separator != SPACES and b' "' in content
    if padded and re.search(rb'[\r\n%b] +"' % separator.encode(), content):
        raise pa.ArrowInvalid("Arrow does not take a quote after a space for a quote")
    block, is_narrow = max(1 << 22, layout.width << 12), layout.width <= _MOST_COLUMNS_FOR_THREADS
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(content)[layout.body.start :]),
        csv.ReadOptions(column_names=names, block_size=block, use_threads=is_narrow),
        csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return list(map(trimmed, table.columns))


def _parse_slowly(content: bytes, layout: Layout, place: Place) -> list[pa.ChunkedArray]:
    """For untidy files, and to find the line of a fault."""

    def checked(record: Record) -> list[str]:
        cells = record.cells
        if len(cells) < layout.width or any(cells[layout.width :]):
            raise InputError(
                f"{place(record.line)}: {len(cells)} cells, where other rows have {layout.width}; "
                f"look for a stray or missing {layout.separator!r} or quote"
            )
        return cells[: layout.width]

    return columns_of(map(checked, _body(content, layout)), layout.width)


def _without_rows_of(columns: list[pa.ChunkedArray], cells: list[str]) -> list[pa.ChunkedArray]:
    if cells[0] and not may_hold(columns[0], cells[0].encode()[:1]):
        return columns
    same = pa.scalar(True)
    for column, cell in zip(columns, cells, strict=True):
        same = pc.and_(same, pc.equal(column, cell))
        if not pc.any(same).as_py():
            return columns
    unwanted = same.to_numpy()
    return [without(column, unwanted) for column in columns]


def _named(
    columns: list[pa.ChunkedArray], layout: Layout, source: str
) -> dict[str, pa.ChunkedArray]:
    """A separator at the end of each line makes a column with no name and no cells."""
    header = layout.header or [""] * layout.width
    kept = layout.width
    while (
        kept > 1
        and not header[kept - 1]
        and not pc.any(pc.not_equal(columns[kept - 1], "")).as_py()
    ):
        kept -= 1
    names = [name or f"column{number}" for number, name in enumerate(header[:kept], 1)]
    if layout.header and not header[0]:
        names[0] = "(row)"
    refuse_repeated_names(names, source)
    return dict(zip(names, columns, strict=False))


def _refuse_open_quotes(columns: list[pa.ChunkedArray], layout: Layout, locate: Locator) -> None:
    """A quote that is not closed on its row swallows the rows after it."""
    separator = re.escape(layout.separator)
    whole_row = rf"[\r\n]([^\r\n]*{separator}){{{min(layout.width - 1, 50)}}}"
    for column in columns:
        if may_hold(column, b"\r\n"):
            row = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
            if row >= 0:
                raise InputError(f"{locate(row)}: a quote is opened and not closed")
