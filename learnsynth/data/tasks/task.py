"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from learnsynth._utils.statistics import PairedTest, interval
from learnsynth.data.dataset import Dataset


class Task(ABC):
    """What a circuit predicts: the meaning of port `y`, and how its answers are judged.

    A target is a row's true answer, and an answer is the circuit's. Arrays of either have the rows
    on their first axis. `classes` and `output_names` are the keys of `model.json` that name them.
    """

    # For messages, as in "these rows have ...".
    kind: ClassVar[str]
    # Whether an answer is either right or wrong, so that rows can be fitted exactly.
    is_discrete: ClassVar[bool] = True
    # Whether the share of answers that are exactly right tells anything.
    has_accuracy: ClassVar[bool] = True
    # The `score` of answers that have no loss.
    best_score: ClassVar[float] = 1.0
    baseline_name: ClassVar[str] = "the most common answer"
    classes: tuple[str, ...]
    output_names: tuple[str, ...]

    @property
    @abstractmethod
    def width(self) -> int:
        """The bits of `y`, unless a ports file gives others."""

    @property
    @abstractmethod
    def description(self) -> str:
        """A phrase for the opening lines, such as "3 outputs"."""

    @property
    def is_signed(self) -> bool:
        """Whether `y` as a whole is a signed number."""
        return False

    @property
    def format_lines(self) -> list[str]:
        """For the opening lines: how to read `y`, where `description` does not tell."""
        return []

    @abstractmethod
    def with_labels(self, data: Dataset) -> Dataset:
        """`data` with its `labels` in the form that `targets` reads, if it has any."""

    @abstractmethod
    def targets(self, data: Dataset) -> np.ndarray:
        """The target of each row of `data`. Raises `InputError` if its labels do not suit."""

    def indexed(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets, and each row's index among them, or -1 if it has none."""
        distinct, indices = np.unique(targets, axis=0, return_inverse=True)
        return distinct, indices.ravel()

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Integers (rows,) from 0: the kinds of row that every part of a split should have."""
        return np.zeros(len(targets), np.int64)

    @abstractmethod
    def decode(self, bits: np.ndarray, codes: Sequence[int]) -> np.ndarray:
        """Answers from the 0/1 bytes (width, rows) of `y`. `codes` is `Design.class_codes`."""

    @abstractmethod
    def encode(self, answers: np.ndarray, codes: Sequence[int], width: int) -> np.ndarray:
        """The inverse of `decode`."""

    @abstractmethod
    def predictions(self, answers: np.ndarray, columns: Sequence[str]) -> np.ndarray:
        """What `predict` gives for these answers. `columns` are those of the training table."""

    @abstractmethod
    def losses(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """float64 (rows,), from 0 for a right answer. `answers` may be one answer for all rows."""

    def score(self, losses: np.ndarray, weights: np.ndarray) -> float:
        """`best_score` less the mean loss: the accuracy, or minus the mean squared error."""
        return float(np.average(losses == 0, weights=weights))

    def score_text(self, score: float, decimals: int = 2) -> str:
        return f"{score:.{decimals}%}"

    def loss_per_error(self, score: float) -> float:
        """The loss that counts as one wrong row, among models of about this score."""
        return 1.0

    def is_clear_gain(
        self, losses: np.ndarray, rival_losses: np.ndarray, weights: np.ndarray, bar: float
    ) -> bool:
        """Whether `losses` are below the baseline's by more than `bar` standard errors."""
        return PairedTest.of(losses, rival_losses, weights).is_better(bar)

    @abstractmethod
    def baseline(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The one answer that is given for every row by a circuit that reads no input."""

    def quality(
        self, answers: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> dict[str, Any]:
        """The accuracy or the errors of these answers, as figures of a report."""
        return {"accuracy": self.score(self.losses(answers, targets), weights)}

    def tally(
        self,
        answers: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        units: np.ndarray | None = None,
        inflation: float = 1,
    ) -> dict[str, Any]:
        """Their `quality`, with all else that a report shows of weighted rows.

        With `units`, which numbers each row's independent unit, they include the 95% interval,
        whose variance is multiplied by `inflation`.
        """
        hits = self.losses(answers, targets) == 0
        usual = self.losses(self.baseline(targets, weights), targets) == 0
        return {
            **self.quality(answers, targets, weights),
            **({} if units is None else {"interval": interval(hits, weights, units, inflation)}),
            "majority_accuracy": float(np.average(usual, weights=weights)),
        }

    def metrics(self, answers: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """The figures that `evaluate` gives beyond the `tally`, or in place of some of it."""
        return {}


def to_integers(bits: np.ndarray, signed: bool = False) -> np.ndarray:
    """int64 (rows,) from 0/1 bytes (width, rows), lowest bit first."""
    integers = np.zeros(bits.shape[1], np.int64)
    # Eight bits are gathered in a byte first, which takes an eighth of the memory traffic.
    for low in range(0, len(bits), 8)[::-1]:
        octets = np.zeros(bits.shape[1], np.uint8)
        for bit in bits[low : low + 8][::-1]:
            octets += octets
            octets += bit
        integers <<= 8
        integers |= octets
    if signed:
        integers <<= 64 - len(bits)
        integers >>= 64 - len(bits)
    return integers


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
