"""A signal's decisions over time against the truth: an excerpt for report.json, and its drawing."""

from itertools import groupby

import numpy as np

from learnsynth.data.signal import Signal
from learnsynth.data.tasks import Classification, Regression
from learnsynth.hardware.design import Design
from learnsynth.report.episodes import stretches
from learnsynth.report.figures import Figures
from learnsynth.report.text import number

_COLUMNS, _MAX_CHANNELS, _LEVELS = 800, 3, 24
# An excerpt ends after so many stretches, changes of class, labels that lie apart, or samples.
_MAX_STRETCHES, _MAX_CHANGES, _MAX_SPARSE_ROWS, _MAX_SAMPLES = 20, 24, 60, 400_000
_MAX_SAMPLES_OF_NUMBERS = 8 * _COLUMNS


def timeline_of(design: Design, labelled: Signal, targets: np.ndarray) -> Figures | None:
    """The excerpt in at most `_COLUMNS` columns. Each shows one sample's truth and answer.

    That is a labelled sample where it has one. It is `wrong` if any of its samples is. A channel
    has its range in each, in `_LEVELS` steps.
    """
    task, order = design.schema.task, np.argsort(labelled.places, kind="stable")
    if not isinstance(task, Classification | Regression):
        return None
    labelled, targets = labelled.at(labelled.places[order]), targets[order]
    spans = _spans(labelled, task.strata(targets), task.is_discrete)
    shown = np.concatenate([np.arange(*span) for span in spans])
    count = min(_COLUMNS, len(shown))
    edges = np.arange(count + 1) * len(shown) // count
    firsts, lasts = shown[edges[:-1]], shown[edges[1:] - 1]
    rows = np.searchsorted(labelled.places, lasts, "right") - 1
    is_known = (rows >= 0) & (labelled.places[rows] >= firsts)
    within = np.flatnonzero(np.isin(labelled.places, shown))
    asked = np.append(np.where(is_known, labelled.places[rows], lasts), labelled.places[within])
    answers, each_row = np.split(design.answers(labelled.at(asked)), [count])
    errors = within[task.losses(each_row, targets[within]) > 0] if task.is_discrete else within[:0]
    truths = targets[rows]
    if isinstance(task, Regression):
        answers, truths = task.values(answers)[:, 0], truths[:, 0]
    fields = design.schema.encoding.layout
    read = [place for place, each in enumerate(fields) if not each.unread][:_MAX_CHANNELS]
    starts = np.cumsum([end - start for start, end in spans[:-1]], dtype=np.int64)
    return {
        "samples": len(shown),
        "cuts": np.searchsorted(edges, starts).tolist(),
        "labelled": np.flatnonzero(is_known).tolist(),
        "truth": truths[is_known].tolist(),
        "answers": answers.tolist(),
        "wrong": np.unique(np.searchsorted(lasts, labelled.places[errors])).tolist(),
        "channels": [
            {"name": fields[place].name, **_envelope(labelled.samples[shown, place], edges[:-1])}
            for place in read
        ],
    }


def _spans(labelled: Signal, classes: np.ndarray, is_discrete: bool) -> list[tuple[int, int]]:
    """The first sample, and that after the last, of stretches from all over the signal."""
    (is_break, samples), positions = stretches(labelled), labelled.places
    # The samples without a label between two episodes show how soon a change is followed.
    usual = np.median(np.bincount(np.cumsum(is_break) - 1, samples))
    is_other = np.diff(labelled.recordings_of(positions), prepend=-1) > 0
    is_break = is_break & (is_other | (np.diff(positions, prepend=0) > usual))
    firsts = np.flatnonzero(is_break)
    ends = np.append(firsts[1:], len(positions))
    changes = np.cumsum(np.diff(classes, prepend=classes[0]) != 0)
    is_sparse = np.median(samples) > _COLUMNS / _MAX_SPARSE_ROWS and not is_break.all()
    most_rows = _MAX_SAMPLES if is_discrete else _MAX_SAMPLES_OF_NUMBERS
    most_rows = _MAX_SPARSE_ROWS if is_sparse else most_rows // int(np.median(samples)) + 1
    # Where a class changes within stretches, the one that changes most shows the most.
    busy = changes[ends - 1] - changes[firsts]
    if busy.any() or not (is_discrete or is_break.all()):
        chosen = np.lexsort((firsts - ends, -busy))[: 1 if is_sparse else _MAX_STRETCHES // 4]
    else:
        chosen = np.unique(np.linspace(0, len(firsts) - 1, _MAX_STRETCHES).astype(int))
    spans, most_changes = [], _MAX_CHANGES
    for first, end in zip(firsts[chosen].tolist(), ends[chosen].tolist(), strict=True):
        if is_sparse and busy.any():
            change = np.searchsorted(changes, changes[first], "right")
            first = max(first, int(change) - _MAX_SPARSE_ROWS // 10)
        last_change = np.searchsorted(changes, changes[first] + most_changes, "right")
        end = min(end, first + max(1, most_rows // len(chosen)), int(last_change))
        spans.append((int(positions[first] + 1 - samples[first]), int(positions[end - 1]) + 1))
        if (most_changes := most_changes - int(changes[end - 1] - changes[first])) <= 0:
            break
    return sorted((max(start, end - _MAX_SAMPLES), end) for start, end in spans)


def _envelope(values: np.ndarray, starts: np.ndarray) -> Figures:
    ends = {"low": np.minimum.reduceat(values, starts), "high": np.maximum.reduceat(values, starts)}
    low, span = float(values.min()), max(1.0, float(np.ptp(values)))
    return {
        key: np.rint((each - low) / span * _LEVELS).astype(int).tolist()
        for key, each in ends.items()
    }


def drawing(timeline: Figures, classes: list[str]) -> Figures:
    """What templates/timeline.html draws, in columns across and in shares of a lane's height."""
    answers, known = (
        timeline["answers"],
        dict(zip(timeline["labelled"], timeline["truth"], strict=True)),
    )
    figures: Figures = {
        "width": len(answers),
        "channels": list(map(_outline, timeline["channels"])),
    }
    if classes:
        truths = [known.get(column) for column in range(len(answers))]
        errors = set(timeline.get("wrong", ()))
        wrong = [0 if column in errors else None for column in range(len(answers))]
        lanes = {"truth": truths, "circuit": answers, "wrong": wrong}
        shown = sorted({*answers, *known.values()} - {-1})
        return figures | {
            "lanes": {name: _runs(each) for name, each in lanes.items()},
            "shown": shown,
        }
    low, high = min(*answers, *known.values()), max(*answers, *known.values())

    def points(values: dict[int, float]) -> list[tuple[float, float]]:
        return [
            (at + 0.5, round((high - each) / (high - low or 1), 3)) for at, each in values.items()
        ]

    curves = {"truth": points(known), "circuit": points(dict(enumerate(answers)))}
    return figures | {"curves": curves, "ends": (number(low), number(high))}


def _runs(values: list[int | None]) -> list[tuple[int, int, int]]:
    """The first column, the width and the value of each run."""
    runs, start = [], 0
    for value, run in groupby(values):
        width = len(list(run))
        runs += [] if value is None else [(start, width, value)]
        start += width
    return runs


def _outline(channel: Figures) -> tuple[str, list[tuple[float, float]]]:
    upper, lower = (
        [(at + 0.5, round(1 - level / _LEVELS, 2)) for at, level in enumerate(channel[key])]
        for key in ("high", "low")
    )
    return channel["name"], upper + lower[::-1]
