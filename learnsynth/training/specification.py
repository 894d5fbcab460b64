"""The road for a specification: no split or pruning, and a proof against its cubes."""

from dataclasses import replace
from itertools import chain

import numpy as np

from learnsynth._utils.errors import InputError, MismatchError
from learnsynth._utils.progress import log, task
from learnsynth.data.cover import Cover, labelled
from learnsynth.data.dataset import Dataset
from learnsynth.data.encoding import Encoding
from learnsynth.hardware.hdl.templates import render
from learnsynth.hardware.minimize.restructure import restructure
from learnsynth.hardware.minimize.specifications import (
    from_cubes,
    from_table,
    greedy_order,
    reordered,
)
from learnsynth.hardware.synthesis import synthesize
from learnsynth.hardware.targets import TARGETS, UNIT_NAMES, Goal
from learnsynth.hardware.verify.proofs import meets_specification
from learnsynth.learners.registry import LEARNERS
from learnsynth.logic.netlist import Netlist
from learnsynth.training.circuits import Circuit, build_circuit, design_of
from learnsynth.training.measurement import measure, minimize
from learnsynth.training.preparation import Function, Specification, sample_of
from learnsynth.training.race import run_learner

_MAX_INPUTS_TO_LEARN, _MAX_BITS_TO_LEARN = 16, 1 << 26
# Espresso takes no more cubes than this, and unminimised they lose to a decision diagram.
_MAX_CUBES_BESIDE_TABLE = 2000
# Yosys takes minutes over a longer `case` statement.
MAX_BITS_IN_CASE = 1 << 16
# A circuit with this many times fewer gates than the best diagram needs no comparison.
_SURE_MARGIN = 4
_GATE_SCRIPTS = ("gates.abc", "table_deep.abc")
_LUT_SCRIPTS = ("table_luts.abc", "table_cascade.abc")


def implement(specification: Specification) -> Circuit:
    """The smallest of several forms, which is no larger than a plain `case` statement's.

    The circuit of a learner that is named is kept as it is, unless that statement is smaller.
    """
    cover, options = specification.cover, specification.options
    cover.refuse_contradiction()
    table = cover.truth_table() if _can_be_listed(cover) else None
    learned = None if table is None else _learned(specification, table)
    forms = [] if learned is None else [learned]
    if learned is None and options.learner != "auto":
        cause = (
            "its rows cannot be listed for a learner"
            if LEARNERS[options.learner].fits_every_row
            else f"{options.learner} does not promise to fit every row"
        )
        log.warning("%s: %s, so its cubes are used", cover.source, cause)
    is_free = learned is None or options.learner == "auto"
    if is_free and (table is None or len(cover.inputs) <= _MAX_CUBES_BESIDE_TABLE):
        design = design_of(from_cubes(cover), specification.schema, options, "cubes")
        forms.append(
            Circuit(design).minimized(*minimize(design, options.goal, cover, options.jobs))
        )
    if table is not None:
        assert isinstance(table.labels, np.ndarray)
        with task("Comparing with a case statement"):
            forms.append(within_case(forms, is_free, table.labels, specification))
    best = _without_slack(min(forms, key=_cost))
    if not best.measured.fits:
        raise InputError(
            f"{cover.source}: a specification must be met exactly, and {options.goal.flags} "
            f"is too small for that; the smallest circuit found has {best.measured}; "
            "--sample gives the most accurate one that fits"
        )
    if not meets_specification(best.design.netlist, cover):
        raise MismatchError(f"the circuit does not meet {cover.source}; please report this")
    return best


def _cost(form: Circuit) -> tuple[bool, int, int]:
    return not form.measured.fits, form.measured.size, form.measured.ands


def _can_be_listed(cover: Cover) -> bool:
    inputs, outputs = len(cover.input_names), len(cover.output_names)
    return inputs <= _MAX_INPUTS_TO_LEARN and outputs << inputs <= _MAX_BITS_TO_LEARN


def _without_slack(form: Circuit) -> Circuit:
    """Yosys's count hides logic that it removes, which the other files would still hold."""
    measured = form.measured
    if measured.goal.unit == "luts" or measured.ands <= measured.size:
        return form
    tidied = replace(form.design, netlist=restructure(form.design.netlist, "gates.abc"))
    return min(form, form.minimized(measure(tidied, measured.goal), form.minimising), key=_cost)


def within_case(
    forms: list[Circuit], is_free: bool, table: np.ndarray, specification: Specification | Function
) -> Circuit:
    """The best of `forms` and of decision diagrams, restructured until the `case` is no smaller.

    Unless `is_free`, no diagram is tried where the statement is no smaller than `forms`.
    """
    schema, options = specification.schema, specification.options
    goal, orders = options.goal, _plain_orders(schema.encoding)
    best = min(forms, key=_cost, default=None)
    diagrams = [from_table(table, order) for order in (greedy_order(table), *orders)]
    diagrams.sort(key=len)
    # Yosys makes such a diagram of the statement, and takes a small share off it.
    if best and _SURE_MARGIN * best.measured.size * (goal.arity - 1) <= len(diagrams[0]):
        return best

    def better(form: Circuit | None, netlist: Netlist) -> Circuit:
        design = design_of(netlist, schema, options, "cubes")
        trial = Circuit(design, measure(design, goal))
        return trial if form is None else min(form, trial, key=_cost)

    has_case = goal.unit != "ands" and table.size <= MAX_BITS_IN_CASE
    if is_free or best is None or not has_case:
        best = better(best, restructure(diagrams[0], "gates.abc"))
    if not has_case:
        return best
    plain = min(_case_size(reordered(table, order), goal) for order in orders)
    scripts = _GATE_SCRIPTS + _LUT_SCRIPTS * (goal.unit == "luts")
    rotations = (np.roll(orders[0], shift).tolist() for shift in range(1, len(orders[0])))
    for start in chain(diagrams, (from_table(table, order) for order in rotations)):
        for script in scripts:
            if best.measured.size <= plain or specification.stop:
                return best
            best = better(best, restructure(start, script, goal.arity))
        # Yosys maps each form anew, so a second pass over the best one may come out smaller.
        best = better(best, restructure(best.design.netlist, "gates.abc"))
    if best.measured.size > plain:
        message = "%s: Yosys makes %d %s of a plain case statement, and no form as small was found"
        log.warning(message, specification.source, plain, UNIT_NAMES[goal.unit])
    return best


def _plain_orders(encoding: Encoding) -> list[list[int]]:
    """The inputs of a `case`, lowest first: as in port x, and with the last column lowest."""
    words = [range(f.position, f.position + f.width) for f in encoding.layout]
    orders = [[bit for word in each for bit in word] for each in (words, reversed(words))]
    return orders if len(words) > 1 else orders[:1]


def _case_size(table: np.ndarray, goal: Goal) -> int:
    """What Yosys makes of a `case` statement that lists this truth table."""
    words = [row.tobytes().decode() for row in np.frombuffer(b"01x", np.uint8)[table[:, ::-1]]]
    inputs, outputs = len(table).bit_length() - 1, table.shape[1]
    verilog = render("case.v", inputs=inputs, outputs=outputs, words=words)
    return synthesize(verilog.encode(), "plain", TARGETS[goal.counted_on]).figures[goal.unit]


def _learned(specification: Specification, table: Dataset) -> Circuit | None:
    table, learner = labelled(table), specification.options.learner
    names = ("fulfringe", "graft") if learner == "auto" else (learner,)
    if not len(table) or not LEARNERS[names[0]].fits_every_row:
        return None
    sample = sample_of(specification, table)
    entries = (run_learner(sample.problem, name) for name in names)
    smallest = min(entries, key=lambda entry: entry.size)
    return build_circuit(smallest.candidate, smallest.learner, sample)
