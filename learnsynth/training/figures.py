"""The `Report` of a training: accuracies, the race, and the circuit's sizes."""

from dataclasses import asdict, replace
from functools import reduce
from operator import add

import numpy as np

from learnsynth._utils.progress import task
from learnsynth._utils.statistics import interval
from learnsynth.data.rows import Rows, row_hashes
from learnsynth.data.split import Holdout, Split
from learnsynth.data.tasks import Classification
from learnsynth.hardware.design import Design
from learnsynth.hardware.model_json import describe_field
from learnsynth.learners.problem import Problem, Scoring
from learnsynth.learners.vote.small_tables import has_judge
from learnsynth.logic.builder import to_gates
from learnsynth.logic.netlist import Netlist, Stage
from learnsynth.options import Options
from learnsynth.report.figures import CandidateFigures, Figures, Report
from learnsynth.report.influence import influence
from learnsynth.report.metrics import score
from learnsynth.training.budget import Fit
from learnsynth.training.circuits import Circuit
from learnsynth.training.preparation import Sample, TestRows
from learnsynth.training.race import Entry, Race, run_learner
from learnsynth.training.selection import Selection, curve_of

# Two fits differ in accuracy by about half the standard error of the estimate.
_REFIT_VARIANCE = 1.25

# The keys that report.json has even where they are null or empty: always, and for a sample.
_ALWAYS_STATED = frozenset(
    {"classes", "output_names", "positive", "left_out", "minimising", "test"}
    | {"test_accuracy", "estimated_accuracy", "validation_accuracy"}
)
_STATED_FOR_SAMPLES = _ALWAYS_STATED.union(
    {"weighted", "settings", "passed_over", "curve", "measurements"},
    {"working_point", "stopped_by", "notes"},
)


def specification_report(design: Design) -> Report:
    return replace(_interface(design), train_accuracy=1.0, specification_proved=True)


def sample_report(sample: Sample, race: Race, selection: Selection, fit: Fit) -> Report:
    """The figures of learning, which need no outside tool."""
    problem, split, point = sample.problem, sample.split, sample.operating_point
    design, fitted = fit.circuit.design, split.all_fitted
    training = tally(problem, fitted, design.answers(fitted.values), sample.weighted)
    is_refitted = fit.stand_in.candidate is not fit.candidate or bool(split.folds)
    estimated = None if point else estimate(fit.stand_in, split, sample.weighted, is_refitted)
    validated = fit.stand_in.with_candidate(sample.calibrated(fit.stand_in.candidate))
    front = curve_of(selection.sizes, by_regret=selection.is_judged)
    if front and not any(each is fit.entry for each in front):
        front = sorted([*front, fit.entry], key=lambda each: each.size)
    entries = sorted(race.entries.values(), key=lambda each: each.learner != fit.entry.learner)
    held_out = split.estimate.rows.values if split.estimate else split.values[:0]
    rejection = sample.rejection
    return replace(
        _interface(design),
        train_accuracy=training["accuracy"],
        validation_accuracy=None if split.valid is split.train else validated.validation_accuracy,
        estimated_accuracy=estimated["accuracy"] if estimated else None,
        weighted=sample.weighted,
        own_rows=estimated or {"of": "training", "rows": len(fitted), **training},
        working_point=point.figures(design) if point else None,
        rejection=rejection.figures(sample.calibrated(fit.candidate)) if rejection else None,
        split=split.method,
        distinct_rows={
            "fit": len(split.train),
            "validation": 0 if split.valid is split.train else len(split.valid),
            "estimate": len(np.unique(row_hashes(held_out))),
        },
        left_out=sample.left_out,
        settings=fit.candidate.settings if isinstance(fit.candidate, Scoring) else {},
        race=[_described(each, selection) for each in entries],
        passed_over=race.passed_over,
        curve=[{**_described(each, selection), "chosen": each is fit.entry} for each in front],
        measurements=[
            {"estimated_size": each.candidate.size, "size": each.size} for each in fit.rounds
        ],
        stopped_by=sample.stop.reason,
        notes=[*split.remarks, *selection.notes],
        stated=_STATED_FOR_SAMPLES,
    )


def complete_report(
    report: Report, circuit: Circuit, options: Options, test: TestRows | None
) -> Report:
    """`report` with the figures of the minimised and counted circuit, and of the test rows."""
    measured, design, goal = circuit.measured, circuit.design, circuit.measured.goal
    tested = None if test is None else score(design, *test)
    synthesis = {target: each.figures for target, each in sorted(measured.syntheses.items())}
    return replace(
        report,
        test_accuracy=tested["accuracy"] if tested else None,
        test=tested,
        budget={
            "unit": goal.unit,
            "target": goal.counted_on,
            "limit": goal.limit,
            "max_depth": goal.max_depth,
            "min_accuracy": options.min_accuracy,
            "size": measured.size,
            "depth": measured.depth,
        },
        luts=measured.size if goal.unit == "luts" else None,
        gates=synthesis["generic"]["gates"],
        ands=measured.ands,
        depth=synthesis["generic"]["depth"],
        hidden_units=circuit.counts.get("hidden_units"),
        perceptron_outputs=circuit.counts.get("perceptron_outputs"),
        nodes=_by_stage(design.netlist),
        stage_gates=_by_stage(to_gates(design.netlist)),
        minimising={"unit": goal.unit, "steps": list(circuit.minimising)},
        influence=influence(design, circuit.values),
        ports=[{"name": "x", "width": design.netlist.inputs}, *map(asdict, design.ports)],
        fields=[describe_field(field) for field in design.schema.encoding.layout],
        synthesis=synthesis,
        verification={"rows_checked_in_training": circuit.rows_checked},
    )


def _interface(design: Design) -> Report:
    schema = design.schema
    return Report(
        name=design.name,
        learner=design.made_by["learner"],
        classes=list(schema.classes),
        output_names=list(schema.task.output_names),
        positive=None if design.positive is None else schema.classes[design.positive],
        stated=_ALWAYS_STATED,
    )


def _by_stage(netlist: Netlist) -> dict[str, int]:
    counts = np.bincount(netlist.stages, minlength=len(Stage)).tolist()
    return {stage.name.lower(): counts[stage] for stage in Stage}


def _described(entry: Entry, selection: Selection) -> CandidateFigures:
    figures: CandidateFigures = {
        "learner": entry.learner,
        "validation_accuracy": entry.validation_accuracy,
        "estimated_size": entry.size,
    }
    if selection.is_judged:
        figures["regret"] = entry.regret
    return figures


def estimate(entry: Entry, split: Split, weighted: bool, is_refitted: bool) -> Figures | None:
    """The figures of `entry` on rows that it was not fitted to; None if there are none.

    `is_refitted` says that the circuit which is kept is another fit than the one that answers.
    """
    problem = entry.problem
    if split.estimate is not None:
        holdout, answers = split.estimate, entry.candidate.predict(split.estimate.rows.values)
    elif split.folds and not problem.stop:
        holdout, answers = _cross_validated(entry, split)
    else:
        return None
    rows, inflation = holdout.rows, _REFIT_VARIANCE if is_refitted else 1
    return tally(problem, rows if weighted else holdout.unweighted().rows, answers, weighted) | {
        "of": "estimate",
        "rows": len(rows),
        "interval": interval(
            problem.losses(answers, rows) == 0, rows.weights, holdout.units, inflation
        ),
        "units": len(np.unique(holdout.units)),
        "unit": holdout.unit_name,
        "folds": len(split.folds),
    }


def _cross_validated(entry: Entry, split: Split) -> tuple[Holdout, np.ndarray]:
    """Every row, and its answer from the entry's learner as trained without that row's fold."""
    problem, answers = entry.problem, []
    with task("Cross-validating"):
        for train, holdout in split.folds:
            valid = train if split.valid is split.train else problem.valid
            fold = replace(problem, train=train, valid=valid)
            candidate = run_learner(fold, entry.learner).candidate
            if problem.goal.is_bounded or (entry.losses.any() and not has_judge(problem)):
                candidate = candidate.resize(entry.size, problem.goal.max_depth)
            answers.append(candidate.predict(holdout.rows.values))
    holdouts = [holdout for _, holdout in split.folds]
    rows = reduce(add, (each.rows for each in holdouts))
    units = np.concatenate([each.units for each in holdouts])
    return replace(holdouts[0], rows=rows, units=units), np.concatenate(answers)


def tally(problem: Problem, rows: Rows, answers: np.ndarray, weighted: bool) -> Figures:
    """The accuracy of `answers`, the baseline's, and for classes the confusion matrix."""
    figures: Figures = {
        "accuracy": problem.accuracy(answers, rows),
        "majority_accuracy": problem.accuracy(problem.baseline(rows), rows),
    }
    if isinstance(problem.schema.task, Classification):
        cells = problem.schema.task.confusion(answers, rows.labels, rows.weights)
        figures["confusion"] = (cells.round(2) if weighted else cells.round().astype(int)).tolist()
    return figures
