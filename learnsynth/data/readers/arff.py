"""Weka's ARFF format, cut into words as Weka's own tokenizer cuts it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from learnsynth._utils.errors import InputError, check_limit, check_table_size
from learnsynth.data.cells import NUMBER, trimmed
from learnsynth.data.dataset import Dataset, from_lines

_ATTRIBUTE = re.compile(
    r"""(?i)@attribute\s+('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{]+)\s*"""
    r"(?:\{(.*?)\}|(?:numeric|real|integer|string|date)\b.*?)\s*(?:%.*)?"
)
# Commas and white space part words alike. A quote that is not closed is a word of its own.
_WORD = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[^\0- ,'"%{}]++|[{}'"]""")
_ONLY_COMMAS = re.compile(r"""[^\0- '"%{}]*+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def is_arff(content: bytes) -> bool:
    return bool(re.match(rb"(\s*+%[^\r\n]*+)*+\s*+(?i:@relation)\s", content))


def read_arff(content: bytes, source: str) -> Dataset:
    """Nominal attributes are categories, even where their values are numerals."""
    numbered = enumerate((line.decode().strip() for line in content.splitlines()), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    names, firsts = _attributes(lines, source)
    check_table_size(source, content.count(b"\n"), len(names))
    absent = ["0" if first is None else first for first in firsts]
    weights: list[float] = []

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for number, line in lines:
            try:
                values, weight = _row(line, absent)
            except (ValueError, IndexError):
                raise InputError(
                    f"{source}, line {number}: expected {len(names)} values, with quotes around "
                    "any that has a space or %, and then at most a weight such as {5}"
                ) from None
            weights.append(weight)
            yield number, values
        if not weights:
            raise InputError(f"{source}: the file has no rows after @data")

    data = from_lines(source, names, rows())
    for name, first in zip(names, firsts, strict=True):
        cells = trimmed(data.columns[name])
        data.columns[name] = cells if first is None else cells.dictionary_encode()
    if set(weights) == {1}:
        return data
    return replace(data, weights=np.array(weights)).noting("the rows have weights in braces")


def _attributes(
    lines: Iterator[tuple[int, str]], source: str
) -> tuple[list[str], list[str | None]]:
    """Reads up to @data. Gives the names, and the first value of each nominal attribute."""
    names, firsts = list[str](), list[str | None]()
    for number, line in islice(lines, 1, None):
        if line.lower().startswith("@data") and names:
            return names, firsts
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            raise InputError(
                f"{source}, line {number}: expected @attribute, a name and a type: numeric, "
                "string, date or {values}"
            )
        first = found[2] is not None and _WORD.search(found[2])
        names.append(_unquoted(found[1]))
        firsts.append(_unquoted(first[0]) if first else None)
        check_limit(source, "columns", len(names))
    raise InputError(f"{source}: an ARFF file needs a line @data")


def _unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1])


def _row(line: str, absent: list[str]) -> tuple[list[str | None], float]:
    """The values and the weight. `absent` has the values that a sparse row leaves out."""
    is_plain = _ONLY_COMMAS.fullmatch(line) and line.count(",") == len(absent) - 1
    words = line.split(",") if is_plain else _WORD.findall(line)
    if words[-1].startswith("%"):
        words.pop()
    weight = 1.0
    if len(words) > 3 and words[-3::2] == ["{", "}"] and re.fullmatch(NUMBER, words[-2]):
        words, weight = words[:-3], float(words[-2])
    is_sparse = words[0] == "{" and words[-1] == "}"
    words = words[1:-1] if is_sparse else words
    if not {"{", "}", "'", '"'}.isdisjoint(words) or not (is_sparse or len(words) == len(absent)):
        raise ValueError(line)
    values = [None if word in ("?", "") else _unquoted(word) for word in words]
    if not is_sparse:
        return values, weight
    row: list[str | None] = list(absent)
    for place, value in zip(words[::2], values[1::2], strict=True):
        row[int(place) if place.isdecimal() else len(row)] = value
    return row, weight
