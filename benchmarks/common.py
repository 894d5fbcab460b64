"""What the benchmark scripts share."""

import argparse
from pathlib import Path

import numpy as np

from learnsynth.api.sources import open_examples


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the data folder; see docs/benchmarks.md")
    return made


def iwls_path(data, name, part):
    """The contest's file, gzipped or not."""
    plain = data / "iwls2020" / f"{name}.{part}.pla"
    return plain if plain.exists() else plain.with_name(f"{plain.name}.gz")


def iwls_rows(data, name, part):
    """Bits (rows, inputs) and labels (rows,)."""
    rows = open_examples(iwls_path(data, name, part), ())
    return rows.array, np.array(rows.labels.to_pylist(), np.int64)


def judge(targets):
    """Print whether each target is met, and give the exit status."""
    for text, met in targets.items():
        print(f"{'met' if met else 'MISSED':<8}{text}")
    return int(not all(targets.values()))
