"""Cutting delimited text into rows and cells, and finding what separates them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from learnsynth.base.limits import check_limit
from learnsynth.data.cells import NUMBER_LIKE

# In a tie the first wins: commas also occur as decimal marks.
_SEPARATORS = ("\t", ";", ",", "|")
SPACES = " "
SAMPLE_ROWS = 200
_FEWEST_SAMPLE_ROWS, _SAMPLE_BYTES = 8, 1 << 17
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_BYTES_AT_A_TIME = 1 << 22


@dataclass(frozen=True)
class Record:
    cells: list[str]
    line: int
    start: int  # Offset into the content.


def records(content: bytes, separator: str) -> Iterator[Record]:
    """The rows that hold something, each with its place."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(content):
            end = match.end()
            yield match.group().decode()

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


def first_records(content: bytes, separator: str, source: str) -> list[Record]:
    """Enough rows to judge the table by."""
    sample: list[Record] = []
    for record in records(content, separator):
        check_limit(source, "columns", len(record.cells))
        sample.append(record)
        has_enough = record.start > _SAMPLE_BYTES and len(sample) >= _FEWEST_SAMPLE_ROWS
        if has_enough or len(sample) == SAMPLE_ROWS:
            break
    return sample


def usual_width(sample: list[Record]) -> int:
    counts = Counter(len(record.cells) for record in reversed(sample))
    return counts.most_common(1)[0][0] if sample else 1


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER_LIKE, cell))


def find_separator(content: bytes, source: str, known_columns: Collection[str]) -> str:
    """`SPACES` stands for any run of spaces and tabs."""
    samples = {each: first_records(content, each, source) for each in _SEPARATORS}
    first_line = samples["\t"][0].cells if samples["\t"] else []
    if len(first_line) == 1 and first_line[0] in known_columns:
        return "\t"  # A model's only input, whose cells may hold anything.
    best = max(samples, key=lambda each: _agreement(samples[each]))
    sample = samples[best]
    last = _LINE.search(content, sample[-1].start) if sample else None
    spaced = first_records(squeezed(content[: last.end() if last else 0]), SPACES, source)
    return SPACES if _is_spaced(spaced, sample, best) else best


def _is_spaced(spaced: list[Record], sample: list[Record], separator: str) -> bool:
    """Whether spaces cut the rows better than the best separator, which gave `sample`."""
    gain, width = _agreement(spaced) - _agreement(sample), usual_width(spaced)
    if gain < 0 or 2 * _agreement(spaced) <= len(spaced):
        return False
    if 2 * _agreement(sample) <= len(sample):
        return True
    if separator == "\t":  # Columns that are lined up by runs of tabs.
        return gain > 0 and any(len(row.cells) > width for row in sample)
    marked = [cell for row in spaced for cell in row.cells if separator in cell]
    if all(re.fullmatch(r"[+-]?[\d.]+,\d+([eE][+-]?\d+)?", cell) for cell in marked):
        return len(spaced) > 1  # The commas are decimal marks.
    is_padded = any(cell.endswith(separator) for cell in marked)
    return gain > 0 and width > usual_width(sample) and not is_padded


def squeezed(content: bytes) -> bytes:
    """With one space for each run of spaces and tabs, and none at either end of a line."""
    parts, start = [], 0
    while start < len(content):
        end = content.find(b"\n", start + _BYTES_AT_A_TIME) + 1 or len(content)
        text = np.frombuffer(b"\n" + content[start:end].replace(b"\t", b" ") + b"\n", np.uint8)
        space, gap = ord(" "), np.isin(np.arange(256), list(b" \r\n"))
        text = text[:-1][(text[:-1] != space) | ~gap[text[1:]]]
        parts.append(text[1:][(text[1:] != space) | ~gap[text[:-1]]].tobytes())
        start = end
    return b"".join(parts)


def _agreement(sample: list[Record]) -> float:
    """How many rows this separator cuts into the same number of cells.

    A row counts for little if the cuts part a pair of quotes.
    """
    width = usual_width(sample)
    rows = [record.cells for record in sample if len(record.cells) == width > 1]
    parted = sum(sum(cell.count('"') % 2 for cell in row if '"' in cell) > 1 for row in rows)
    return len(rows) - 0.75 * parted
