"""From a learner's candidate to a checked, minimised design."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from learnsynth._utils.errors import MismatchError
from learnsynth.data.schema import Schema
from learnsynth.hardware.design import REJECT, SCORE, Design, Port
from learnsynth.hardware.minimize.dont_cares import simplify_cones
from learnsynth.hardware.minimize.restructure import merge_equal_nodes
from learnsynth.hardware.output_ports import port_scores
from learnsynth.hardware.tools.abc import are_equivalent
from learnsynth.hardware.verify.checks import check_answers
from learnsynth.learners.bitwise import Bitwise
from learnsynth.learners.problem import Candidate, as_doubting, as_scoring, netlist_of
from learnsynth.logic.netlist import Netlist
from learnsynth.training.minimizing import minimize, promising_steps, worthwhile_steps
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.rejecting import Rejection
from learnsynth.training.sizing import Draft, Emitted


@dataclass(frozen=True)
class Frozen:
    emitted: Emitted
    minimising: list[dict[str, Any]]
    values: np.ndarray | None = None  # The rows that it was checked on.
    counts: dict[str, int] = field(default_factory=dict)  # The learner's own, for the report.


class DraftOptions(Options):
    """With these, freezing starts no outside tool, and `finished` does the rest. No budget."""


def finished(draft: Frozen, options: Options) -> Frozen:
    """Minimised with no don't-cares, so that every answer stays the draft's."""
    start = Emitted(draft.emitted.design, options.goal)
    encoding = start.design.schema.encoding
    none = np.empty((0, len(encoding.fields)), encoding.dtype)
    espresso = partial(simplify_cones, encoding=encoding, train=none, held_out=none)
    emitted, records = minimize(start, espresso, options.jobs, promising_steps(start))
    if emitted is not start and not are_equivalent(start.aiger, emitted.aiger):
        raise MismatchError("minimising changed the circuit's function; please report this")
    return replace(draft, emitted=emitted, minimising=records)


def design_of(netlist: Netlist, schema: Schema, options: Options, learner: str) -> Design:
    # How long and on how many cores it ran must not change the bytes of the model.
    settings = {k: v for k, v in asdict(options).items() if k not in ("jobs", "time_limit", "name")}
    made_by = {"learnsynth": version("learnsynth"), "learner": learner, "options": settings}
    ports = (Port("y", schema.answer_width),)
    return Design(options.name, schema, ports, tuple(range(len(schema.classes))), netlist, made_by)


class Freezer:
    """Freezes one learner's candidates. Later ones get only the steps that paid on the first."""

    def __init__(
        self, learner: str, prepared: Prepared, options: Options, rejection: Rejection | None = None
    ) -> None:
        self._learner, self._prepared, self._options = learner, prepared, options
        self._rejection = rejection
        self._steps: Sequence[str] | None = None

    def __call__(self, candidate: Candidate) -> Frozen:
        """Before and after minimising, the netlist must give the learner's answers on every row."""
        options, split = self._options, self._prepared.split
        values, train, held_out = split.values, split.train.values, split.held_out_values
        answers = candidate.predict(values)
        ports: dict[str, np.ndarray] = {}
        if self._rejection is not None:
            doubting = as_doubting(candidate)
            limit = self._rejection.limit(doubting)
            candidate, ports[REJECT] = doubting.rejecting(limit), doubting.doubts(values) > limit
        design = self._prepared.at_ports(self._design(candidate))
        if options.score:
            ports[SCORE] = port_scores(design, as_scoring(candidate).margins(values))
        check_answers(design, values, answers, ports, "netlist")

        design = replace(design, netlist=merge_equal_nodes(design.netlist))
        counts = candidate.counts if isinstance(candidate, Bitwise) else {}
        if isinstance(options, DraftOptions):
            return Frozen(Draft(design, options.goal), [], values, counts)
        if options.first_given(*Options.FOR_MARGINS, "reject_rate"):
            # The ports must agree with `y`, and a promised rate hold, on rows that no one has seen.
            held_out = held_out[:0]
        encoding = design.schema.encoding
        espresso = partial(simplify_cones, encoding=encoding, train=train, held_out=held_out)
        start = Emitted(design, options.goal)
        steps = promising_steps(start) if self._steps is None else self._steps
        emitted, records = minimize(start, espresso, options.jobs, steps)
        if self._steps is None and emitted.size:
            self._steps = worthwhile_steps(records)
        check_answers(emitted.design, values, answers, ports, "minimised netlist")
        return Frozen(emitted, records, values, counts)

    def _design(self, candidate: Candidate) -> Design:
        schema, positive = self._prepared.schema, self._prepared.positive
        netlist = netlist_of(candidate.build, schema.encoding)
        design = design_of(netlist, schema, self._options, self._learner)
        if self._rejection is not None:
            design = replace(design, ports=(*design.ports, Port(REJECT, 1)))
        if not self._options.score:
            return replace(design, positive=positive)
        if positive is None and len(schema.classes) == 2:
            positive = 1
        port = Port(SCORE, *as_scoring(candidate).score_port)
        return replace(design, ports=(*design.ports, port), positive=positive)
