"""Commands that use a run."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import learnsynth
from learnsynth._utils.errors import MismatchError
from learnsynth.cli.console import LINES_AT_A_TIME, print_lines, print_rows, show_progress
from learnsynth.cli.options import (
    PATH,
    file_argument,
    liberty_option,
    reading_options,
    run_argument,
)
from learnsynth.hardware.targets import TARGETS
from learnsynth.report.summary import check_rows, synthesis_text
from learnsynth.report.terminal import evaluation_lines

if TYPE_CHECKING:
    import numpy as np

    from learnsynth.api.model import Model


@click.command()
@run_argument
@click.option(
    "--target", type=click.Choice(list(TARGETS)), help="[default: generic; asic with --liberty]"
)
@liberty_option
def synth(run: Path, target: str | None, liberty: Path | None) -> None:
    """Count gates or LUTs, depth and area with Yosys."""
    target = target or ("generic" if liberty is None else "asic")
    model = learnsynth.load(run)
    with show_progress():
        figures = model.synthesize(target, liberty)
    model.update(run)
    print_rows([(target, synthesis_text(figures))])


@click.command()
@run_argument
@click.option("--data", type=PATH, help="Rows for cocotb to drive.")
@click.option(
    "--rows", type=click.IntRange(1), help="How many of them.  [default: by the circuit's size]"
)
@reading_options
def verify(run: Path, data: Path | None, rows: int | None, **reading: Any) -> None:
    """Prove and simulate the hardware against the Python model."""
    verify_and_save(learnsynth.load(run), run, data, rows, **reading)


def verify_and_save(
    model: "Model", run: Path, data: Path | None = None, rows: int | None = None, **reading: Any
) -> None:
    mismatch = None
    try:
        with show_progress():
            model.verify(data, rows, **reading)
    except MismatchError as error:
        mismatch = error
    print_rows(check_rows(model.report["verification"]))
    model.update(run)
    if mismatch is not None:
        raise mismatch


@click.command()
@run_argument
@file_argument
@reading_options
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
@run_argument
@file_argument
@reading_options
def encode(run: Path, file: Path, **reading: Any) -> None:
    """Print the value of port x for each row, in hex."""
    model = learnsynth.load(run)
    digits = -(-model.design.netlist.inputs // 4)
    print_lines(f"{value:0{digits}x}" for value in model.encode(file, **reading))


@click.command()
@run_argument
@file_argument
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(run: Path, file: Path, as_json: bool, **reading: Any) -> None:
    """Score the circuit on labelled rows."""
    figures = learnsynth.load(run).evaluate(file, **reading)
    print_lines([json.dumps(figures)] if as_json else evaluation_lines(figures))


COMMANDS = [synth, verify, predict, encode, evaluate]
