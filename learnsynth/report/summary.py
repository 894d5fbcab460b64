"""How a circuit was learned and how large it is, as rows of a title and its text."""

import shlex
from typing import Any

from learnsynth.report.accuracy import accuracy_rows, rejected_rows, working_point_rows
from learnsynth.report.text import Rows
from learnsynth.targets.goal import UNIT_NAMES
from learnsynth.training.options import Options, flag_of


def summary_rows(report: dict[str, Any]) -> Rows:
    return [*learning_rows(report), *size_rows(report), *synthesis_rows(report)]


def learning_rows(report: dict[str, Any]) -> Rows:
    return [
        ("learner", report["learner"]),
        *(("note", note) for note in notes(report)),
        *accuracy_rows(report),
        *working_point_rows(report),
        *rejected_rows(report),
    ]


def notes(report: dict[str, Any]) -> list[str]:
    cause = report.get("stopped_by")
    stopped = [f"Learning was stopped by {cause}; this is the best circuit so far."]
    return [*stopped * bool(cause), *report.get("notes", [])]


def size_rows(report: dict[str, Any]) -> Rows:
    budget, unit = report.get("budget", {}), UNIT_NAMES[report["minimising"]["unit"]]
    rows = [("hidden units", f"{report['hidden_units']:,}")] if "hidden_units" in report else []
    if budget.get("limit") is not None:
        rows.append(("budget", f"{budget['size']:,} of {budget['limit']:,} {unit}"))
    if budget.get("max_depth") is not None:
        rows.append(("depth", f"{budget['depth']} of {budget['max_depth']} levels"))
    if steps := report["minimising"]["steps"]:
        saved = ", ".join(f"{step['step']} saved {step['saved']:,}" for step in steps)
        rows.append(("minimising", f"from {steps[0]['before']:,} {unit}, {saved}"))
    return [*rows, ("ANDs", f"{report['ands']:,}")]


def synthesis_rows(report: dict[str, Any]) -> Rows:
    return [(target, synthesis_text(each)) for target, each in report["synthesis"].items()]


def synthesis_text(figures: dict[str, Any]) -> str:
    if "luts" in figures:
        size = f"{figures['luts']:,} LUTs, {figures['carry_cells']:,} carry cells"
    elif "area" in figures:
        size = (
            f"{figures['gates']:,} cells of the {figures['library']} library, "
            f"area {figures['area']:,.10g}, delay {figures['delay_ns']:.2f} ns"
        )
    else:
        size = f"{figures['gates']:,} gates"
    return f"{size}, depth {figures['depth']}"


def origin_rows(report: dict[str, Any], made_by: dict[str, Any]) -> Rows:
    given = [word for each in made_by.get("options", {}).items() for word in _arguments(*each)]
    parts = {"fit": "fitted", "validation": "for validation", "estimate": "for the estimate"}
    counts = [f"{size:,} {parts[part]}" for part, size in report.get("distinct_rows", {}).items()]
    return [
        *[("distinct rows", ", ".join(counts))] * bool(counts),
        ("options", shlex.join(given) or "the defaults"),
        ("made by", f"learnsynth {made_by.get('learnsynth', '')}"),
    ]


def _arguments(option: str, value: Any) -> list[str]:
    """As they would be typed; none for a default."""
    flag = flag_of("type" if option == "types" else option)
    if value == getattr(Options, option, None):
        return []
    if isinstance(value, bool):
        return [flag if value else flag_of(f"no_{option}")]
    if option == "ports":
        return [flag, "FILE"]
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return [word for each in values for word in (flag, str(each))]
