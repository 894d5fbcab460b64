"""What the benchmark scripts share."""

import argparse
import re
import subprocess
import sys
import tempfile
import timeit
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import learnsynth
from learnsynth.data.sources import open_examples
from learnsynth.hardware.tools.abc import run_abc
from learnsynth.hardware.tools.runner import workspace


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


def files_of(data, name):
    """The training and the test file or folder of an image set or a table."""
    if name in ("mnist", "fashion-mnist"):
        return [data / name / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    if name == "cifar10":
        return [data / name / part for part in ("train", "test")]
    return [data / "tabular" / f"{name}.{part}.csv.gz" for part in ("train", "test")]


@dataclass
class Run:
    """`peak` is in bytes, of the largest process, be it learnsynth or a tool."""

    report: dict
    seconds: float
    cpu_seconds: float
    peak: float


def run_command(command, data, name, *options):
    """One training command on a set, as a user would run it."""
    train, test = files_of(data, name)
    with tempfile.TemporaryDirectory() as run:
        return run_into(run, command, train, "--test", test, *options)


def run_into(run, *words):
    figures = measure_command(*words, "-o", run)
    return Run(learnsynth.load(run).report, *figures)


def measure_command(*words):
    """Seconds, CPU seconds and the peak in bytes, as in `Run`."""
    command = [sys.executable, "-m", "learnsynth", *map(str, words)]
    measuring = [sys.executable, Path(__file__).with_name("measuring.py")]
    return tuple(map(float, subprocess.check_output([*measuring, *command]).split()))


def accuracy_by_abc(aiger, test_pla):
    """By the IWLS contest's scorer. Both are bytes, and the rows must divide by 64."""
    with workspace({"circuit.aig": aiger, "test.pla": test_pla}) as folder:
        printed = run_abc("&read circuit.aig; &mltest test.pla", folder)
    total, correct = (
        int(re.search(rf"{word}\s*=\s*(\d+)", printed)[1]) for word in ("Total", "Correct")
    )
    return correct / total


def least_seconds(work, *arguments, repeats=3):
    """After a first call, which loads what it needs."""
    work(*arguments)
    return min(timeit.repeat(lambda: work(*arguments), number=1, repeat=repeats))


def judge(targets):
    """Print whether each target is met, and give the exit status."""
    for text, met in targets.items():
        print(f"{'met' if met else 'MISSED':<8}{text}")
    return int(not all(targets.values()))
