"""The content of `report.json`, as training leaves it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from learnsynth.hardware.model_json import describe_field
from learnsynth.logic.builder import to_gates
from learnsynth.logic.netlist import Netlist, Stage
from learnsynth.report.influence import influence
from learnsynth.report.metrics import score
from learnsynth.training.pipeline import Result


def learning_figures(result: Result) -> dict[str, Any]:
    """Those that need no outside tool."""
    design = result.circuit.design
    return {
        "name": design.name,
        "learner": design.made_by["learner"],
        "classes": list(design.schema.classes),
        "output_names": list(design.schema.task.output_names),
        "estimated_accuracy": None,
        "validation_accuracy": None,
        "positive": None if design.positive is None else design.schema.classes[design.positive],
        **result.figures,
    }


def training_report(result: Result) -> dict[str, Any]:
    circuit, options = result.circuit, result.options
    measured, design, goal = circuit.measured, circuit.design, circuit.measured.goal
    test = None if result.test is None else score(design, *result.test)
    generic = measured.syntheses["generic"].figures
    syntheses = sorted(measured.syntheses.items())
    return {
        **learning_figures(result),
        "test_accuracy": None if test is None else test["accuracy"],
        **circuit.counts,
        "budget": {
            "unit": goal.unit,
            "target": goal.counted_on,
            "limit": goal.limit,
            "max_depth": goal.max_depth,
            "min_accuracy": options.min_accuracy,
            "size": measured.size,
            "depth": measured.depth,
        },
        **({"luts": measured.size} if goal.unit == "luts" else {}),
        "gates": generic["gates"],
        "ands": measured.ands,
        "depth": generic["depth"],
        "nodes": _by_stage(design.netlist),
        "stage_gates": _by_stage(to_gates(design.netlist)),
        "influence": influence(design, circuit.values),
        "minimising": {"unit": goal.unit, "steps": circuit.minimising},
        "synthesis": {target: result.figures for target, result in syntheses},
        "verification": {"rows_checked_in_training": circuit.rows_checked},
        "test": test,
        "ports": [{"name": "x", "width": design.netlist.inputs}, *map(asdict, design.ports)],
        "fields": [describe_field(field) for field in design.schema.encoding.layout],
    }


def _by_stage(netlist: Netlist) -> dict[str, int]:
    counts = np.bincount(netlist.stages, minlength=len(Stage)).tolist()
    return {stage.name.lower(): counts[stage] for stage in Stage}
