"""Finding the table in delimited text: where it starts, and its header."""

from collections.abc import Collection
from dataclasses import dataclass

from learnsynth.base.errors import InputError
from learnsynth.data.cells import MISSING_NUMBER
from learnsynth.data.readers.separators import (
    SAMPLE_ROWS,
    Record,
    first_records,
    is_number,
    usual_width,
)


@dataclass(frozen=True)
class Layout:
    """`body` is the first row of values, and `titles` counts the rows above the table."""

    separator: str
    width: int
    header: list[str] | None
    body: Record
    titles: int

    @property
    def repeated_header(self) -> list[str] | None:
        """What a row holds where files were pasted together. Numbers could be a row of values."""
        return self.header if self.header and not any(map(is_number, self.header)) else None

    @property
    def remarks(self) -> tuple[str, ...]:
        title = [f"lines passed over above the table: {self.titles}"] if self.titles else []
        return (*title, *([] if self.header else ["no header, so the columns are numbered"]))


def find_layout(
    content: bytes, separator: str, source: str, known_columns: Collection[str]
) -> Layout:
    sample = first_records(content, separator, source)
    if not sample:
        raise InputError(f"{source}: the file has no rows")
    width = usual_width(sample)
    for titles in _possible_titles(sample, width):
        first, *rest = sample[titles:]
        names = _names(first.cells, width)
        if not _is_header(names, rest, known_columns):
            continue
        if not rest:
            raise InputError(f"{source}: the file has a header and no rows")
        if len(names) < width or any(names[width:]):
            raise InputError(
                f"{source}, line {rest[0].line}: {width} cells, where the header has "
                f"{len(first.cells)}"
            )
        return Layout(separator, width, names[:width], rest[0], titles)
    titles = next((n for n, row in enumerate(sample) if not _is_title(row, sample[-1], width)), 0)
    return Layout(separator, width, None, sample[titles], titles)


def _is_title(row: Record, last: Record, width: int) -> bool:
    """With no header below, a lone text is a row of values, unless a number belongs there."""
    first, *others = row.cells
    misplaced = is_number(last.cells[0]) and not is_number(first)
    return _is_remark(row.cells, width) or (misplaced and width > 2 and not any(others))


def _possible_titles(sample: list[Record], width: int) -> list[int]:
    """How many rows may stand above a header: those that are half empty, or only the lone texts."""
    filled = [[cell for cell in record.cells if cell] for record in sample]
    fullest = max(map(len, filled))

    def leading(most: int) -> int:
        for index, cells in enumerate(filled[:-1]):
            is_sparse = len(cells) <= min(most, fullest - 1) and not any(map(is_number, cells[:1]))
            if not (is_sparse or _is_remark(sample[index].cells, width)):
                return index
        return len(sample) - 1

    above = leading(1)
    commented = [above - 1] if above and sample[above - 1].cells[0] == "#" else []
    return list(dict.fromkeys([leading(fullest // 2), above, *commented]))


def _is_remark(cells: list[str], width: int) -> bool:
    """A comment, or words that are too few for a row."""
    narrow = len(cells) < max(2, width - 1) <= width and not any(map(is_number, cells))
    return narrow or (cells[0].startswith("#") and len(cells) != width)


def _names(cells: list[str], width: int) -> list[str]:
    if cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]  # NumPy writes its header as a comment.
    if len(cells) == width - 1:
        return ["", *cells]  # R writes no name above its row names.
    return cells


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
        return not known_columns and not any(map(is_number, first))
    votes = 0
    for top, column in zip(first, zip(*rows, strict=True), strict=True):
        present = [cell for cell in column if cell.lower() not in MISSING_NUMBER]
        if top.lower() in MISSING_NUMBER or not present:
            continue
        others = [cell for cell in present if cell != top]  # A header may be there twice.
        if others and sum(map(is_number, others)) >= 0.9 * len(others) >= 0.45 * len(present):
            if not is_number(top):
                return True
            # Numbers can be names too, such as years or wavelengths, so they count only once.
            votes -= votes == 0 and len(rows) < SAMPLE_ROWS // 10
        elif top in present:
            votes -= 2
        elif len(set(present)) <= len(present) / 4:
            votes += 1
    return votes > 0 or (votes == 0 and not known_columns and not any(map(is_number, first)))
