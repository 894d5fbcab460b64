"""Episodes of a signal's classes, and false alarms for a stretch of samples."""

import numpy as np

from learnsynth.data.schema import Schema
from learnsynth.data.signal import Signal
from learnsynth.data.tasks.task import share
from learnsynth.report.figures import Figures

# Labels that are this many times further apart than usual have a break between them.
_BREAK = 4


def stretches(labelled: Signal) -> tuple[np.ndarray, np.ndarray]:
    """For rows in order: whether each follows a break, and the samples that it stands for.

    Those are the samples since the row before, or the whole of a recording that has one row.
    """
    positions = labelled.places
    owners, steps = labelled.recordings_of(positions), np.diff(positions, prepend=-1)
    is_first = np.diff(owners, prepend=-1) > 0
    if is_first.all():
        return is_first, positions + 1 - labelled.starts[owners]
    usual = int(np.median(steps[~is_first]))
    is_first |= steps > _BREAK * usual
    return is_first, np.where(
        is_first, np.minimum(usual, positions + 1 - labelled.starts[owners]), steps
    )


def episode_figures(
    schema: Schema, labelled: Signal, answers: np.ndarray, targets: np.ndarray
) -> Figures:
    """For each class: its episodes, how many of them were found, and its false alarms.

    An episode is a run of rows of the class, and it is found if any has that answer. A false alarm
    is a run of that answer in which no row has the class. Other tasks than classes have none.
    """
    if not schema.classes or schema.encoding.signal is None:
        return {}
    order, count = np.argsort(labelled.places, kind="stable"), len(schema.classes)
    is_break, samples = stretches(labelled.at(labelled.places[order]))
    answers, truths = answers[order], schema.task.strata(targets[order])

    def runs(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each class: its runs, and those in which some answer is right."""
        starts = np.flatnonzero(is_break | (np.diff(classes, prepend=-1) != 0))
        is_hit = np.logical_or.reduceat(answers == truths, starts)
        return np.bincount(classes[starts], None, count), np.bincount(
            classes[starts], is_hit, count
        )

    (episodes, found), (alarms, true_alarms) = runs(truths), runs(answers)
    without = samples.sum() - np.bincount(truths, samples, count)
    false_alarms = alarms[:count] - true_alarms[:count]
    hours = without / (schema.encoding.signal.rate or np.inf) / 3600
    classes = [
        {
            "label": label,
            "episodes": int(episodes[index]),
            "found": int(found[index]),
            "false_alarms": int(false_alarms[index]),
            "other_samples": int(without[index]),
            "false_alarms_per_hour": share(false_alarms[index], hours[index]),
        }
        for index, label in enumerate(schema.classes)
    ]
    return {"episodes": classes}
