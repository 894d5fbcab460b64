"""The road for examples: split, race, last fit, freeze."""

from dataclasses import dataclass, field
from typing import Any

from learnsynth.base.cancel import Stop
from learnsynth.base.progress import task
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Candidate, Problem
from learnsynth.training.freezing import Frozen, freeze
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.race import race


@dataclass(frozen=True)
class Outcome:
    """`figures` goes into the report."""

    frozen: Frozen
    figures: dict[str, Any] = field(default_factory=dict)


def problem_of(prepared: Prepared, options: Options, stop: Stop, *, exact: bool = False) -> Problem:
    return Problem(
        prepared.schema.encoding,
        len(prepared.schema.classes),
        prepared.split.train,
        prepared.split.valid,
        prepared.patterns,
        exact=exact or prepared.split.valid is prepared.split.train,
        code=options.code,
        max_act=options.max_act,
        max_sup=options.max_sup,
        effort=options.effort,
        seed=options.seed,
        jobs=options.jobs,
        stop=stop,
    )


def learn_sample(prepared: Prepared, options: Options, stop: Stop) -> Outcome:
    split, problem = prepared.split, problem_of(prepared, options, stop)

    def accuracy(candidate: Candidate, rows: Rows) -> float:
        return problem.accuracy(candidate.predict(rows.values), rows)

    entries = race(problem, options.learner)
    winner = entries[0]
    candidate = winner.candidate
    estimate = None if split.estimate is None else accuracy(candidate, split.estimate)
    if split.last_fit is not None and not stop:
        with task("Fitting all rows"):
            refitted = candidate.refit(split.last_fit)
        if accuracy(refitted, split.last_fit) > accuracy(candidate, split.last_fit):
            candidate = refitted
    stopped_by = stop.reason

    frozen = freeze(candidate, winner.learner, prepared.schema, split, options)
    everything = split.last_fit or split.train
    figures = {
        "train_accuracy": problem.accuracy(
            frozen.emitted.design.answers(everything.values), everything
        ),
        "validation_accuracy": None if split.valid is split.train else winner.validation_accuracy,
        "estimated_accuracy": estimate,
        "distinct_rows": {
            "fit": len(split.train),
            "validation": 0 if split.valid is split.train else len(split.valid),
            "estimate": len(split.estimate or ()),
        },
        "race": [
            {
                "learner": entry.learner,
                "validation_accuracy": entry.validation_accuracy,
                "estimated_size": entry.candidate.size,
            }
            for entry in entries
        ],
        "stopped_by": stopped_by,
    }
    return Outcome(frozen, figures)
