"""From a user's rows to encoded, labelled ones."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.progress import log
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.encoding import Encoding
from learnsynth.data.labels import class_indices
from learnsynth.data.reading import Dialect


@dataclass(frozen=True)
class Schema:
    """What a model takes and gives. `classes` is empty if it has many outputs instead."""

    encoding: Encoding
    classes: tuple[str, ...]
    output_names: tuple[str, ...] = ()
    dialect: Dialect = field(default_factory=Dialect)

    @property
    def answer_width(self) -> int:
        return (len(self.classes) - 1).bit_length() if self.classes else len(self.output_names)

    @cached_property
    def names(self) -> set[str]:
        """The names by which a header is known."""
        return {*self.encoding.columns, *self.encoding.input_names}

    def encode(self, data: Dataset) -> np.ndarray:
        return self.encoding.encode(self.aligned(data))

    def encode_labelled(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Fields, and class indices or output bits. -1 is an unknown class, or no given output."""
        data = self.aligned(data)
        if data.labels is None:
            raise InputError(f"{data.source}: {no_labels(self.encoding.label)}")
        if not len(data):
            raise InputError(f"{data.source}: no row has a label")
        outputs = data.labels.shape[1] if isinstance(data.labels, np.ndarray) else 1
        expected = 1 if self.classes else len(self.output_names)
        if outputs != expected:
            raise InputError(f"{data.source}: {outputs} outputs, where the model has {expected}")
        if isinstance(data.labels, np.ndarray):
            return self.encoding.encode(data), data.labels
        labels = class_indices(data, self.classes)
        unknown = np.flatnonzero(labels < 0)
        if len(unknown):
            first = int(unknown[0])
            cause = f"{data.locate(first)}: {data.labels[first].as_py()!r} is not a known class"
            if len(unknown) == len(labels):
                raise InputError(f"{cause}, nor is any label; they are {listing(self.classes)}")
            log.warning("%s; %d such rows count as errors", cause, len(unknown))
        return self.encoding.encode(data), labels

    def aligned(self, data: Dataset) -> Dataset:
        """A table under the model's column names, with its label taken out."""
        if data.array is not None:
            return self._as_trained(data) if data.from_images else data
        inputs, label = self.encoding.input_names, self.encoding.label or "label"
        columns = _respelt(data.columns, self.names)
        # A model of an array, or of a file without a header, has made its names up.
        nameless = self.encoding.shape is not None or self.encoding.columns[:1] == ("column1",)
        if not data.has_header or (nameless and _is_foreign(columns, inputs)):
            full = list(self.encoding.columns or (*inputs, label))
            layouts = (full, [name for name in full if name != label], inputs)
            names = next((names for names in layouts if len(names) == len(columns)), None)
            if names is None:
                raise InputError(
                    f"{data.source}: {len(columns)} columns and no header that names the model's; "
                    f"it needs {listing(inputs)}"
                )
            if data.has_header and label in columns:
                columns = {**data.without(label).columns, label: columns[label]}
            columns = dict(zip(names, columns.values(), strict=True))
        labels = columns.get(label) if data.labels is None else data.labels
        return replace(data, columns=columns, labels=labels, has_header=True)

    def _as_trained(self, data: Dataset) -> Dataset:
        from learnsynth.data.images import with_channels

        assert data.array is not None
        coloured = len(self.encoding.input_names) == 3 * prod(data.array.shape[1:3])
        return replace(data, array=with_channels(data.array, coloured))


def _is_foreign(header: Collection[str], inputs: Sequence[str]) -> bool:
    """Whether it has names, none of them the model's. With numbers, it may be a faulty row."""
    has_numbers = any(re.fullmatch(cells.NUMBER, name) for name in header)
    return not has_numbers and set(inputs).isdisjoint(header)


def _respelt(columns: dict[str, pa.ChunkedArray], names: set[str]) -> dict[str, pa.ChunkedArray]:
    """A column takes the one name that it differs from in letter case, spaces or _ alone."""
    absent, spare = names - set(columns), set(columns) - names
    if not absent or not spare:
        return columns
    alike: dict[str, list[str]] = {}
    for name in [*spare, *absent]:
        alike.setdefault(cells.folded(name), []).append(name)
    pairs = (group for group in alike.values() if len(group) == 2)
    renamed = {given: wanted for given, wanted in pairs if given in spare and wanted in absent}
    return {renamed.get(name, name): column for name, column in columns.items()}


def no_labels(column: str | None) -> str:
    if column:
        return f"the label column {column!r} is missing"
    return (
        "no labels; an .npz needs an array 'y', image files a folder for each class, and IDX "
        "images their labels file beside them"
    )
