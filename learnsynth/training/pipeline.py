"""The one road from rows to a circuit: for samples, specifications, filters and the estimator."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from learnsynth.hardware.design import check_name
from learnsynth.options import Options
from learnsynth.training.budget import fit_best
from learnsynth.training.circuits import Circuit, finalize
from learnsynth.training.figures import sample_figures
from learnsynth.training.preparation import Inputs, Specification, TestRows, prepare
from learnsynth.training.race import run_race
from learnsynth.training.selection import select
from learnsynth.training.specification import implement


@dataclass(frozen=True)
class Result:
    """What training gives. `figures` go into the report."""

    circuit: Circuit
    options: Options
    figures: dict[str, Any]
    test: TestRows | None


def train(
    inputs: Inputs, options: Options, *, draft: bool = False, interruptible: bool = True
) -> Result:
    """Learn a circuit, minimise it, and have Yosys count it.

    A `draft` has no budget and starts no outside tool; `circuits.finish_draft` does the rest. If
    `interruptible`, the first Ctrl-C ends learning and keeps the best circuit so far.
    """
    started = time.monotonic()
    check_name(options.name)
    job = prepare(inputs, options)
    with job.stop.on_interrupt() if interruptible else nullcontext():
        if isinstance(job, Specification):
            circuit = implement(job)
            figures = {"train_accuracy": 1.0, "specification_proved": True, "left_out": {}}
        else:
            race = run_race(job.problem, may_start_tools=not draft)
            selection = select(race)
            fit = fit_best(selection, job, draft=draft)
            circuit, figures = fit.circuit, sample_figures(job, race, selection, fit)
        circuit = finalize(circuit)
    seconds = round(time.monotonic() - started, 2)
    return Result(circuit, options, figures | {"seconds": seconds}, job.test)
