"""What `train` and `evaluate` print."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from learnsynth.hardware.file_names import COMPARISON, PAGE
from learnsynth.hardware.targets import UNIT_NAMES
from learnsynth.report.summary import (
    context_rows,
    image_rows,
    positive_rows,
    rejection_text,
    selection_title,
    summary_rows,
)
from learnsynth.report.text import labelled, percent, table

_MOST_CLASSES_SHOWN, _MOST_POINTS_SHOWN = 40, 12


def training_lines(report: dict[str, Any], run: str) -> list[str]:
    rows = [("run", run), ("report", str(Path(run, PAGE))), *summary_rows(report)]
    tables = [
        *_curve_lines(report),
        *_rejection_lines(report.get("rejection")),
    ]
    return [*labelled(rows), *tables, *_filter_lines(report.get("filter"), run)]


def _curve_lines(report: dict[str, Any]) -> list[str]:
    """What more or less logic would give."""
    curve, unit = report.get("curve", []), UNIT_NAMES[report["budget"]["unit"]]
    if len(curve) < 2:
        return []

    def cells(each: dict[str, Any]) -> Sequence[str]:
        return each["learner"], f"{each['estimated_size']:,}", percent(each["validation_accuracy"])

    return _choices(("learner", f"estimated {unit}", selection_title(report)), curve, cells)


def _rejection_lines(rejection: dict[str, Any] | None) -> list[str]:
    """Error against the share rejected."""
    if rejection is None:
        return []
    kind = "held-out" if rejection["held_out"] else "training"
    head = (f"rejected of {rejection['rows']:,} {kind} rows", "error on the others")
    return _choices(
        head, rejection["curve"], lambda each: (percent(each["rejected"]), percent(each["error"]))
    )


def _choices(
    head: Sequence[str],
    points: list[dict[str, Any]],
    cells: Callable[[dict[str, Any]], Sequence[str]],
) -> list[str]:
    """A table of some points of a curve, with the chosen one marked."""
    spread = _spread(len(points))
    rows = [
        (*cells(each), "chosen" * each["chosen"])
        for place, each in enumerate(points)
        if place in spread or each["chosen"]
    ]
    return ["", *map(str.rstrip, table([(*head, ""), *rows])), ""]


def _filter_lines(figures: dict[str, Any] | None, run: str) -> list[str]:
    if figures is None:
        return []
    rows = [
        ("3 x 3 median", f"{figures['median_gates']:,} gates"),
        ("side by side", str(Path(run, COMPARISON))),
    ]
    return [*labelled(rows), "", "Exact pixels and PSNR", *table(image_rows(figures))]


def evaluation_lines(figures: dict[str, Any]) -> list[str]:
    rows = [("accuracy", f"{percent(figures['accuracy'])} on {figures['rows']:,} rows")]
    rows += context_rows(figures)
    if "outputs" in figures:
        outputs = [(each["name"], percent(each["accuracy"])) for each in figures["outputs"]]
        return [*labelled(rows), "", *table([("output", "accuracy"), *outputs])]
    rows.append(("balanced accuracy", percent(figures["balanced_accuracy"])))
    if "rejection" in figures:
        rows.append(("rows rejected", rejection_text(figures["rejection"])))
    rows += positive_rows(figures)
    classes = [
        (each["label"], each["rows"], percent(each["precision"]), percent(each["recall"]))
        for each in figures["classes"]
    ]
    lines = [
        *labelled(rows),
        "",
        *table([("class", "rows", "precision", "recall"), *classes]),
        "",
        *_roc_lines(figures.get("roc")),
    ]
    if len(classes) > _MOST_CLASSES_SHOWN:
        return [*lines, "The confusion matrix is too wide to print; --json has it."]
    labels = [each[0] for each in classes]
    matrix = [(label, *row) for label, row in zip(labels, figures["confusion"], strict=True)]
    title = "Confusion matrix: a row for each true class, a column for each answer"
    return [*lines, title, *table([("", *labels), *matrix])]


def _roc_lines(roc: dict[str, Any] | None) -> list[str]:
    if not roc or roc["of"] != "score":
        return []
    rates = (map(percent, roc[f"{kind}_positive_rates"]) for kind in ("false", "true"))
    points = list(zip(roc["thresholds"], *rates, strict=True))
    shown = [points[place] for place in _spread(len(points))]
    return [*table([("score at least", "false positives", "true positives"), *shown]), ""]


def _spread(count: int) -> list[int]:
    """The places of as many points as a table shows, with the first and the last."""
    last = _MOST_POINTS_SHOWN - 1
    return sorted({place * (count - 1) // last for place in range(last + 1)})
