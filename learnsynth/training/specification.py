"""The road for a PLA specification: no split or pruning, and a proof against its cubes."""

from learnsynth.base.cancel import Stop
from learnsynth.base.errors import MismatchError
from learnsynth.base.progress import log
from learnsynth.data.cover import Cover, labelled
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.schema import Schema
from learnsynth.minimize.two_level import from_cubes, from_espresso
from learnsynth.targets.goal import Goal
from learnsynth.training.freezing import Frozen, design_of, freeze
from learnsynth.training.minimizing import minimize
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare
from learnsynth.training.race import race
from learnsynth.training.sample import Outcome, problem_of
from learnsynth.training.sizing import Emitted
from learnsynth.verify.proofs import meets_specification

_MOST_INPUTS_TO_LEARN = 16


def schema_of(cover: Cover) -> Schema:
    fields = [Field(name, "number", 1, index) for index, name in enumerate(cover.input_names)]
    classes = ("0", "1") if len(cover.output_names) == 1 else ()
    return Schema(Encoding(tuple(fields), (len(fields),)), classes, cover.output_names)


def implement(cover: Cover, options: Options, stop: Stop) -> Outcome:
    """`auto` keeps the smaller of the minimised cubes and what Fulfringe makes of the rows."""
    cover.refuse_contradiction()
    learned = _learned(cover, options, stop)
    forms = [] if learned is None else [learned]
    if learned is None and options.learner != "auto":
        log.warning(
            "%s: its rows cannot be listed for a learner, so its cubes are used", cover.source
        )
    if learned is None or options.learner == "auto":
        design = design_of(from_cubes(cover), schema_of(cover), options, "cubes")
        start = Emitted(design, Goal())
        forms.append(Frozen(*minimize(start, lambda _: from_espresso(cover), options.jobs)))
    best = min(forms, key=lambda form: form.emitted.size)
    if not meets_specification(best.emitted.design.netlist, cover):
        raise MismatchError(f"the circuit does not meet {cover.source}; please report this")
    return Outcome(best, {"train_accuracy": 1.0, "specification_proved": True})


def _learned(cover: Cover, options: Options, stop: Stop) -> Frozen | None:
    if cover.inputs.shape[1] > _MOST_INPUTS_TO_LEARN:
        return None
    table = labelled(cover.truth_table())
    if not len(table):
        return None
    prepared = prepare(table, None, options, exact=True)
    learner = "fulfringe" if options.learner == "auto" else options.learner
    (entry,) = race(problem_of(prepared, options, stop, exact=True), learner)
    return freeze(entry.candidate, learner, prepared.schema, prepared.split, options)
