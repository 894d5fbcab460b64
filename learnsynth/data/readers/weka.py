"""Weka's ARFF format, through liac-arff."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit, check_table_size
from learnsynth.data.cells import columns_of, trimmed
from learnsynth.data.dataset import Dataset, refuse_repeated_names

_ATTRIBUTE = re.compile(
    r"""(?i)@attribute\s+('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{]+)\s*"""
    r"(?:\{(.*)\}|(?:numeric|real|integer|string|date)\b.*?)\s*(?:%.*)?"
)
_FIRST_VALUE = re.compile(r"""\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,'"]*)""")


def is_arff(content: bytes) -> bool:
    return bool(re.match(rb"(\s*+%[^\r\n]*+)*+\s*+(?i:@relation)\s", content))


def read_arff(content: bytes, source: str) -> Dataset:
    """Nominal attributes are categories, even where their values are numerals."""
    numbered = enumerate((line.decode().strip() for line in content.splitlines()), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    names, firsts = _attributes(lines, source)
    check_table_size(source, content.count(b"\n"), len(names))
    places: list[int] = []
    texts = columns_of(_rows(lines, firsts, places, source), len(names))
    if not places:
        raise InputError(f"{source}: the file has no rows after @data")
    columns = {
        name: cells if first is None else cells.dictionary_encode()
        for name, first, cells in zip(names, firsts, map(trimmed, texts), strict=True)
    }
    return Dataset(source, lambda row: f"{source}, line {places[row]}", columns, has_header=True)


def _attributes(
    lines: Iterator[tuple[int, str]], source: str
) -> tuple[list[str], list[str | None]]:
    """Reads up to @data. Gives the names, and the first value of each nominal attribute.

    liac-arff would refuse dates, and round long integers, so it is given none of these types.
    """
    names, firsts = list[str](), list[str | None]()
    for number, line in islice(lines, 1, None):
        if line.lower().startswith("@data") and names:
            refuse_repeated_names(names, source)
            return names, firsts
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            raise InputError(
                f"{source}, line {number}: expected @attribute, a name and a type: numeric, "
                "string, date or {values}"
            )
        first = found[2] is not None and _FIRST_VALUE.match(found[2])
        names.append(_unquoted(found[1]))
        firsts.append(_unquoted(first[1]) if first else None)
        check_limit(source, "columns", len(names))
    raise InputError(f"{source}: an ARFF file needs a line @data")


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[:1] in ("'", '"') else word


def _rows(
    lines: Iterator[tuple[int, str]], firsts: list[str | None], places: list[int], source: str
) -> Iterator[list[str | None]]:
    """Notes each row's line in `places`. What a sparse row leaves out is 0, or the first value."""
    import arff

    # The library takes the rows of a file as all dense or all sparse.
    first_row = list(islice(lines, 1))
    is_sparse = any(line.startswith("{") for _, line in first_row)

    def as_strings() -> Iterator[str]:
        yield "@relation rows"
        yield from (f"@attribute a{index} string" for index in range(len(firsts)))
        yield "@data"
        for number, line in chain(first_row, lines):
            places.append(number)
            if line.startswith("{") != is_sparse:
                raise InputError(f"{source}, line {number}: sparse and dense rows are mixed")
            yield line

    absent = ["0" if first is None else first for first in firsts]
    form = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
    try:
        for row in arff.load(as_strings(), return_type=form)["data"]:
            yield [row.get(*each) for each in enumerate(absent)] if is_sparse else row
    except InputError:
        raise
    except (arff.ArffException, ValueError, csv.Error):
        raise InputError(
            f"{source}, line {places[-1]}: expected {len(firsts)} values with commas between them, "
            "and quotes around any that has a space"
        ) from None
