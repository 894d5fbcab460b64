"""A large CSV against the library readers, its peak memory, and `predict` of 100 rows."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import judge
from pyarrow import csv

from learnsynth.data.numerals import try_numbers
from learnsynth.data.readers import read

REPEATS, ROWS_AT_A_TIME = 3, 250_000
# All that training does before a learner starts.
PREPARE = """
import sys
from learnsynth.api.training import read_inputs
from learnsynth.training.options import Options
from learnsynth.training.preparing import encode_rows
encode_rows(read_inputs(sys.argv[1])[0], None, Options()).prepared(Options())
"""


def some_rows(random, rows):
    """Ten fractions, seven integers, two categories and a label."""
    colours = pa.array(["red", "green", "blue", "pale yellow"])
    columns = {f"f{n}": np.round(100 * random.normal(size=rows), 3) for n in range(10)}
    columns |= {f"i{n}": random.integers(0, 10 ** (1 + n % 4), rows) for n in range(7)}
    columns |= {f"c{n}": colours.take(random.integers(0, 4, rows)) for n in range(2)}
    return pa.table(columns | {"label": (columns["f0"] > 0) + (columns["i0"] > 4) * 1})


def write_table(path, rows):
    random, plain = np.random.default_rng(0), csv.WriteOptions(quoting_style="none")
    with csv.CSVWriter(path, some_rows(random, 1).schema, write_options=plain) as writer:
        for start in range(0, rows, ROWS_AT_A_TIME):
            writer.write(some_rows(random, min(ROWS_AT_A_TIME, rows - start)))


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


def timed(work, *arguments):
    """The least seconds, and the least CPU seconds, with those of child processes."""
    tries = []
    for _ in range(REPEATS):
        start, used = time.perf_counter(), sum(os.times()[:4])
        work(*arguments)
        tries.append((time.perf_counter() - start, sum(os.times()[:4]) - used))
    return np.min(tries, axis=0)


def command(*words):
    subprocess.run([sys.executable, "-m", "learnsynth", *words], check=True, capture_output=True)


def peak_bytes(path):
    child = subprocess.Popen([sys.executable, "-c", PREPARE, path])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        table, few, run = (Path(folder, name) for name in ("table.csv", "few.csv", "run"))
        write_table(table, parser.parse_args().rows)
        size, peak = table.stat().st_size, peak_bytes(table)
        times = {name: timed(reader, table) for name, reader in READERS.items()}
        with table.open() as lines:
            few.write_text("".join(islice(lines, 101)))
        command("train", few, "--learner", "id3", "-o", run)
        predicting = timed(command, "predict", run, few)
    for name, (seconds, cpu_seconds) in (times | {"predict": predicting}).items():
        print(f"{name:<12}{seconds:6.2f} s{cpu_seconds:6.2f} CPU s")
    print(f"{size / 1e6:,.0f} MB of CSV, {peak / 1e6:,.0f} MB at the peak")
    ours = times.pop("learnsynth")[0]
    fastest = min(seconds for seconds, _ in times.values())
    return judge(
        {
            f"reading takes {ours / fastest:.2f} times the fastest; at most 2": ours <= 2 * fastest,
            "the peak is within three times the file plus 500 MB": peak <= 3 * size + 5e8,
            "predict of 100 rows takes under 1.5 s": predicting[0] < 1.5,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
