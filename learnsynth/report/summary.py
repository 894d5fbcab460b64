"""A run's figures as rows of a title and its text, for the terminal, the page and a notebook."""

import shlex
from collections.abc import Sequence
from typing import Any

from learnsynth.hardware.targets import UNIT_NAMES
from learnsynth.options import Options, flag_of
from learnsynth.report.text import Rows, counted, percent

TITLES = {
    "test": "test accuracy",
    "estimate": "estimated accuracy",
    "training": "training accuracy",
}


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


def accuracy_rows(report: dict[str, Any]) -> Rows:
    weighted, judged = ", weighted" if report.get("weighted") else "", judged_rows(report)
    if report.get("specification_proved"):
        rows = specification_rows(report)
    else:
        rows = [("training accuracy", percent(report["train_accuracy"]) + weighted)]
    if judged.get("of") == "test":
        rows.append(("test accuracy", f"{percent(judged['accuracy'])} on {judged['rows']:,} rows"))
    elif judged.get("of") == "estimate":
        count = judged.get("rows", report["distinct_rows"]["estimate"])
        how = (
            f"by {judged['folds']}-fold cross-validation on {count:,} rows"
            if judged.get("folds")
            else f"on {count:,} rows held out of all choices"
        )
        rows.append(("estimated accuracy", f"{percent(judged['accuracy'])} {how}{weighted}"))
    rows += context_rows(judged)
    asked = report.get("budget", {}).get("min_accuracy")
    if asked is not None and report["validation_accuracy"] is not None:
        reached = percent(report["validation_accuracy"]) + weighted
        rows.append(("validation accuracy", f"{reached}; {percent(asked)} asked"))
    return rows


def context_rows(figures: dict[str, Any]) -> Rows:
    rows = [("95% interval", interval_text(figures))] if "interval" in figures else []
    if "majority_accuracy" in figures:
        rows.append(("majority baseline", percent(figures["majority_accuracy"])))
    return rows


def interval_text(figures: dict[str, Any]) -> str:
    ends = " to ".join(percent(end, 1) for end in figures["interval"])
    if figures.get("units", figures["rows"]) == figures["rows"]:
        return ends
    return f"{ends}, from {counted(figures['units'], figures['unit'])}"


def selection_title(report: dict[str, Any]) -> str:
    """The name of the accuracy that learners and sizes were compared by."""
    return f"{'training' if report['validation_accuracy'] is None else 'validation'} accuracy"


def specification_rows(report: dict[str, Any]) -> Rows:
    is_proved = report.get("specification_proved", False)
    return [("specification", "met exactly, proved against its cubes")] * is_proved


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
        else f"too few independent negatives to promise {point['max_fpr']:g}"
    )
    return [("working point", counts), ("false-positive rate", promise)]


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


def rejected_rows(report: dict[str, Any]) -> Rows:
    rejection = (report.get("test") or {}).get("rejection")
    return [("test rows rejected", rejection_text(rejection))] if rejection else []


def rejection_text(figures: dict[str, Any]) -> str:
    return (
        f"{figures['rejected_rows']:,} ({percent(figures['rejected'])}); "
        f"the error on the others is {percent(figures['error'])}"
    )


def image_rows(figures: dict[str, Any]) -> list[Sequence[str]]:
    """A head, and a row for each image that a filter was tried on."""

    def cell(fidelity: dict[str, Any]) -> str:
        psnr = "" if fidelity["psnr"] is None else f", {fidelity['psnr']:.2f} dB"
        return percent(fidelity["exact"]) + psnr

    forms = ("noisy", "median", "filtered")
    head = ("test image" if figures["unseen"] else "training image", *forms)
    images = [(each["name"], *(cell(each[form]) for form in forms)) for each in figures["images"]]
    return [head, *images]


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


def hardware_tables(report: dict[str, Any]) -> dict[str, Rows]:
    """The rows of each wrapper, bitstream and layout, under its heading."""
    parts = {"wrapper": wrapper_rows, "bitstream": bitstream_rows, "layout": layout_rows}
    return {
        f"{kind.title()}: {name}": rows_of(name, figures)
        for kind, rows_of in parts.items()
        for name, figures in report.get(f"{kind}s", {}).items()
    }


def wrapper_rows(kind: str, figures: dict[str, Any]) -> Rows:
    rows = [(f"wrapper {kind}", f"module {figures['module']}")]
    if stages := figures["stages"]:
        row, clocks = "pixel" if kind == "pixels" else "row", figures["clocks_per_row"]
        rate = f"a {row} every {'clock' if clocks == 1 else f'{clocks:g} clocks'}"
        if mhz := figures.get("clock_mhz"):
            rate += f": {1e6 * mhz / clocks:,.0f} a second at {mhz:g} MHz"
        latency = f"{counted(figures['latency'], 'clock')}, with {counted(stages, 'stage')}"
        rows += [("latency", latency), ("throughput", rate)]
    if "fmax_mhz" in figures:
        routed = f"{figures['fmax_mhz']:.1f} MHz for the core alone, routed on {figures['board']}"
        rows.append(("Fmax", routed))
    elif "estimated_mhz" in figures:
        rows.append(("Fmax", f"about {figures['estimated_mhz']:.0f} MHz, estimated from the depth"))
    names = {"luts": "LUT", "gates": "gate", "flip_flops": "flip-flop"}
    names |= {
        key: key[:-1].replace("_", " ")
        for key in ("carry_cells", "memory_cells")
        if figures.get(key)
    }
    sizes = (counted(figures[key], name) for key, name in names.items() if key in figures)
    return [*rows, (figures["target"], ", ".join(sizes))]


def bitstream_rows(board: str, figures: dict[str, Any]) -> Rows:
    cells, available = figures["cells"], figures["available_cells"]
    use = f"{cells:,} of {available:,} cells ({cells / available:.0%})"
    stored = counted(figures["stored_bits"], "input bit")
    return [
        ("bitstream", f"{figures['file']}, for {board} at {figures['baud']:,} baud"),
        ("use", f"{use}, with {counted(figures['stages'], 'stage')} and {stored}"),
        ("Fmax", f"{figures['fmax_mhz']:.1f} MHz; the clock is {figures['clock_mhz']} MHz"),
    ]


def layout_rows(tech: str, figures: dict[str, Any]) -> Rows:
    width, height = figures["die_um"]
    cells = f"{figures['cells']:,}, covering {figures['cell_area_mm2']:.3g} mm²"
    return [
        ("layout", f"{figures['def']}, in {tech}; its picture is {figures['picture']}"),
        ("die", f"{figures['die_mm2']:.3g} mm², {width:g} x {height:g} µm"),
        ("cells", f"{cells}; Yosys estimated {figures['yosys_area_mm2']:.3g} mm²"),
        ("failed nets", f"{figures['failed_nets']:,}, at a density of {figures['density']:g}"),
        ("proved equal", f"{figures['netlist']}, read back from the DEF, against the model"),
    ]


def has_failed(verification: dict[str, Any]) -> bool:
    benches = [verification["cocotb"], *verification.get("wrappers", {}).values()]
    return False in [*verification["proofs"].values(), *(each.get("passed") for each in benches)]


def verification_rows(report: dict[str, Any]) -> Rows:
    return [*specification_rows(report), *check_rows(report["verification"])]


def check_rows(verification: dict[str, Any]) -> Rows:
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
    return rows + _wrapper_rows(verification)


def _wrapper_rows(verification: dict[str, Any]) -> Rows:
    return [
        (
            f"cocotb {kind}",
            f"passed on {result['words']:,} words"
            if result["passed"]
            else f"FAILED: {', '.join(result['faults'])}",
        )
        for kind, result in verification.get("wrappers", {}).items()
    ]
