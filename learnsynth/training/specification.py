"""The road for a specification: no split or pruning, and a proof against its cubes."""

from dataclasses import replace
from itertools import chain

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth._utils.errors import InputError, MismatchError
from learnsynth._utils.progress import log, task
from learnsynth.data.cover import Cover, labelled
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.labels import label_columns
from learnsynth.data.schema import Schema
from learnsynth.hardware.hdl.templates import render
from learnsynth.hardware.minimize.restructure import restructure
from learnsynth.hardware.minimize.specifications import (
    from_cubes,
    from_espresso,
    from_table,
    greedy_order,
    reordered,
)
from learnsynth.hardware.synthesis import synthesize
from learnsynth.hardware.targets import TARGETS, UNIT_NAMES, Goal
from learnsynth.hardware.verify.proofs import meets_specification
from learnsynth.logic.netlist import Netlist
from learnsynth.training.budget import describe, flags_of
from learnsynth.training.freezing import Freezer, Frozen, design_of
from learnsynth.training.minimizing import minimize
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare
from learnsynth.training.race import run_race
from learnsynth.training.sample import Outcome
from learnsynth.training.sizing import Emitted

_MOST_INPUTS_TO_LEARN, _MOST_BITS_TO_LEARN = 16, 1 << 26
# Espresso takes no more cubes than this, and unminimised they lose to a decision diagram.
_MOST_CUBES_BESIDE_TABLE = 2000
# Yosys takes minutes over a longer `case` statement.
_MOST_BITS_IN_CASE = 1 << 16
# A circuit with this many times fewer gates than the best diagram needs no comparison.
_SURE_MARGIN = 4
_GATE_SCRIPTS = ("gates.abc", "table_deep.abc")
_LUT_SCRIPTS = ("table_luts.abc", "table_cascade.abc")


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
    """The smallest of several forms, which is no larger than a plain `case` statement's.

    The circuit of a learner that is named is kept as it is, unless that statement is smaller.
    """
    cover.refuse_contradiction()
    table = cover.truth_table() if _can_be_listed(cover) else None
    learned = None if table is None else _learned(cover, table, options, stop)
    forms = [] if learned is None else [learned]
    if learned is None and options.learner != "auto":
        cause = (
            "vote does not promise to fit every row"
            if options.learner == "vote"
            else "its rows cannot be listed for a learner"
        )
        log.warning("%s: %s, so its cubes are used", cover.source, cause)
    is_free = learned is None or options.learner == "auto"
    if is_free and (table is None or len(cover.inputs) <= _MOST_CUBES_BESIDE_TABLE):
        start = _emitted(from_cubes(cover), cover, options)
        forms.append(Frozen(*minimize(start, lambda _: from_espresso(cover), options.jobs)))
    if table is not None:
        assert isinstance(table.labels, np.ndarray)
        with task("Comparing with a case statement"):
            forms.append(_within_case(forms, is_free, table.labels, cover, options, stop))
    best = _without_slack(min(forms, key=_cost))
    if not best.emitted.fits:
        raise InputError(
            f"{cover.source}: a specification must be met exactly, and {flags_of(options.goal)} "
            f"is too small for that; the smallest circuit found has {describe(best)}; "
            "--sample gives the most accurate one that fits"
        )
    if not meets_specification(best.emitted.design.netlist, cover):
        raise MismatchError(f"the circuit does not meet {cover.source}; please report this")
    return Outcome(best, {"train_accuracy": 1.0, "specification_proved": True})


def _cost(form: Frozen) -> tuple[bool, int, int]:
    return not form.emitted.fits, form.emitted.size, form.emitted.ands


def _emitted(netlist: Netlist, cover: Cover, options: Options) -> Emitted:
    return Emitted(design_of(netlist, schema_of(cover), options, "cubes"), options.goal)


def _can_be_listed(cover: Cover) -> bool:
    inputs, outputs = len(cover.input_names), len(cover.output_names)
    return inputs <= _MOST_INPUTS_TO_LEARN and outputs << inputs <= _MOST_BITS_TO_LEARN


def _without_slack(form: Frozen) -> Frozen:
    """Yosys's count hides logic that it removes, which the other files would still hold."""
    emitted = form.emitted
    if emitted.goal.unit == "luts" or emitted.ands <= emitted.size:
        return form
    netlist = restructure(emitted.design.netlist, "gates.abc")
    tidied = Emitted(replace(emitted.design, netlist=netlist), emitted.goal)
    return min(form, replace(form, emitted=tidied), key=_cost)


def _within_case(
    forms: list[Frozen],
    is_free: bool,
    table: np.ndarray,
    cover: Cover,
    options: Options,
    stop: Stop,
) -> Frozen:
    """The best of `forms` and of decision diagrams, restructured until the `case` is no smaller.

    Unless `is_free`, no diagram is tried where the statement is no smaller than `forms`.
    """
    goal, orders = options.goal, _plain_orders(cover)
    best = min(forms, key=_cost, default=None)
    diagrams = [from_table(table, order) for order in (greedy_order(table), *orders)]
    diagrams.sort(key=len)
    # Yosys makes such a diagram of the statement, and takes a small share off it.
    if best and _SURE_MARGIN * best.emitted.size * (goal.arity - 1) <= len(diagrams[0]):
        return best

    def better(form: Frozen | None, netlist: Netlist) -> Frozen:
        trial = Frozen(_emitted(netlist, cover, options), [])
        return trial if form is None else min(form, trial, key=_cost)

    has_case = goal.unit != "ands" and table.size <= _MOST_BITS_IN_CASE
    if is_free or best is None or not has_case:
        best = better(best, restructure(diagrams[0], "gates.abc"))
    if not has_case:
        return best
    plain = min(_case_size(reordered(table, order), goal) for order in orders)
    scripts = _GATE_SCRIPTS + _LUT_SCRIPTS * (goal.unit == "luts")
    rotations = (np.roll(orders[0], shift).tolist() for shift in range(1, len(orders[0])))
    for start in chain(diagrams, (from_table(table, order) for order in rotations)):
        for script in scripts:
            if best.emitted.size <= plain or stop:
                return best
            best = better(best, restructure(start, script, goal.arity))
        # Yosys maps each form anew, so a second pass over the best one may come out smaller.
        best = better(best, restructure(best.emitted.design.netlist, "gates.abc"))
    if best.emitted.size > plain:
        message = "%s: Yosys makes %d %s of a plain case statement, and no form as small was found"
        log.warning(message, cover.source, plain, UNIT_NAMES[goal.unit])
    return best


def _plain_orders(cover: Cover) -> list[list[int]]:
    """The inputs of a `case`, lowest first: as in port x, and with the last column lowest."""
    words = [range(f.position, f.position + f.width) for f in schema_of(cover).encoding.layout]
    orders = [[bit for word in each for bit in word] for each in (words, reversed(words))]
    return orders if len(words) > 1 else orders[:1]


def _case_size(table: np.ndarray, goal: Goal) -> int:
    """What Yosys makes of a `case` statement that lists this truth table."""
    words = [row.tobytes().decode() for row in np.frombuffer(b"01x", np.uint8)[table[:, ::-1]]]
    inputs, outputs = len(table).bit_length() - 1, table.shape[1]
    verilog = render("case.v", inputs=inputs, outputs=outputs, words=words)
    return synthesize(verilog.encode(), "plain", TARGETS[goal.counted_on]).figures[goal.unit]


def _learned(cover: Cover, table: Dataset, options: Options, stop: Stop) -> Frozen | None:
    table = labelled(table)
    if not len(table) or options.learner == "vote":
        return None
    columnless = replace(options, label=None, ignore=(), types={})
    prepared = replace(prepare(table, None, columnless, exact=True), schema=schema_of(cover))
    learners = ("fulfringe", "graft") if options.learner == "auto" else (options.learner,)
    # No cut to a budget: the circuit fits every row or it is of no use.
    problem = replace(prepared.problem(options, stop), goal=Goal())
    entries = (run_race(problem, learner).entries[learner] for learner in learners)
    smallest = min(entries, key=lambda entry: entry.size)
    return Freezer(smallest.learner, prepared, options)(smallest.candidate)
