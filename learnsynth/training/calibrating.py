"""A working point: the most positives at a false-positive rate that is promised."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from learnsynth.base.progress import log
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Candidate, Scoring, as_scoring

CONFIDENCE = 0.95


def allowed_errors(rows: int, rate: float) -> int | None:
    """The most errors among `rows` whose one-sided Clopper-Pearson bound is within `rate`.

    None if even no error at all would not show it.
    """
    if rate == 1:
        return rows
    if rate == 0:
        return None
    errors = np.arange(math.floor(rows * rate))
    ratios = np.log((rows - errors) / (errors + 1) * rate / (1 - rate))
    chances = np.exp(rows * math.log1p(-rate) + np.concatenate([[0], np.cumsum(ratios)]))
    unlikely = int((np.cumsum(chances) <= 1 - CONFIDENCE).sum())
    return unlikely - 1 if unlikely else None


@dataclass(frozen=True)
class WorkingPoint:
    """The weights of `rows` count copies. Only rows that are `held_out` can promise a rate."""

    rows: Rows
    held_out: bool
    positive: int
    max_fpr: float

    @property
    def negatives(self) -> int:
        return int(self.rows.weights[self.rows.labels != self.positive].sum())

    @property
    def allowed(self) -> int | None:
        return allowed_errors(self.negatives, self.max_fpr) if self.held_out else None

    def calibrated(self, candidate: Scoring) -> Scoring:
        """Shifted as far towards the positive class as the allowed false positives let it."""
        margins = np.repeat(candidate.margins(self.rows.values), self.rows.weights.astype(int))
        is_negative = np.repeat(self.rows.labels != self.positive, self.rows.weights.astype(int))
        if not is_negative.any():
            return candidate
        # The last entry is reached only if every negative may pass.
        ranked = np.append(np.sort(margins[is_negative])[::-1], margins.min() - 1)
        return candidate.shifted(-int(ranked[self.allowed or 0]))

    def warn_unless_promised(self) -> None:
        if self.allowed is not None:
            return
        if self.max_fpr:
            needed = math.log(1 - CONFIDENCE) / math.log1p(-min(self.max_fpr, CONFIDENCE))
            cause = f"that takes {math.ceil(needed):,}"
        else:
            cause = "no number of them can show a rate of 0"
        log.warning(
            "too few negatives to promise --max-fpr %g: %s are held out, and %s. "
            "The working point passes none of those at hand.",
            self.max_fpr,
            f"{self.negatives if self.held_out else 0:,}",
            cause,
        )

    def figures(self, answers: np.ndarray) -> dict[str, Any]:
        """`answers` are the circuit's for `rows`."""
        is_positive, passed = self.rows.labels == self.positive, answers == self.positive
        counts = self.rows.weights
        return {
            "max_fpr": self.max_fpr,
            "promised": self.allowed is not None,
            "confidence": CONFIDENCE,
            "held_out": self.held_out,
            "negatives": self.negatives,
            "false_positives": int(counts[passed & ~is_positive].sum()),
            "positives": int(counts[is_positive].sum()),
            "true_positives": int(counts[passed & is_positive].sum()),
        }


def at_working_point(candidate: Candidate, point: WorkingPoint | None) -> Candidate:
    return candidate if point is None else point.calibrated(as_scoring(candidate))
