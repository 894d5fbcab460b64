"""What the Python interface takes as rows: a path, an array, or a table of named columns."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import log
from learnsynth.data.callables import table_of
from learnsynth.data.cover import Cover, join_covers
from learnsynth.data.dataset import GUESSED, Dataset, Reading, join
from learnsynth.data.ports import Ports
from learnsynth.data.readers import read
from learnsynth.data.readers.arrays import from_arrays, read_pair, with_labels
from learnsynth.data.readers.columnar import from_table
from learnsynth.data.readers.folders import refuse_files_of_classes

if TYPE_CHECKING:
    from learnsynth.options import Options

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
    if is_pair and (pair := read_pair(source)) is not None:
        return pair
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
    return data if labels is None else with_labels(data, labels)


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


def log_remarks(data: Dataset) -> None:
    for remark in data.remarks:
        log.info("%s: %s", data.source, remark)


def read_inputs(
    data: Source,
    labels: Any = None,
    valid: Source = None,
    test: Source = None,
    options: "Options | None" = None,
) -> tuple[Dataset | Cover, Dataset | None, Dataset | None]:
    """All the reading that `train` does. It takes these three in place of the files."""
    reading = Reading(options.header, options.delimiter, options.encoding) if options else GUESSED
    if callable(data) and not hasattr(data, "columns"):
        if labels is not None:
            raise InputError("a function gives its own labels, so it takes none")
        data = table_of(data, Ports.of(options and options.ports))
    several = isinstance(data, list) and all(map(is_path, data))
    sources = data if several else [data if labels is None else (data, labels)]
    names_label = options and (options.label or options.outputs or options.wants_numbers)
    rows = _joined(sources, reading, has_label=bool(names_label))
    columns = rows.columns if isinstance(rows, Dataset) else ()
    names = tuple(dict.fromkeys([*columns, *rows.input_names]))
    valid, test = (
        None if each is None else open_examples(each, names, reading.for_later_files(part))
        for part, each in (("valid", valid), ("test", test))
    )
    for each in (valid, test):
        if each is not None:
            log_remarks(each)
    return rows, valid, test


def _joined(sources: Sequence[Source], reading: Reading, has_label: bool) -> Dataset | Cover:
    if not sources:
        raise InputError("no training file was given")
    if (pair := read_pair(sources)) is not None:
        return pair
    first = open_source(sources[0], (), reading)
    known = first.columns if isinstance(first, Dataset) and first.has_header else ()
    parts = [first, *(open_source(source, known, reading) for source in sources[1:])]
    covers = [part for part in parts if isinstance(part, Cover)]
    if len(covers) == len(parts):
        return join_covers(covers)
    if covers:
        raise InputError(f"{covers[0].source}: a PLA can be joined only with other PLA files")
    tables = [part for part in parts if isinstance(part, Dataset)]
    if not has_label:
        refuse_files_of_classes(tables)
    return join(tables)
