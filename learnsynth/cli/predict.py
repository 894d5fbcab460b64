"""Commands that run the circuit on rows: `predict`, `encode` and `evaluate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import learnsynth
from learnsynth.cli.console import LINES_AT_A_TIME, print_lines
from learnsynth.cli.options import run_and_rows

if TYPE_CHECKING:
    import numpy as np


@click.command()
@run_and_rows
@click.option("--scores", is_flag=True, help="Print the value of port score instead.")
@click.option("--no-reject", is_flag=True, help="Print the label of a rejected row too.")
def predict(run: Path, file: Path, scores: bool, no_reject: bool, **reading: Any) -> None:
    """Print the circuit's answer for each row, or ? for one that it rejects."""
    if scores:
        print_lines(map(str, _items(learnsynth.load(run).scores(file, **reading))))
        return
    answers = learnsynth.load(run).predict(file, reject=not no_reject, **reading)
    if answers.ndim == 1:
        print_lines(_items(answers))
    else:
        print_lines((row + ord("0")).tobytes().decode() for row in answers)


def _items(array: "np.ndarray") -> Iterator[Any]:
    """Some at a time, as Python's objects take many times the room."""
    for start in range(0, len(array), LINES_AT_A_TIME):
        yield from array[start : start + LINES_AT_A_TIME].tolist()


@click.command()
@run_and_rows
def encode(run: Path, file: Path, **reading: Any) -> None:
    """Print the value of port x for each row, in hex."""
    model = learnsynth.load(run)
    digits = -(-model.design.netlist.inputs // 4)
    print_lines(f"{value:0{digits}x}" for value in model.encode(file, **reading))


@click.command()
@run_and_rows
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(run: Path, file: Path, as_json: bool, **reading: Any) -> None:
    """Score the circuit on labelled rows."""
    from learnsynth.report.terminal import evaluation_lines

    figures = learnsynth.load(run).evaluate(file, **reading)
    print_lines([json.dumps(figures)] if as_json else evaluation_lines(figures))
