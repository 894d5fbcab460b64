"""Choosing a schema for the training rows: the label, the classes and the encoding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.encoding import Encoding
from learnsynth.data.field_fitting import COLUMN_TYPES, fit_array, fit_table, with_spelling
from learnsynth.data.fields import Field
from learnsynth.data.labels import find_classes
from learnsynth.data.ports import Ports
from learnsynth.data.schema import Schema, no_labels
from learnsynth.data.shapes import as_images

_LABEL_NAMES = ("class", "target")


def fit_schema(
    data: Dataset,
    label: str | None = None,
    ignore: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    ports: Ports | None = None,
    shape: tuple[int, ...] | None = None,
) -> tuple[Schema, dict[str, str]]:
    """The schema of training rows, and the reason for each column that is left out."""
    ports = ports or Ports()
    ignored = [data.column_named(key, "--ignore") for key in ignore]
    chosen = {data.column_named(key, "--type"): kind for key, kind in (types or {}).items()}
    if not set(chosen.values()) <= set(COLUMN_TYPES):
        raise InputError(f"--type: a column's type is one of {listing(COLUMN_TYPES)}")
    label = None if label is None else data.column_named(label, "--label")
    left_out: dict[str, str] = {}
    if not len(data):
        raise InputError(f"{data.source}: no row has a label")
    fixed = ports.fields_for(data)
    if data.array is not None:
        if data.labels is None:
            raise InputError(f"{data.source}: {no_labels(None)}")
        encoding = _array_encoding(as_images(data, shape) if shape else data, ports)
    elif data.labels is None:
        label = label or _default_label(data, {*ignored, *(each.name for each in fixed)})
        data = replace(data, labels=data.columns[label])
    # Before the columns, so that a wrong label is refused at once.
    classes: tuple[str, ...] = ()
    if isinstance(data.labels, pa.ChunkedArray):
        classes = find_classes(data, label, sure=chosen.get(label or "") == "category")
    classes = ports.ordered_classes(classes, data)
    if data.array is None:
        inputs = data.without(label or "", *data.output_names, *ignored)
        if shape:
            encoding = _array_encoding(as_images(inputs, shape), ports)
            mark = "," if data.decimal_marks == "," else ""
            fields = tuple(replace(each, decimal_mark=mark) for each in encoding.layout)
        else:
            encoding = Encoding((), least_width=ports.x_width)
            fields, left_out = (
                _listed(fixed, inputs, chosen) if fixed else fit_table(inputs, chosen)
            )
        encoding = replace(encoding, layout=fields, label=label, columns=tuple(data.columns))
    return Schema(encoding, classes, data.output_names, data.dialect), left_out


def _array_encoding(data: Dataset, ports: Ports) -> Encoding:
    return ports.array_encoding(data) if ports.fields else fit_array(data)


def _default_label(data: Dataset, taken: set[str]) -> str:
    """The column named label, or else the last."""
    if len(data.columns) < 2:
        raise InputError(
            f"{data.source}: only one column; a table needs inputs and a label, separated by "
            "commas, semicolons, tabs, spaces or |"
        )
    free = [name for name in data.columns if name not in taken]
    if not free:
        raise InputError(f"{data.source}: no column is left for the label")
    for name in free:
        if name.lower() == "label":
            return name
    named = [name for name in free if name.lower() in _LABEL_NAMES]
    if named and free[-1] not in named:
        raise InputError(
            f"{data.source}: the label may be {named[0]!r} or the last column, {free[-1]!r}; name "
            "it with --label"
        )
    return free[-1]


def _listed(
    fields: tuple[Field, ...], inputs: Dataset, types: Mapping[str, str]
) -> tuple[tuple[Field, ...], dict[str, str]]:
    """As `fit_table`, where the ports have all the fields."""
    read = dict.fromkeys(each.name for each in fields)
    if clash := [name for name in read if name not in inputs.columns]:
        raise InputError(f"--ports: {clash[0]!r} is the label or is left out, so it has no field")
    if typed := [name for name in types if name in inputs.columns]:
        raise InputError(f"--type: the ports decide what becomes of {typed[0]!r}")
    spelt = tuple(with_spelling(each, inputs) for each in fields)
    return spelt, {name: "not among the ports" for name in inputs.columns if name not in read}


def group_numbers(data: Dataset, name: str) -> np.ndarray:
    """Each row's group, numbered in order of appearance."""
    texts, rows = cells.distinct(data.columns[name])
    if "" in texts:
        place = data.locate(int(np.argmax(rows == texts.index(""))))
        raise InputError(f"{place}: the group in column {name!r} is missing")
    return rows
