"""Seeded tables of any size, which no setting was chosen on."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

CELLS_AT_A_TIME = 5_000_000


def mixed(random, rows):
    """Ten fractions, seven integers, two categories, and one of three labels with some noise."""
    colours = pa.array(["red", "green", "blue", "pale yellow"])
    columns = {f"f{n}": np.round(100 * random.normal(size=rows), 3) for n in range(10)}
    columns |= {f"i{n}": random.integers(0, 10 ** (1 + n % 4), rows) for n in range(7)}
    columns |= {f"c{n}": colours.take(random.integers(0, 4, rows)) for n in range(2)}
    slant = columns["f0"] + columns["f1"] * columns["f2"] / 100 + 20 * random.normal(size=rows)
    return pa.table(columns | {"label": (slant > 0) + (columns["i0"] > 4) * 1})


def clusters(columns, classes):
    """A maker of rows that lie around their class's centre in 24 columns. The rest are noise."""
    centres = np.zeros((classes, columns))
    centres[:, :: columns // 24][:, :24] = np.random.default_rng(1).normal(size=(classes, 24))

    def make(random, rows):
        labels = random.integers(0, classes, rows)
        values = np.round(20 * (centres[labels] + random.normal(size=(rows, columns))), 1)
        return pa.table({f"x{n}": cells for n, cells in enumerate(values.T)} | {"label": labels})

    return make


def write_table(path, make, rows, seed=0):
    random, plain = np.random.default_rng(seed), csv.WriteOptions(quoting_style="none")
    schema = make(random, 1).schema
    step = CELLS_AT_A_TIME // len(schema)
    with csv.CSVWriter(path, schema, write_options=plain) as writer:
        for start in range(0, rows, step):
            writer.write(make(random, min(step, rows - start)))
    return path
