"""How well a circuit answers, as rows of a title and its text."""

from collections.abc import Sequence
from typing import Any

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
