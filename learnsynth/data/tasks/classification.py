"""The task of naming one class for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import log
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.labels import class_indices, is_one_hot, one_hot_classes, with_output_columns
from learnsynth.data.tasks.task import Task, share, to_integers


@dataclass(frozen=True)
class Classification(Task):
    """Targets and answers are int64 (rows,) indices into `classes`; an unknown label is -1.

    Several `output_names` are the columns of a one-hot label.
    """

    kind = "classes"
    classes: tuple[str, ...]
    output_names: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return (len(self.classes) - 1).bit_length()

    @property
    def description(self) -> str:
        return f"{len(self.classes)} classes: {listing(self.classes)}"

    def with_labels(self, data: Dataset) -> Dataset:
        if len(self.output_names) > 1 and data.columns.keys() >= set(self.output_names):
            data = with_output_columns(data, self.output_names)
            if not is_one_hot(data):
                raise InputError(f"{data.source}: {listing(self.output_names)} are not one-hot")
        return one_hot_classes(data) if is_one_hot(data) else data

    def targets(self, data: Dataset) -> np.ndarray:
        labels = data.labels
        assert labels is not None
        if isinstance(labels, np.ndarray):
            raise InputError(f"{data.source}: {labels.shape[1]} outputs, where the model has 1")
        indices = class_indices(data, self.classes)
        unknown = np.flatnonzero(indices < 0).tolist()
        if unknown:
            cause = (
                f"{data.locate(unknown[0])}: {labels[unknown[0]].as_py()!r} is not a known class"
            )
            if len(unknown) == len(indices):
                raise InputError(f"{cause}, nor is any label; they are {listing(self.classes)}")
            log.warning("%s; %d such rows count as errors", cause, len(unknown))
        return indices

    def indexed(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self.classes)), targets

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return np.where(targets < 0, len(self.classes), targets)

    def decode(self, bits: np.ndarray, codes: Sequence[int]) -> np.ndarray:
        last = len(codes) - 1
        if tuple(codes) == tuple(range(len(codes))):
            return np.minimum(to_integers(bits), last)
        places = np.searchsorted(np.sort(codes), to_integers(bits))
        return np.argsort(codes)[np.minimum(places, last)]

    def encode(self, answers: np.ndarray, codes: Sequence[int], width: int) -> np.ndarray:
        return (np.array(codes) >> np.arange(width)[:, None] & 1).astype(np.uint8)[:, answers]

    def predictions(self, answers: np.ndarray, columns: Sequence[str]) -> np.ndarray:
        return np.array(self.classes).take(answers)

    def losses(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (answers != targets).astype(np.float64)

    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array(np.bincount(self.strata(targets), weights)[: len(self.classes)].argmax())

    def confusion(
        self, answers: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """(true classes, answers): the rows, or their weights, whose class is known."""
        count = len(self.classes)
        cells = np.bincount(self.strata(targets) * count + answers, weights, count**2)
        return cells[: count**2].reshape(count, count)

    def tally(
        self,
        answers: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        units: np.ndarray | None = None,
        inflation: float = 1,
    ) -> dict[str, Any]:
        figures = super().tally(answers, targets, weights, units, inflation)
        return figures | {"confusion": self.confusion(answers, targets, weights).tolist()}

    def metrics(self, answers: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        confusion = self.confusion(answers, targets)
        right, actual = confusion.diagonal(), confusion.sum(axis=1)
        predicted = np.bincount(answers, minlength=len(self.classes))
        return {
            "balanced_accuracy": float((right[actual > 0] / actual[actual > 0]).mean()),
            "unknown_labels": int((targets < 0).sum()),
            "classes": [
                {
                    "label": label,
                    "rows": int(actual[index]),
                    "precision": share(right[index], predicted[index]),
                    "recall": share(right[index], actual[index]),
                }
                for index, label in enumerate(self.classes)
            ],
            "confusion": confusion.tolist(),
        }
