"""Tables whose columns have types of their own: Parquet files and data frames."""

import pyarrow as pa
import pyarrow.compute as pc

from learnsynth._utils.errors import InputError, check_table_size
from learnsynth.data.cells import trimmed
from learnsynth.data.dataset import Dataset, by_row, listing, refuse_repeated_names
from learnsynth.data.readers.files import arrow_reader


def read_parquet(content: bytes, source: str) -> Dataset:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(arrow_reader(content))
        check_table_size(source, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        names = table.column_names
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source}: the Parquet file is damaged or cut short ({error})") from None
    if not len(table):
        raise InputError(f"{source}: the file has no rows")
    # pandas puts its index last, where the label is looked for.
    order = sorted(range(len(names)), key=lambda place: names[place] not in index)
    kept = [place for place in order if not names[place].startswith("__index_level_")]
    return from_table(table.select(kept), source)


def from_table(table: pa.Table, source: str) -> Dataset:
    """Every column becomes numbers, text, or text that is declared to be categories."""
    check_table_size(source, len(table), table.num_columns)
    refuse_repeated_names(table.column_names, source)
    plain = dict(zip(table.column_names, map(_plain, table.columns), strict=True))
    columns = {name: cells for name, cells in plain.items() if cells is not None}
    if not columns:
        raise InputError(f"{source}: no column holds numbers or text")
    data = Dataset(source, by_row(source), columns, has_header=True)
    if unread := [name for name in plain if name not in columns]:
        return data.noting(f"not read, as lists or raw bytes: {listing(unread)}")
    return data


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    kind = cells.type
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return cells
    if pa.types.is_duration(kind):
        return pc.binary_join_element_wise(cells.cast(pa.int64()).cast(pa.string()), kind.unit, " ")
    try:
        text = trimmed(cells.cast(pa.string()))
    except pa.ArrowException:
        return None
    return text.dictionary_encode() if pa.types.is_dictionary(kind) else text
