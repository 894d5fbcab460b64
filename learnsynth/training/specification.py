"""The road for a specification: no split or pruning, and a proof against its cubes."""

from dataclasses import replace

from learnsynth.base.cancel import Stop
from learnsynth.base.errors import InputError, MismatchError
from learnsynth.base.progress import log
from learnsynth.data.cover import Cover, labelled
from learnsynth.data.dataset import listing
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.outputs import label_columns
from learnsynth.data.schema import Schema
from learnsynth.minimize.two_level import from_cubes, from_espresso
from learnsynth.targets.goal import Goal
from learnsynth.training.budget import describe, flags_of
from learnsynth.training.freezing import Freezer, Frozen, design_of
from learnsynth.training.minimizing import minimize
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare
from learnsynth.training.race import run_race
from learnsynth.training.sample import Outcome
from learnsynth.training.sizing import Emitted
from learnsynth.verify.proofs import meets_specification

_MOST_INPUTS_TO_LEARN = 16


def schema_of(cover: Cover) -> Schema:
    fields = [Field(name, "number", 1, index) for index, name in enumerate(cover.input_names)]
    classes = ("0", "1") if len(cover.output_names) == 1 else ()
    encoding = cover.encoding or Encoding(tuple(fields), (len(fields),))
    return Schema(encoding, classes, cover.output_names)


def understanding_of(cover: Cover) -> str:
    """The first lines that training prints."""
    (cubes, inputs), outputs = cover.inputs.shape, len(cover.output_names)
    if cover.encoding is None:
        return (
            f"{cover.source}: a specification of type {cover.type}, with {cubes} cubes, "
            f"{inputs} inputs and {outputs} outputs"
        )
    columns = cover.encoding.columns
    labels = list(label_columns(cover.output_names, columns))
    lines = [
        f"{cover.source}: a truth table of {cubes:,} rows, which is met exactly",
        *cover.remarks,
        f"input bits ({inputs:,}): {listing(cover.encoding.input_names)}",
        f"output bits ({outputs:,}): {listing(labels)}",
        "X, - and inputs that no row lists are don't-cares; --sample learns from the rows instead",
    ]
    return "\n  ".join(lines)


def implement(cover: Cover, options: Options, stop: Stop) -> Outcome:
    """`auto` keeps the smaller of the minimised cubes and what a learner makes of the rows."""
    cover.refuse_contradiction()
    learned = _learned(cover, options, stop)
    forms = [] if learned is None else [learned]
    if learned is None and options.learner != "auto":
        cause = (
            "vote does not promise to fit every row"
            if options.learner == "vote"
            else "its rows cannot be listed for a learner"
        )
        log.warning("%s: %s, so its cubes are used", cover.source, cause)
    if learned is None or options.learner == "auto":
        design = design_of(from_cubes(cover), schema_of(cover), options, "cubes")
        start = Emitted(design, options.goal)
        forms.append(Frozen(*minimize(start, lambda _: from_espresso(cover), options.jobs)))
    best = min(forms, key=lambda form: (not form.emitted.fits, form.emitted.size))
    if not best.emitted.fits:
        raise InputError(
            f"{cover.source}: a specification must be met exactly, and {flags_of(options.goal)} "
            f"is too small for that; the smallest circuit found has {describe(best)}; "
            "--sample gives the most accurate one that fits"
        )
    if not meets_specification(best.emitted.design.netlist, cover):
        raise MismatchError(f"the circuit does not meet {cover.source}; please report this")
    return Outcome(best, {"train_accuracy": 1.0, "specification_proved": True})


def _learned(cover: Cover, options: Options, stop: Stop) -> Frozen | None:
    if cover.inputs.shape[1] > _MOST_INPUTS_TO_LEARN or options.learner == "vote":
        return None
    table = labelled(cover.truth_table())
    if not len(table):
        return None
    columnless = replace(options, label=None, ignore=(), types={})
    prepared = replace(prepare(table, None, columnless, exact=True), schema=schema_of(cover))
    learners = ("fulfringe", "graft") if options.learner == "auto" else (options.learner,)
    # No cut to a budget: the circuit fits every row or it is of no use.
    problem = replace(prepared.problem(options, stop), goal=Goal())
    entries = (run_race(problem, learner).entries[learner] for learner in learners)
    smallest = min(entries, key=lambda entry: entry.size)
    return Freezer(smallest.learner, prepared, options)(smallest.candidate)
