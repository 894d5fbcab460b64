"""What the Python interface takes as rows: a path, an array, or a table of named columns."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers import read
from learnsynth.data.readers.arrays import as_labels, from_arrays
from learnsynth.data.readers.columnar import from_table
from learnsynth.data.reading import GUESSED, Reading

# A path, an array (rows, ...), a data frame or dict of columns, or a pair (inputs, labels).
Source = Any


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def open_source(
    source: Source, known_columns: Collection[str] = (), reading: Reading = GUESSED
) -> Dataset | Cover:
    if isinstance(source, Dataset | Cover):
        return source
    if is_path(source):
        return read(Path(source), known_columns, reading)
    is_pair = isinstance(source, tuple) and len(source) == 2
    inputs, labels = (source[0], np.asarray(source[1])) if is_pair else (source, None)
    if not (isinstance(inputs, dict) or hasattr(inputs, "columns")):
        return from_arrays(np.asarray(inputs), labels, "the array")
    try:
        if isinstance(inputs, dict) or not hasattr(inputs, "index"):
            table = pa.table(inputs)
        else:
            table = pa.Table.from_pandas(inputs, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"the table: {error}") from None
    data = from_table(table, "the table")
    if labels is not None and labels.shape != (len(data),):
        raise InputError(
            f"the table has {len(data):,} rows, and its labels have shape {labels.shape}"
        )
    return data if labels is None else replace(data, labels=as_labels(labels))


def open_rows(
    source: Source, known_columns: Collection[str], reading: Reading = GUESSED
) -> Dataset:
    """Rows to answer, one for each that is listed."""
    data = open_source(source, known_columns, replace(reading, keeps_empty_rows=True))
    return data.listed_rows() if isinstance(data, Cover) else data


def open_examples(
    source: Source, known_columns: Collection[str], reading: Reading = GUESSED
) -> Dataset:
    """Labelled rows to score on."""
    data = open_source(source, known_columns, reading)
    return data.examples() if isinstance(data, Cover) else data
