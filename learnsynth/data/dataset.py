"""Examples as the user gave them, before any encoding, and how their file is to be read."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from learnsynth._utils.errors import InputError

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Dialect:
    """What a model keeps of how its training file was written.

    `delimiter` and `encoding` are set only if the user gave them. `units` has, for each column
    that had one, the unit or radix that stood below its name.
    """

    delimiter: str | None = None
    encoding: str | None = None
    units: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _check(self.delimiter, self.encoding)
        if not all(isinstance(unit, str) for unit in self.units.values()):
            raise ValueError("a unit is not text")


@dataclass(frozen=True)
class Reading:
    """`header`, `delimiter` and `encoding` are the user's options, which overrule every guess.

    `trained` and `categories` are from a model: its dialect, and the values of its categorical
    columns and its label. `has_lone_comma_input` says that its only input is a number written
    with commas. With `keeps_empty_rows`, a row of only empty cells counts as a row.
    `part` is which rows to take of a file that has training, validation and test rows.
    """

    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    trained: Dialect = field(default_factory=Dialect)
    categories: frozenset[str] = frozenset()
    has_lone_comma_input: bool = False
    keeps_empty_rows: bool = False
    part: str = "train"

    def __post_init__(self) -> None:
        if self.header not in (None, True, False):
            raise InputError(f"header is True, False or None, not {self.header!r}")
        named = _DELIMITER_NAMES.get(str(self.delimiter).lower(), self.delimiter)
        object.__setattr__(self, "delimiter", named)
        _check(self.delimiter, self.encoding)

    def for_later_files(self, part: str) -> "Reading":
        """The delimiter and the encoding then serve only a file that needs them."""
        trained = Dialect(self.delimiter, self.encoding)
        return replace(self, delimiter=None, encoding=None, trained=trained, part=part)


def _check(delimiter: object, encoding: str | None) -> None:
    is_character = isinstance(delimiter, str) and len(delimiter.encode(errors="ignore")) == 1
    if delimiter is not None and (not is_character or delimiter in ('"', "\r", "\n", "\0")):
        raise InputError(f"--delimiter: {delimiter!r} is not one ASCII character, tab or space")
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"--encoding: {encoding!r} is not a known encoding, such as utf-8, cp1251 or shift_jis"
        ) from None


GUESSED = Reading()


# The name of a first column that has none, such as pandas' index.
INDEX = "(row)"
LABEL_NAME = re.compile("(?i)label|class|target")
_PART_OF_A_SET = r"\..*|train(ing)?|test(ing)?|val(id(ation)?)?|dev|[^a-z\x80-\U0010ffff]"

# Names the file and the place of a row, for a message.
Locator = Callable[[int], str]


def by_row(source: str) -> Locator:
    return lambda row: f"{source}, row {row + 1}"


@dataclass(frozen=True)
class Dataset:
    """Rows held as named `columns` or as one `array` (rows, ...), with labels if they are known.

    `labels` has a text for each row, or for many outputs is int8 (rows, outputs) with -1 where an
    output is not given. A table's label stays among its columns until one is chosen.
    """

    source: str
    locate: Locator
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    array: np.ndarray | None = None
    labels: pa.ChunkedArray | np.ndarray | None = None
    has_header: bool = False
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    # Classes that the format defines, whether or not a row has them.
    fixed_classes: tuple[str, ...] = ()
    # The bits of each value of `array`, where the format defines them.
    fixed_width: int | None = None
    # What the reader made of the file, for the user to check.
    remarks: tuple[str, ...] = ()
    # Image files are made grey or coloured to suit a model; other arrays stay as they are.
    from_images: bool = False
    # The characters that a file of text shows to be decimal marks, and to group digits.
    decimal_marks: str = "."
    group_marks: str = ""
    # "hex", "binary" or "decimal", for the columns whose radix the file states.
    notations: Mapping[str, str] = field(default_factory=dict)
    # Each row's weight, where the format has a place for it.
    weights: np.ndarray | None = None
    dialect: Dialect = field(default_factory=Dialect)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())) if self.array is None else self.array)

    def column_named(self, key: str | int, option: str) -> str:
        """The name of the column that `key` names, or numbers from 1."""
        key, names = str(key), list(self.columns)
        if self.array is not None:
            raise InputError(f"{self.source}: {option} names a column, and this is not a table")
        if key in names:
            return key
        if key.isdecimal() and 1 <= int(key) <= len(names):
            return names[int(key) - 1]
        raise InputError(f"{self.source}: no column {key!r} for {option}; it has {listing(names)}")

    def noting(self, *remarks: str) -> "Dataset":
        return replace(self, remarks=(*self.remarks, *remarks))

    def without(self, *names: str) -> "Dataset":
        kept = {name: cells for name, cells in self.columns.items() if name not in names}
        return replace(self, columns=kept)

    def taking(self, rows: np.ndarray) -> "Dataset":
        """These rows alone. Messages still name their places in the file."""
        labels, locate = self.labels, self.locate
        if labels is not None:
            labels = labels[rows] if isinstance(labels, np.ndarray) else labels.take(rows)
        return replace(
            self,
            locate=lambda row: locate(int(rows[row])),
            columns={name: cells.take(rows) for name, cells in self.columns.items()},
            array=None if self.array is None else self.array[rows],
            labels=labels,
            weights=None if self.weights is None else self.weights[rows],
        )


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def refuse_repeated_names(names: Sequence[str], source: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{source}: {times} columns of the header are named {name!r}")


def refuse_other_units(data: Dataset, dialect: Dialect, owner: str) -> None:
    for name, unit in data.dialect.units.items():
        wanted = dialect.units.get(name, unit)
        if len({each.strip("[]() -=") for each in (unit, wanted)} - {""}) > 1:
            raise InputError(
                f"{data.source}: {name!r} is in {unit!r}, and {owner} has it in {wanted!r}"
            )


def join(parts: Sequence[Dataset]) -> Dataset:
    """The rows of several files, one after another. Columns match by name."""
    return reduce(_append, parts)


def _append(first: Dataset, second: Dataset) -> Dataset:
    if not second.has_header and len(second.columns) == len(first.columns):
        second = replace(
            second, columns=dict(zip(first.columns, second.columns.values(), strict=True))
        )
    if _layout(first) != _layout(second):
        raise InputError(f"{second.source}: its columns differ from those of {first.source}")
    refuse_other_units(second, first.dialect, first.source)
    count, locate_first, locate_second = len(first), first.locate, second.locate

    def both(head: pa.ChunkedArray | np.ndarray, tail: pa.ChunkedArray | np.ndarray) -> np.ndarray:
        if isinstance(head, np.ndarray):
            return np.concatenate([head, tail])
        assert not isinstance(tail, np.ndarray)
        if head.type != tail.type:
            head, tail = head.cast(pa.string()), tail.cast(pa.string())
        return pa.chunked_array(head.chunks + tail.chunks)

    weights = None
    if first.weights is not None or second.weights is not None:
        parts = (first, second)
        weights = np.concatenate(
            [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
        )
    return replace(
        first,
        weights=weights,
        source=f"{first.source} + {second.source}",
        remarks=tuple(dict.fromkeys(first.remarks + second.remarks)),
        locate=lambda row: locate_first(row) if row < count else locate_second(row - count),
        columns={name: both(cells, second.columns[name]) for name, cells in first.columns.items()},
        array=None if first.array is None else both(first.array, second.array),
        labels=None if first.labels is None else both(first.labels, second.labels),
    )


def _layout(data: Dataset) -> object:
    return (
        set(data.columns),
        None if data.array is None else data.array.shape[1:],
        data.labels.shape[1:] if isinstance(data.labels, np.ndarray) else data.labels is None,
    )


def refuse_files_of_classes(parts: Sequence[Dataset]) -> None:
    """For files to be joined with no label named: they may hold a class each, and no label.

    That is suspected where their names differ in more than a number or a word such as `train`,
    and their last column has numbers of more than two values, under a name unlike a label's.
    """
    paths = [Path(part.source) for part in parts]
    kinds = {re.sub(_PART_OF_A_SET, "", path.name.lower()) for path in paths} - {""}
    if len(kinds) < 2 or len({path.parent for path in paths}) > 1:
        return
    if parts[0].labels is not None or not parts[0].columns:
        return
    last, cells = list(parts[0].columns.items())[-1]
    values = cells[:1000].drop_null().cast(pa.string()).unique().to_pylist()
    is_measured = len(values) > 2 and all(re.match(r"[+-]?[.\d]|$", each) for each in values)
    if is_measured and last != "y" and not any(map(LABEL_NAME.search, parts[0].columns)):
        raise InputError(
            f"{parts[0].source}: if each of these files holds one class, name their folder "
            f"instead; if {last!r} is the label, pass --label {last}"
        )
