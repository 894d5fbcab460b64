"""What the text of a cell means: a number, a name, or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from learnsynth.base.errors import InputError
from learnsynth.data.dataset import Locator

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", r"\n"})
# These may be the names of categories, but among numbers they stand for no value.
MISSING_NUMBER = MISSING | {"none", "-", "--", ".", "missing", "\N{EN DASH}", "\N{EM DASH}"}

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?"
# Also with either decimal mark and with grouped digits.
NUMBER_LIKE = r"[+\-−]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|0[xX][0-9a-fA-F]+"  # noqa: RUF001


@dataclass(frozen=True)
class Numbers:
    """`values` is integer where every cell is; it holds 0 where `missing`."""

    values: np.ndarray
    missing: np.ndarray


def matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def blank_out(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Nulls in place of every spelling of a missing number."""
    absent = pc.is_in(pc.utf8_lower(cells), value_set=pa.array(sorted(MISSING_NUMBER)))
    return pc.if_else(absent, None, cells)


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def try_numbers(cells: pa.ChunkedArray) -> Numbers | None:
    """The column as numbers, or None if a cell is something else."""
    if is_text(cells):
        parsed = _parse(cells)
        if parsed is None:
            parsed = _parse(pc.replace_substring(blank_out(cells), "\N{MINUS SIGN}", "-"))
        if parsed is None:
            return None
        cells = parsed
    if pa.types.is_boolean(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(pa.uint8())
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return None
    missing = pc.is_null(cells, nan_is_null=True)
    values = (
        pc.if_else(missing, pa.scalar(0, cells.type), cells) if pc.any(missing).as_py() else cells
    )
    return Numbers(values.to_numpy(), missing.to_numpy())


def _parse(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    # Unsigned first: as signed, hex with the top bit set would wrap to a negative number.
    for number_type in (pa.uint64(), pa.int64(), pa.float64()):
        try:
            cells[:100].cast(number_type)  # A failing cast is slow, so try a few cells first.
            return cells.cast(number_type)
        except pa.ArrowInvalid:
            continue
    return None


def numbers(cells: pa.ChunkedArray, name: str, locate: Locator, remedy: str = "") -> Numbers:
    """The column as numbers, or an error at the first cell that is not one."""
    parsed = try_numbers(cells)
    if parsed is not None:
        return parsed
    text = cells.cast(pa.string())
    row = max(0, pc.index(matches(blank_out(text), NUMBER), False).as_py())
    cell = text[row].as_py()
    if re.fullmatch(r"[+-]?\d{1,3},\d{3}", cell):
        cause = "may have a decimal comma or grouped digits; write it with a point, or plain"
    else:
        cause = f"is not a number; correct it{remedy}"
    raise InputError(f"{locate(row)}: {cell[:40]!r} in column {name!r} {cause}")


def distinct(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The different texts in order of appearance, and each row's index into them."""
    coded = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def meaning(text: str) -> Decimal | str:
    """What two spellings of one name share, such as 1 and 1.0, or True and TRUE."""
    if re.fullmatch(NUMBER, text):
        return Decimal(text)
    return text.lower() if text.lower() in ("true", "false") else unicodedata.normalize("NFC", text)


def look_up(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """The index of each text among the known names, or -1."""
    exact = {name: index for index, name in enumerate(known)}
    loose = {meaning(name): index for index, name in reversed(list(enumerate(known)))}
    return np.array([exact.get(text, loose.get(meaning(text), -1)) for text in texts], np.int64)


def in_order(names: Sequence[str]) -> list[str]:
    """Numbers by value, then other names by character."""
    return sorted(names, key=lambda name: (isinstance(meaning(name), str), meaning(name), name))
