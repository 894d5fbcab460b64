"""What a sweep found: `sweep.json`, its table and its plot."""

from collections.abc import Sequence
from pathlib import Path

from learnsynth.hardware.file_names import PAGE, SWEEP_PAGE, SWEEP_PLOT
from learnsynth.hardware.targets import UNIT_NAMES
from learnsynth.learners.pareto import front
from learnsynth.report.charts import Point, size_chart
from learnsynth.report.figures import Figures, Report
from learnsynth.report.markup import render
from learnsynth.report.text import labelled, percent, table

_ACCURACIES = {
    "train_accuracy": "training",
    "validation_accuracy": "validation",
    "estimated_accuracy": "estimated",
    "test_accuracy": "test",
}


def entry_of(report: Report) -> Figures:
    """A run's figures in `sweep.json`."""
    budget = report.budget
    assert budget is not None
    return {
        "won_by": report.learner,
        "limit": budget["limit"],
        "unit": budget["unit"],
        "size": budget["size"],
        "depth": budget["depth"],
        **{key: getattr(report, key) for key in _ACCURACIES},
    }


def entry_text(entry: Figures) -> str:
    if "size" not in entry:
        return entry["refusal"] or entry["failure"]
    key = _ranked_by([entry])
    size = f"{entry['size']:,} {UNIT_NAMES[entry['unit']]}"
    return f"{size}, {percent(entry[key])} on {_ACCURACIES[key]} rows"


def sweep_summary(entries: Sequence[Figures], planned: int, unit: str) -> Figures:
    """The `best` runs are the Pareto front of size and accuracy. Test rows have no say in it."""
    built = [each for each in entries if "size" in each]
    key = _ranked_by(built)
    best = [each["name"] for each in front(built, lambda each: (each["size"], -each[key]))]
    runs = [each | {"best": each["name"] in best} for each in entries]
    return {"unit": unit, "ranked_by": key, "planned": planned, "best": best, "runs": runs}


def _ranked_by(entries: Sequence[Figures]) -> str:
    is_held_out = all(each["validation_accuracy"] is not None for each in entries)
    return "validation_accuracy" if is_held_out else "train_accuracy"


def _columns(summary: Figures) -> tuple[list[Figures], dict[str, str]]:
    """The runs that were built, smallest first, and the title of each accuracy that is shown."""
    built = sorted(
        (each for each in summary["runs"] if "size" in each), key=lambda run: run["size"]
    )
    others = ("test_accuracy", "estimated_accuracy")
    unseen = [key for key in others if any(each[key] is not None for each in built)]
    return built, {key: _ACCURACIES[key] for key in (summary["ranked_by"], *unseen[:1])}


def sweep_lines(summary: Figures, folder: Path) -> list[str]:
    built, shown = _columns(summary)
    head = ("run", UNIT_NAMES[summary["unit"]], *shown.values(), "Pareto front")
    rows = [
        (
            each["name"],
            f"{each['size']:,}",
            *(percent(each[key]) for key in shown),
            "best" * each["best"],
        )
        for each in built
    ]
    unbuilt = [(each["name"], entry_text(each)) for each in summary["runs"] if "size" not in each]
    places = [("report", str(folder / SWEEP_PAGE)), ("plot", str(folder / SWEEP_PLOT))]
    return [*map(str.rstrip, table([head, *rows])), "", *labelled([*unbuilt, *places])]


def sweep_pictures(summary: Figures) -> dict[str, bytes]:
    """The page, and its plot alone."""
    (built, shown), key, unit = _columns(summary), summary["ranked_by"], UNIT_NAMES[summary["unit"]]
    values = {"summary": summary, "built": built, "shown": shown, "unit": unit, "page": PAGE}
    if not built:
        return {SWEEP_PAGE: render("sweep.html", **values)}
    points = [
        Point(
            each["size"],
            each[kind],
            each["learner"],
            f"{each['name']}: {each['size']:,} {unit}, {title} accuracy {percent(each[kind])}",
            marked=each["best"] and kind == key,
            hollow=kind != key,
        )
        for kind, title in reversed(shown.items())
        for each in built
        if each[kind] is not None
    ]
    legend = [Point(0, 0, title=title, hollow=kind != key) for kind, title in shown.items()]
    chart = size_chart(
        points,
        [point for point in points if point.marked],
        (unit, "accuracy"),
        [*legend, Point(0, 0, title="Pareto front", marked=True)],
    )
    return {
        SWEEP_PAGE: render("sweep.html", chart=chart, **values),
        SWEEP_PLOT: render("chart.svg", chart=chart),
    }
