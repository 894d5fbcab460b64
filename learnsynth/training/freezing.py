"""From a learner's candidate to a checked, minimised design."""

from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from learnsynth.data.schema import Schema
from learnsynth.data.split import Split
from learnsynth.design.design import Design, Port
from learnsynth.learners.problem import Candidate
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Netlist
from learnsynth.minimize.cones import simplify_cones
from learnsynth.targets.goal import Goal
from learnsynth.training.minimizing import minimize
from learnsynth.training.options import Options
from learnsynth.training.sizing import Emitted
from learnsynth.verify.answers import check_answers


@dataclass(frozen=True)
class Frozen:
    emitted: Emitted
    minimising: list[dict[str, Any]]
    values: np.ndarray | None = None  # The rows that it was checked on.


def design_of(netlist: Netlist, schema: Schema, options: Options, learner: str) -> Design:
    # How long and on how many cores it ran must not change the bytes of the model.
    settings = {k: v for k, v in asdict(options).items() if k not in ("jobs", "time_limit", "name")}
    made_by = {"learnsynth": version("learnsynth"), "learner": learner, "options": settings}
    ports = (Port("y", schema.answer_width),)
    return Design(options.name, schema, ports, tuple(range(len(schema.classes))), netlist, made_by)


def netlist_of(candidate: Candidate, schema: Schema) -> Netlist:
    builder = Builder(schema.encoding.width)
    fields = [
        [builder.input(field.position + place) for place in range(field.width)]
        for field in schema.encoding.fields
    ]
    return builder.finish(candidate.build(builder, fields))


def freeze(
    candidate: Candidate, learner: str, schema: Schema, split: Split, options: Options
) -> Frozen:
    """Before and after minimising, the netlist must give the learner's answers on every row."""
    train, held_out = split.train.values, split.held_out_values
    values = np.concatenate([train, held_out])
    answers = candidate.predict(values)
    design = design_of(netlist_of(candidate, schema), schema, options, learner)
    check_answers(design, values, answers, "netlist")
    espresso = partial(simplify_cones, encoding=schema.encoding, train=train, held_out=held_out)
    emitted, steps = minimize(Emitted(design, Goal()), espresso, options.jobs)
    check_answers(emitted.design, values, answers, "minimised netlist")
    return Frozen(emitted, steps, values)
