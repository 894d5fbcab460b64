"""Labels of several bits: columns of 0 and 1, words of bits, and one-hot rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset, listing

# The end of a word's name, as in step[1..0] or step[1:0].
BIT_RANGE = r"\s*\[(\d{1,4})(?:\.\.|:)(\d{1,4})\]$"
BIT_SPELLINGS = {
    **dict.fromkeys(("0", "0.0", "false", "f", "no"), "0"),
    **dict.fromkeys(("1", "1.0", "true", "t", "yes"), "1"),
}


def stem(name: str) -> str:
    """A column's name without its range of bits."""
    return re.sub(BIT_RANGE, "", name)


def declared_width(name: str) -> int | None:
    found = re.search(BIT_RANGE, name)
    return abs(int(found[1]) - int(found[2])) + 1 if found else None


def bit_names(column: str, width: int) -> list[str]:
    """Lowest first, as the bits of a word lie in a port."""
    return [column] if width == 1 else [f"{stem(column)}[{bit}]" for bit in range(width)]


def label_columns(output_names: Sequence[str], columns: Collection[str]) -> dict[str, list[int]]:
    """Each of `columns` that holds outputs, with their indices in the order of its digits."""
    by_stem = {stem(name): name for name in columns}
    found: dict[str, list[int]] = {}
    for index, name in enumerate(output_names):
        column = name if name in columns else by_stem.get(re.sub(r"\[\d+\]$", "", name))
        if column is not None:
            found.setdefault(column, []).insert(0, index)
    return found


def written_order(output_names: Sequence[str], columns: Collection[str]) -> list[int]:
    """The outputs as the training table writes them: a word has its highest bit first."""
    order = [index for word in label_columns(output_names, columns).values() for index in word]
    return order if len(order) == len(output_names) else list(range(len(output_names)))


def with_output_columns(data: Dataset, keys: Sequence[str]) -> Dataset:
    """These columns of a table as its outputs. One that is missing, X or - is not given."""
    names = named_columns(data, keys)
    labels = np.stack([_output_bits(data, name) for name in names], axis=1)
    unlabelled = (labels < 0).all(axis=1)
    if unlabelled.any():
        place = data.locate(int(unlabelled.argmax()))
        raise InputError(f"{place}: every label is missing; correct them or remove the row")
    return replace(data, labels=labels, output_names=tuple(names))


def named_columns(data: Dataset, keys: Sequence[str]) -> list[str]:
    """The columns that --label names."""
    check_limit(data.source, "outputs", len(keys))
    by_stem = {stem(name): name for name in data.columns if name not in keys}
    known = (key if key in data.columns else by_stem.get(key, key) for key in keys)
    names = [data.column_named(key, "--label") for key in known]
    if len(set(names)) < len(names):
        raise InputError(f"{data.source}: --label names a column twice: {listing(names)}")
    return names


def _output_bits(data: Dataset, name: str) -> np.ndarray:
    texts, rows = cells.distinct(data.columns[name])
    bits = np.full(len(texts), -1, np.int8)
    for index, text in enumerate(map(str.lower, texts)):
        if text in BIT_SPELLINGS:
            bits[index] = int(BIT_SPELLINGS[text])
        elif text != "x" and text not in cells.MISSING_NUMBER:
            raise InputError(
                f"{data.locate(int(np.argmax(rows == index)))}: {texts[index][:40]!r} in column "
                f"{name!r} is not 0 or 1; each of several --label columns is one output bit"
            )
    return bits[rows]


def is_one_hot(data: Dataset) -> bool:
    labels = data.labels
    if not isinstance(labels, np.ndarray) or labels.shape[1] < 2:
        return False
    return bool(labels.min() == 0 and (labels.sum(axis=1) == 1).all())


def one_hot_classes(data: Dataset) -> Dataset:
    """A row's class is the number of its column that is 1, from 0."""
    assert isinstance(data.labels, np.ndarray)
    check_limit(data.source, "classes", data.labels.shape[1])
    classes = tuple(map(str, range(data.labels.shape[1])))
    return replace(
        data,
        labels=pa.chunked_array([pa.array(classes).take(data.labels.argmax(axis=1))]),
        output_names=(),
        fixed_classes=classes,
        remarks=(*data.remarks, "the labels are one-hot, so a class is its column's number"),
    )


def labelled(data: Dataset, classes: Sequence[str], output_names: Sequence[str]) -> Dataset:
    """With labels in the form of a model that has these classes, or else these outputs."""
    if classes:
        return one_hot_classes(data) if is_one_hot(data) else data
    if data.labels is not None or data.array is not None:
        return data
    if absent := [name for name in output_names if name not in data.columns]:
        raise InputError(f"{data.source}: the label column {listing(absent)} is missing")
    return with_output_columns(data, output_names)
