"""The content of `report.json`, as training leaves it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from learnsynth.hardware.model_json import describe_field
from learnsynth.logic.builder import to_gates
from learnsynth.logic.netlist import Netlist, Stage
from learnsynth.report.influence import influence
from learnsynth.training.options import Options
from learnsynth.training.sample import Outcome


def learning_figures(outcome: Outcome) -> dict[str, Any]:
    """Those that need no outside tool."""
    design = outcome.frozen.emitted.design
    return {
        "name": design.name,
        "learner": design.made_by["learner"],
        "classes": list(design.schema.classes),
        "output_names": list(design.schema.output_names),
        "estimated_accuracy": None,
        "validation_accuracy": None,
        "positive": None if design.positive is None else design.schema.classes[design.positive],
        **outcome.figures,
    }


def training_report(
    outcome: Outcome, options: Options, test: dict[str, Any] | None
) -> dict[str, Any]:
    frozen = outcome.frozen
    emitted, design = frozen.emitted, frozen.emitted.design
    goal = emitted.goal
    generic = emitted.synthesis("generic").figures
    syntheses = sorted(emitted.syntheses.items())
    return {
        **learning_figures(outcome),
        "test_accuracy": None if test is None else test["accuracy"],
        **frozen.counts,
        "budget": {
            "unit": goal.unit,
            "target": goal.counted_on,
            "limit": goal.limit,
            "max_depth": goal.max_depth,
            "min_accuracy": options.min_accuracy,
            "size": emitted.size,
            "depth": emitted.depth,
        },
        **({"luts": emitted.size} if goal.unit == "luts" else {}),
        "gates": generic["gates"],
        "ands": emitted.ands,
        "depth": generic["depth"],
        "nodes": _by_stage(design.netlist),
        "stage_gates": _by_stage(to_gates(design.netlist)),
        "influence": influence(design, frozen.values),
        "minimising": {"unit": goal.unit, "steps": frozen.minimising},
        "synthesis": {target: result.figures for target, result in syntheses},
        "verification": {
            "rows_checked_in_training": 0 if frozen.values is None else len(frozen.values)
        },
        "test": test,
        "ports": [{"name": "x", "width": design.netlist.inputs}, *map(asdict, design.ports)],
        "fields": [describe_field(field) for field in design.schema.encoding.layout],
    }


def _by_stage(netlist: Netlist) -> dict[str, int]:
    counts = np.bincount(netlist.stages, minlength=len(Stage)).tolist()
    return {stage.name.lower(): counts[stage] for stage in Stage}
