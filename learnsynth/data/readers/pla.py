"""Espresso's PLA format."""

import re

import numpy as np

from learnsynth._utils.errors import InputError, check_limit, check_table_size
from learnsynth.data.cover import DASH, SILENT, Cover

_TYPES = ("f", "fd", "fr", "fdr", "r", "dr")
# These steer Espresso's search and leave the function as it is. The count in .p is advisory.
_HINTS = (".p", ".phase", ".pair", ".symbolic", ".symbolic-output")
_MULTIPLE_VALUED = (".mv", ".label", ".kiss")

_INVALID = 255
_SYMBOLS = np.full(256, _INVALID, np.uint8)
_SYMBOLS[list(b"014-2~3")] = [0, 1, 1, DASH, DASH, SILENT, SILENT]


def looks_like_pla(content: bytes) -> bool:
    return bool(re.match(rb"(\s*+#[^\r\n]*+)*+\s*+\.(i|o|type|mv)\s", content))


def read_pla(text: str, source: str) -> Cover:
    header: dict[str, list[str]] = {}
    pieces: list[str] = []
    line_numbers: list[int] = []
    for number, line in enumerate(
        re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n"), 1
    ):
        words = line.partition("#")[0].replace("|", " ").split()
        if not words or words[0] in _HINTS:
            continue
        if not words[0].startswith("."):
            pieces.append("".join(words))
            line_numbers.append(number)
        elif words[0] in (".e", ".end"):
            break
        else:
            _read_keyword(words, header, f"{source}, line {number}")
    if ".i" not in header or ".o" not in header:
        raise InputError(f"{source}: a PLA needs the keywords .i and .o")
    inputs, outputs = int(header[".i"][0]), int(header[".o"][0])
    width = inputs + outputs
    lengths = np.array([len(piece) for piece in pieces], np.int64)
    ends = np.cumsum(lengths)
    check_table_size(source, int(lengths.sum()) // width, inputs)
    check_limit(source, "values", int(lengths.sum()))

    def place(symbol: int) -> str:
        return f"{source}, line {line_numbers[np.searchsorted(ends, symbol, side='right')]}"

    joined = "".join(pieces)
    symbols = _SYMBOLS[np.frombuffer(joined.encode("ascii", "replace"), np.uint8)]
    if symbols.max(initial=0) == _INVALID:
        bad = int(symbols.argmax())
        raise InputError(f"{place(bad)}: {joined[bad]!r} is not a PLA symbol (0, 1, -, ~)")
    # A row may wrap over lines, but one that ends in mid-line has lost or gained a symbol.
    starts = ends - lengths
    crossing = (starts // width != (ends - 1) // width) & (
        (ends % width != 0) | (starts % width != 0)
    )
    if crossing.any() or len(symbols) % width:
        start = int(starts[crossing.argmax()]) if crossing.any() else len(symbols) - 1
        raise InputError(
            f"{place(start - start % width)}: the row does not have {inputs} inputs and "
            f"{outputs} outputs"
        )
    rows = symbols.reshape(-1, width)
    if rows[:, :inputs].max(initial=0) == SILENT:
        bad = int(np.argmax((rows[:, :inputs] == SILENT).any(axis=1)))
        raise InputError(f"{place(bad * width)}: an input must be 0, 1 or -")
    return Cover(
        source,
        lambda row: place(row * width),
        header.get(".type", ["fd"])[0],
        np.ascontiguousarray(rows[:, :inputs]),
        np.ascontiguousarray(rows[:, inputs:]),
        _names(header.get(".ilb", []), "x", inputs),
        _names(header.get(".ob", []), "y", outputs),
        states_type=".type" in header,
    )


def _read_keyword(words: list[str], header: dict[str, list[str]], place: str) -> None:
    keyword, *arguments = words
    if keyword in _MULTIPLE_VALUED:
        raise InputError(f"{place}: {keyword} is for multiple-valued logic, which is not supported")
    if keyword not in (".i", ".o", ".type", ".ilb", ".ob"):
        raise InputError(f"{place}: {keyword[:20]} is not a PLA keyword")
    if keyword in (".i", ".o") and not re.fullmatch(r"0{0,9}[1-9][0-9]{0,17}", " ".join(arguments)):
        raise InputError(f"{place}: {keyword} needs one whole number above zero")
    if keyword in (".i", ".o"):
        check_limit(place, "columns" if keyword == ".i" else "outputs", int(arguments[0]))
    if keyword == ".type" and " ".join(arguments) not in _TYPES:
        raise InputError(f"{place}: .type must be one of {', '.join(_TYPES)}")
    if header.setdefault(keyword, arguments) != arguments:
        raise InputError(f"{place}: {keyword} is given twice, with different values")


def _names(given: list[str], prefix: str, count: int) -> tuple[str, ...]:
    """Columns go by position, so names that are too few or repeat are merely not used."""
    if len(set(given)) == len(given) == count:
        return tuple(given)
    return tuple(f"{prefix}{index}" for index in range(count))
