"""Figures as plain text."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from learnsynth.data.dataset import listing
from learnsynth.data.schema import Schema
from learnsynth.design.files import COMPARISON
from learnsynth.targets.goal import UNIT_NAMES

_MOST_COLUMNS_SHOWN, _MOST_CLASSES_SHOWN = 8, 40
_MOST_POINTS_SHOWN = 12


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def understanding(source: str, rows: int, schema: Schema, left_out: dict[str, str]) -> str:
    """How the training file was read."""
    encoding = schema.encoding
    label = "" if encoding.label is None else f", label {encoding.label!r}"
    answers = (
        f"{len(schema.classes)} classes: {listing(schema.classes)}"
        if schema.classes
        else f"{len(schema.output_names)} outputs"
    )
    lines = [f"{source}: {rows:,} rows{label}, {answers}"]
    if encoding.shape is not None:
        shape = " x ".join(map(str, encoding.shape))
        lines.append(f"  {shape} inputs, {encoding.width:,} bits in all")
    for kind, title in (
        ("number", "numbers"),
        ("category", "categories"),
        ("missing", "with gaps"),
    ):
        names = [field.name for field in encoding.fields if field.kind == kind]
        if names and encoding.shape is None:
            lines.append(f"  {title} ({len(names):,}): {listing(names, _MOST_COLUMNS_SHOWN)}")
    lines += [f"  left out: {name!r} ({reason})" for name, reason in left_out.items()]
    return "\n".join(lines)


def training_lines(report: dict[str, Any], run: str) -> list[str]:
    rows = [("run", run), ("learner", report["learner"])]
    weighted = ", weighted" if report.get("weighted") else ""
    if report.get("stopped_by"):
        rows.append(("stopped by", f"{report['stopped_by']}; this is the best circuit so far"))
    if report.get("specification_proved"):
        rows.append(("specification", "met exactly, proved against its cubes"))
    else:
        rows.append(("training accuracy", percent(report["train_accuracy"]) + weighted))
    if report["test_accuracy"] is not None:
        rows.append(
            (
                "test accuracy",
                f"{percent(report['test_accuracy'])} on {report['test']['rows']:,} rows",
            )
        )
    elif report["estimated_accuracy"] is not None:
        held_out = f"{report['distinct_rows']['estimate']:,} distinct rows held out of all choices"
        rows.append(
            (
                "estimated accuracy",
                f"{percent(report['estimated_accuracy'])} on {held_out}{weighted}",
            )
        )
    budget = report["budget"]
    unit = UNIT_NAMES[budget["unit"]]
    if budget["min_accuracy"] is not None and report["validation_accuracy"] is not None:
        reached = percent(report["validation_accuracy"]) + weighted
        rows.append(("validation accuracy", f"{reached}; {percent(budget['min_accuracy'])} asked"))
    if report.get("working_point"):
        rows += _working_point_rows(report["working_point"], report["positive"])
    if rejection := (report["test"] or {}).get("rejection"):
        rows.append(("test rows rejected", _rejection_text(rejection)))
    if "hidden_units" in report:
        rows.append(("hidden units", f"{report['hidden_units']:,}"))
    if budget["limit"] is not None:
        rows.append(("budget", f"{budget['size']:,} of {budget['limit']:,} {unit}"))
    if budget["max_depth"] is not None:
        rows.append(("depth", f"{budget['depth']} of {budget['max_depth']} levels"))
    if steps := report["minimising"]["steps"]:
        saved = ", ".join(f"{step['step']} saved {step['saved']:,}" for step in steps)
        rows.append(("minimising", f"from {steps[0]['before']:,} {unit}, {saved}"))
    rows.append(("ANDs", f"{report['ands']:,}"))
    syntheses = [synthesis_line(*each) for each in report["synthesis"].items()]
    tables = [
        *_curve_lines(report.get("curve", []), unit),
        *_rejection_lines(report.get("rejection")),
    ]
    return [*labelled(rows), *syntheses, *tables, *_filter_lines(report.get("filter"), run)]


def _filter_lines(figures: dict[str, Any] | None, run: str) -> list[str]:
    if figures is None:
        return []

    def cell(fidelity: dict[str, Any]) -> str:
        psnr = "" if fidelity["psnr"] is None else f", {fidelity['psnr']:.2f} dB"
        return percent(fidelity["exact"]) + psnr

    forms = ("noisy", "median", "filtered")
    head = ("test image" if figures["unseen"] else "training image", *forms)
    images = [(each["name"], *(cell(each[form]) for form in forms)) for each in figures["images"]]
    rows = [
        ("3 x 3 median", f"{figures['median_gates']:,} gates"),
        ("side by side", str(Path(run, COMPARISON))),
    ]
    return [*labelled(rows), "", "Exact pixels and PSNR", *table([head, *images])]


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


def _working_point_rows(point: dict[str, Any], positive: str) -> list[tuple[str, str]]:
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
    if "luts" in figures:
        size = f"{figures['luts']:,} LUTs, {figures['carry_cells']:,} carry cells"
    elif "area" in figures:
        size = (
            f"{figures['gates']:,} cells of the {figures['library']} library, "
            f"area {figures['area']:,.10g}, delay {figures['delay_ns']:.2f} ns"
        )
    else:
        size = f"{figures['gates']:,} gates"
    return labelled([(target, f"{size}, depth {figures['depth']}")])[0]


def verification_lines(verification: dict[str, Any]) -> list[str]:
    rows = []
    if checked := verification.get("rows_checked_in_training"):
        rows.append(("netlist", f"gave the learner's answers on all {checked:,} distinct rows"))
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
    return labelled(rows)


def evaluation_lines(figures: dict[str, Any]) -> list[str]:
    rows = [("accuracy", f"{percent(figures['accuracy'])} on {figures['rows']:,} rows")]
    if "outputs" in figures:
        outputs = [(each["name"], percent(each["accuracy"])) for each in figures["outputs"]]
        return [*labelled(rows), "", *table([("output", "accuracy"), *outputs])]
    rows.append(("balanced accuracy", percent(figures["balanced_accuracy"])))
    if "rejection" in figures:
        rows.append(("rows rejected", _rejection_text(figures["rejection"])))
    if "positive" in figures:
        found, false = (percent(figures[f"{kind}_positive_rate"]) for kind in ("true", "false"))
        rates = f"{found} of {figures['positive']!r} found, at a false-positive rate of {false}"
        rows.append(("working point", rates))
    if roc := figures.get("roc"):
        alone = "" if roc["of"] == "score" else ", of y alone; --score gives the whole curve"
        rows.append(("ROC area", f"{roc['area']:.4f}{alone}"))
    classes = [
        (each["label"], each["rows"], percent(each["precision"]), percent(each["recall"]))
        for each in figures["classes"]
    ]
    lines = [
        *labelled(rows),
        "",
        *table([("class", "rows", "precision", "recall"), *classes]),
        "",
        *_roc_lines(roc),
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


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{title:<20}{text}" for title, text in rows]


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    # A label from a file must not be able to send commands to the terminal.
    cells = [["".join(filter(str.isprintable, str(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]
