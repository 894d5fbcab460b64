"""A truth table as text, with one bar before its outputs. Logisim-evolution saves tables so."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from learnsynth._utils.errors import InputError, check_table_size
from learnsynth.data.dataset import Dataset, from_lines
from learnsynth.data.labels import declared_width

_RULE = r"[~=\-+|\s]*([~=+]|-{3})[~=\-+|\s]*"
_BYTES_TO_JUDGE_BY = 1 << 16


def is_truth_table(content: bytes) -> bool:
    """Whether rows of bits have a rule of ~ above them, or a bar beside other separators."""
    lines = list(islice(_lines(content[:_BYTES_TO_JUDGE_BY].decode(errors="ignore")), 4))
    if len(lines) < 2:
        return False
    header, second = lines[0][1], lines[1][1]
    if re.fullmatch("~{3,}", second) and "," not in header:
        return header.count("|") <= 2
    names = _cells(header)
    if names.count("|") != 1 or len(names) < 4 or re.search(r'"|[,;\t]\s*\|+\s*[,;\t]', header):
        return False
    rows = [_cells(line) for _, line in lines[1:] if not re.fullmatch(_RULE, line)]
    return bool(rows) and len(rows[0]) > 3 and all(re.fullmatch(r"[01xX|-]+", c) for c in rows[0])


def read_truth_table(text: str, source: str) -> Dataset:
    """A table of text cells, in which the bar is a column. Hex words become binary."""
    check_table_size(source, text.count("\n"), 1)
    lines = list(_lines(text))
    names = _cells(lines[0][1])
    # A row of don't-cares looks like a rule, but has a symbol for each bit.
    free = ["|" if name == "|" else "-" * (declared_width(name) or 1) for name in names]
    rows = [(number, _cells(line)) for number, line in lines]
    rows = [row for row in rows if row[1] == free or not re.fullmatch(_RULE, " ".join(row[1]))]
    has_header = not all(re.fullmatch(r"[01|-]+|[01xX-]{2,}|[xX]", name) for name in names)
    if has_header:
        del rows[0]
    else:
        names = [name if name == "|" else f"column{n}" for n, name in enumerate(names, 1)]
    widths = list(map(declared_width, names))
    for number, cells in rows:
        if "|" in names and "|" not in cells:
            cells.insert(names.index("|"), "|")
        if [cell == "|" for cell in cells] != [name == "|" for name in names]:
            raise InputError(
                f"{source}, line {number}: its cells do not match the header {' '.join(names)[:80]}"
            )
        cells[:] = map(_in_binary, cells, widths)
    return replace(from_lines(source, names, rows), has_header=has_header)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that hold more than a comment, with their numbers."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if content := line.partition("#")[0].strip():
            yield number, content


def _cells(line: str) -> list[str]:
    return re.findall(r"\||[^\s,;|]+", re.sub(r"\|+", "|", line))


def _in_binary(cell: str, width: int | None) -> str:
    """As Logisim has it, a word is hex if it has a digit for every four bits."""
    if width is None or width == 1 or not re.fullmatch(f"[0-9a-fA-FxX-]{{{-(-width // 4)}}}", cell):
        return cell
    bits = "".join("----" if digit in "xX-" else f"{int(digit, 16):04b}" for digit in cell)
    return cell if "1" in bits[:-width] else bits[-width:]
