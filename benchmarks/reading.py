"""A CSV of a million rows, against the library readers."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
from common import judge, least_seconds
from generated_tables import mixed, write_table
from pyarrow import csv

from learnsynth.data.numerals import try_numbers
from learnsynth.data.readers import read


def read_as_numbers(path):
    """The libraries give typed columns, so the conversion counts for us too."""
    return [try_numbers(cells) or cells for cells in read(path).columns.values()]


READERS = {
    "learnsynth": read_as_numbers,
    "polars": pl.read_csv,
    "pyarrow": csv.read_csv,
    "duckdb": lambda path: duckdb.read_csv(path).to_arrow_table(),
    "pandas": pd.read_csv,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        table = write_table(Path(folder, "table.csv"), mixed, parser.parse_args().rows)
        times = {name: least_seconds(reader, table) for name, reader in READERS.items()}
    for name, seconds in times.items():
        print(f"{name:<12}{seconds:6.2f} s")
    ratio = times.pop("learnsynth") / min(times.values())
    return judge({f"reading takes {ratio:.2f} times the fastest; at most 2": ratio <= 2})


if __name__ == "__main__":
    sys.exit(main())
