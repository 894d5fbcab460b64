"""Finding the table in delimited text: its separator, where it starts, and its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from learnsynth.base.errors import InputError
from learnsynth.data.cells import MISSING_NUMBER, NUMBER_LIKE

# In a tie the first wins: commas also occur as decimal marks.
_SEPARATORS = ("\t", ";", ",", "|")
_SAMPLE_ROWS = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Record:
    cells: list[str]
    line: int
    start: int  # Offset into the text.


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    body_start: int  # Offset into the text.


def records(text: str, separator: str) -> Iterator[Record]:
    """The rows that hold something, each with its place."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text):
            end = match.end()
            yield match.group()

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line, start = 1, 0
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield Record(cells, line, start)
            line, start = reader.line_num + 1, end
    except csv.Error:  # A quote that is never closed makes one huge cell.
        yield Record([""], line, start)


def find_layout(text: str, source: str, known_columns: Collection[str]) -> Layout:
    samples = {each: list(islice(records(text, each), _SAMPLE_ROWS)) for each in _SEPARATORS}
    separator = max(samples, key=lambda each: _agreement(samples[each]))
    sample = samples[separator]
    if not sample:
        raise InputError(f"{source}: the file has no rows")
    width = _usual_width(sample)
    table = sample[_title_rows(sample, width) :]
    first = table[0].cells
    if len(first) == width - 1 and _is_header(["", *first], table[1:], known_columns):
        first = ["", *first]  # R writes no name above its row names.
    if not _is_header(first, table[1:], known_columns):
        return Layout(separator, width, None, table[0].start)
    if len(table) == 1:
        raise InputError(f"{source}: the file has a header and no rows")
    if len(first) < width or any(first[width:]):
        raise InputError(
            f"{source}, line {table[1].line}: {width} cells, where the header has {len(first)}"
        )
    return Layout(separator, width, first[:width], table[1].start)


def _usual_width(sample: list[Record]) -> int:
    return Counter(len(record.cells) for record in reversed(sample)).most_common(1)[0][0]


def _agreement(sample: list[Record]) -> int:
    """How many rows this separator cuts into the same number of cells."""
    width = _usual_width(sample) if sample else 1
    return sum(len(record.cells) == width for record in sample) if width > 1 else 0


def _title_rows(sample: list[Record], width: int) -> int:
    """Leading rows of another shape, or with a lone text, are a title or comments."""
    for index, record in enumerate(sample[:-1]):
        cells = record.cells
        filled = [cell for cell in cells if cell]
        lone = width > 1 and filled == cells[:1] and not _is_number(cells[0])
        narrow = len(cells) < width - 1 and not any(map(_is_number, cells))
        comment = cells[0].startswith("#") and len(cells) != width
        if not (lone or narrow or comment):
            return index
    return max(0, len(sample) - 1)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER_LIKE, cell))


def _is_header(first: list[str], body: list[Record], known_columns: Collection[str]) -> bool:
    if known_columns and sum(cell in known_columns for cell in first) > len(first) / 2:
        return True
    named = [cell for cell in first if cell]
    if (
        len(named) > 2
        and named == [str(index) for index in range(len(named))]
        and not known_columns
    ):
        return True  # Column numbers, as pandas writes them.
    rows = [record.cells for record in body if len(record.cells) == len(first)]
    if not rows:
        return not known_columns and not any(map(_is_number, first))
    votes = 0
    for top, column in zip(first, zip(*rows, strict=True), strict=True):
        present = [cell for cell in column if cell.lower() not in MISSING_NUMBER]
        if top.lower() in MISSING_NUMBER or not present:
            continue
        if sum(map(_is_number, present)) >= 0.9 * len(present):
            if not _is_number(top):
                return True
            # Numbers can be names too, such as years or wavelengths, so they count only once.
            votes -= votes == 0 and len(rows) < _SAMPLE_ROWS // 10
        elif top in present:
            votes -= 2
        elif len(set(present)) <= len(present) / 4:
            votes += 1
    return votes > 0 or (votes == 0 and not known_columns and not any(map(_is_number, first)))
