"""Figures as plain text."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from learnsynth.design.files import COMPARISON, PAGE
from learnsynth.report.hardware import wrapper_check_rows
from learnsynth.targets.goal import UNIT_NAMES
from learnsynth.training.options import Options, flag_of

_MOST_CLASSES_SHOWN, _MOST_POINTS_SHOWN = 40, 12
ACCURACY_TITLES = {
    "test": "test accuracy",
    "estimate": "estimated accuracy",
    "training": "training accuracy",
}

# Each is a title and its text. The terminal, the HTML report and a notebook show the same rows.
Rows = list[tuple[str, str]]


def percent(share: float | None, digits: int = 2) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def training_lines(report: dict[str, Any], run: str) -> list[str]:
    rows = [("run", run), ("report", str(Path(run, PAGE))), *summary_rows(report)]
    tables = [
        *_curve_lines(report.get("curve", []), UNIT_NAMES[report["budget"]["unit"]]),
        *_rejection_lines(report.get("rejection")),
    ]
    return [*labelled(rows), *tables, *_filter_lines(report.get("filter"), run)]


def summary_rows(report: dict[str, Any]) -> Rows:
    return [*learning_rows(report), *size_rows(report), *synthesis_rows(report)]


def learning_rows(report: dict[str, Any]) -> Rows:
    return [
        ("learner", report["learner"]),
        *(("note", note) for note in notes(report)),
        *_accuracy_rows(report),
        *working_point_rows(report),
        *rejected_rows(report),
    ]


def notes(report: dict[str, Any]) -> list[str]:
    cause = report.get("stopped_by")
    stopped = [f"Learning was stopped by {cause}; this is the best circuit so far."]
    return [*stopped * bool(cause), *report.get("notes", [])]


def judged_rows(report: dict[str, Any]) -> dict[str, Any]:
    """The figures of the rows that tell most, with their kind under "of". Empty if none do."""
    if report.get("test"):
        return report["test"] | {"of": "test"}
    if report.get("specification_proved"):
        return {}
    if report.get("own_rows"):
        return report["own_rows"]
    if report["estimated_accuracy"] is not None:
        return {"of": "estimate", "accuracy": report["estimated_accuracy"]}
    return {"of": "training", "accuracy": report["train_accuracy"]}


def interval_text(figures: dict[str, Any]) -> str:
    return " to ".join(percent(end, 1) for end in figures["interval"])


def _accuracy_rows(report: dict[str, Any]) -> Rows:
    weighted, judged = ", weighted" if report.get("weighted") else "", judged_rows(report)
    if report.get("specification_proved"):
        rows = _specification_rows(report)
    else:
        rows = [("training accuracy", percent(report["train_accuracy"]) + weighted)]
    if judged.get("of") == "test":
        rows.append(("test accuracy", f"{percent(judged['accuracy'])} on {judged['rows']:,} rows"))
    elif judged.get("of") == "estimate":
        held_out = f"{report['distinct_rows']['estimate']:,} distinct rows held out of all choices"
        rows.append(
            ("estimated accuracy", f"{percent(judged['accuracy'])} on {held_out}{weighted}")
        )
    rows += _context_rows(judged)
    asked = report.get("budget", {}).get("min_accuracy")
    if asked is not None and report["validation_accuracy"] is not None:
        reached = percent(report["validation_accuracy"]) + weighted
        rows.append(("validation accuracy", f"{reached}; {percent(asked)} asked"))
    return rows


def _context_rows(figures: dict[str, Any]) -> Rows:
    rows = [("95% interval", interval_text(figures))] if "interval" in figures else []
    if "majority_accuracy" in figures:
        rows.append(("majority baseline", percent(figures["majority_accuracy"])))
    return rows


def _specification_rows(report: dict[str, Any]) -> Rows:
    is_proved = report.get("specification_proved", False)
    return [("specification", "met exactly, proved against its cubes")] * is_proved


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
    return [(target, _synthesis_text(each)) for target, each in report["synthesis"].items()]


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


def _filter_lines(figures: dict[str, Any] | None, run: str) -> list[str]:
    if figures is None:
        return []
    rows = [
        ("3 x 3 median", f"{figures['median_gates']:,} gates"),
        ("side by side", str(Path(run, COMPARISON))),
    ]
    return [*labelled(rows), "", "Exact pixels and PSNR", *table(image_rows(figures))]


def image_rows(figures: dict[str, Any]) -> list[Sequence[str]]:
    """A head, and a row for each image that a filter was tried on."""

    def cell(fidelity: dict[str, Any]) -> str:
        psnr = "" if fidelity["psnr"] is None else f", {fidelity['psnr']:.2f} dB"
        return percent(fidelity["exact"]) + psnr

    forms = ("noisy", "median", "filtered")
    head = ("test image" if figures["unseen"] else "training image", *forms)
    images = [(each["name"], *(cell(each[form]) for form in forms)) for each in figures["images"]]
    return [head, *images]


def rejected_rows(report: dict[str, Any]) -> Rows:
    rejection = (report.get("test") or {}).get("rejection")
    return [("test rows rejected", _rejection_text(rejection))] if rejection else []


def _rejection_text(figures: dict[str, Any]) -> str:
    return (
        f"{figures['rejected_rows']:,} ({percent(figures['rejected'])}); "
        f"the error on the others is {percent(figures['error'])}"
    )


def _rejection_lines(rejection: dict[str, Any] | None) -> list[str]:
    """Error against the share rejected."""
    if rejection is None:
        return []
    kind = "held-out" if rejection["held_out"] else "training"
    head = (f"rejected of {rejection['rows']:,} {kind} rows", "error on the others")
    return _choices(
        head, rejection["curve"], lambda each: (percent(each["rejected"]), percent(each["error"]))
    )


def working_point_rows(report: dict[str, Any]) -> Rows:
    point, positive = report.get("working_point"), report.get("positive")
    if not point:
        return []
    counts = (
        f"finds {point['true_positives']:,} of {point['positives']:,} "
        f"{'held-out' if point['held_out'] else 'training'} rows of {positive!r}, "
        f"and passes {point['false_positives']:,} of {point['negatives']:,} others"
    )
    promise = (
        f"at most {point['max_fpr']:g}, with {point['confidence']:.0%} confidence"
        if point["promised"]
        else f"too few negatives to promise {point['max_fpr']:g}"
    )
    return [("working point", counts), ("false-positive rate", promise)]


def _curve_lines(curve: list[dict[str, Any]], unit: str) -> list[str]:
    """What more or less logic would give."""
    if len(curve) < 2:
        return []

    def cells(each: dict[str, Any]) -> Sequence[str]:
        return each["learner"], f"{each['estimated_size']:,}", percent(each["validation_accuracy"])

    return _choices(("learner", f"estimated {unit}", "validation accuracy"), curve, cells)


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


def synthesis_line(target: str, figures: dict[str, Any]) -> str:
    return labelled([(target, _synthesis_text(figures))])[0]


def _synthesis_text(figures: dict[str, Any]) -> str:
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


def has_failed(verification: dict[str, Any]) -> bool:
    benches = [verification["cocotb"], *verification.get("wrappers", {}).values()]
    return False in [*verification["proofs"].values(), *(each.get("passed") for each in benches)]


def verification_rows(report: dict[str, Any]) -> Rows:
    return [*_specification_rows(report), *_check_rows(report["verification"])]


def verification_lines(verification: dict[str, Any]) -> list[str]:
    return labelled(_check_rows(verification))


def _check_rows(verification: dict[str, Any]) -> Rows:
    rows = []
    if checked := verification.get("rows_checked_in_training"):
        rows.append(("netlist", f"gave the learner's answers on all {checked:,} distinct rows"))
    if "proofs" not in verification:
        return rows
    for passed, title in ((True, "proved equal"), (False, "NOT EQUAL")):
        if files := [name for name, result in verification["proofs"].items() if result is passed]:
            rows.append((title, f"{', '.join(files)} against the model"))
    bench = verification["cocotb"]
    if "not_run" in bench:
        rows.append(("cocotb", f"did not run: {bench['not_run']}"))
    else:
        verdict = "passed" if bench["passed"] else f"FAILED, {bench['mismatches']:,} mismatches"
        driven = f"{bench['data_rows']:,} data rows, {bench['random_vectors']:,} random vectors"
        rows.append(("cocotb", f"{verdict} on {driven} and {bench['corners']:,} corners"))
    return rows + wrapper_check_rows(verification)


def evaluation_lines(figures: dict[str, Any]) -> list[str]:
    rows = [("accuracy", f"{percent(figures['accuracy'])} on {figures['rows']:,} rows")]
    rows += _context_rows(figures)
    if "outputs" in figures:
        outputs = [(each["name"], percent(each["accuracy"])) for each in figures["outputs"]]
        return [*labelled(rows), "", *table([("output", "accuracy"), *outputs])]
    rows.append(("balanced accuracy", percent(figures["balanced_accuracy"])))
    if "rejection" in figures:
        rows.append(("rows rejected", _rejection_text(figures["rejection"])))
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


def positive_rows(figures: dict[str, Any], title: str = "working point") -> Rows:
    rows = []
    if "positive" in figures:
        found, false = (percent(figures[f"{kind}_positive_rate"]) for kind in ("true", "false"))
        rates = f"{found} of {figures['positive']!r} found, at a false-positive rate of {false}"
        rows.append((title, rates))
    if roc := figures.get("roc"):
        alone = "" if roc["of"] == "score" else ", of y alone; --score gives the whole curve"
        rows.append(("ROC area", f"{roc['area']:.4f}{alone}"))
    return rows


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


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [_printable(f"{title:<19} {text}") for title, text in rows]


def _printable(text: str) -> str:
    """A label from a file must not be able to send commands to the terminal."""
    return "".join(filter(str.isprintable, text))


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[_printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]
