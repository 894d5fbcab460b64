"""Thresholds that held-out rows set: the operating point, and the limit for rejection."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from learnsynth._utils.progress import log
from learnsynth._utils.statistics import CONFIDENCE, allowed_errors, effective_count
from learnsynth.data.rows import Rows
from learnsynth.data.split import Holdout
from learnsynth.learners.problem import Doubting, Scoring


@dataclass(frozen=True)
class OperatingPoint:
    """The highest recall at a false-positive rate that is promised.

    Every row of `holdout` counts once. Only rows that are `held_out` can promise a rate.
    """

    holdout: Holdout
    held_out: bool
    positive: int
    max_fpr: float

    @cached_property
    def is_negative(self) -> np.ndarray:
        return self.holdout.rows.labels != self.positive

    @property
    def negatives(self) -> int:
        return int(self.is_negative.sum())

    @cached_property
    def negative_units(self) -> int:
        """How many independent units of equal size the held-out negatives amount to."""
        sizes = np.unique(self.holdout.units[self.is_negative], return_counts=True)[1]
        return math.floor(effective_count(sizes) + 1e-6) * self.held_out

    @property
    def is_promised(self) -> bool:
        return self.held_out and allowed_errors(self.negative_units, self.max_fpr) is not None

    @property
    def allowed(self) -> int:
        """The false positives to accept. Without a promise, as if the rows were independent."""
        count = self.negative_units if self.is_promised else self.negatives * self.held_out
        return (allowed_errors(count, self.max_fpr) or 0) * self.negatives // max(1, count)

    def calibrated(self, candidate: Scoring) -> Scoring:
        """Shifted as far towards the positive class as the allowed false positives let it."""
        if not self.negatives:
            return candidate
        margins = candidate.margins(self.holdout.rows.values)
        # The last entry is reached only if every negative may pass.
        ranked = np.append(np.sort(margins[self.is_negative])[::-1], margins.min() - 1)
        return candidate.shifted(-int(ranked[self.allowed]))

    def warn_unless_promised(self) -> None:
        if self.is_promised:
            return
        if self.max_fpr:
            needed = math.log(1 - CONFIDENCE) / math.log1p(-min(self.max_fpr, CONFIDENCE))
            cause = f"that takes {math.ceil(needed):,}"
        else:
            cause = "no number of them can show a rate of 0"
        log.warning(
            "too few negatives to promise --max-fpr %g: %s independent %ss are held out, and %s. "
            "The rate on new rows may be higher.",
            self.max_fpr,
            f"{self.negative_units:,}",
            self.holdout.unit_name.removeprefix("distinct "),
            cause,
        )

    def figures(self, answers: np.ndarray) -> dict[str, Any]:
        """`answers` are the circuit's for the rows of `holdout`."""
        passed = answers == self.positive
        return {
            "max_fpr": self.max_fpr,
            "promised": self.is_promised,
            "confidence": CONFIDENCE,
            "held_out": self.held_out,
            "negatives": self.negatives,
            "units": self.negative_units,
            "unit": self.holdout.unit_name,
            "false_positives": int((passed & self.is_negative).sum()),
            "positives": len(answers) - self.negatives,
            "true_positives": int((passed & ~self.is_negative).sum()),
        }


@dataclass(frozen=True)
class Rejection:
    """The limit on a circuit's doubt at which it declines a share `rate` of `rows`."""

    rows: Rows
    held_out: bool
    rate: float

    def limit(self, candidate: Doubting) -> int:
        """The lowest that rejects no more than the rate."""
        return self._limit(self._curve(candidate))

    def figures(self, candidate: Doubting) -> dict[str, Any]:
        curve = self._curve(candidate)
        limit = self._limit(curve)
        return {
            "reject_rate": self.rate,
            "held_out": self.held_out,
            "rows": int(self.rows.weights.sum()),
            "curve": [each | {"chosen": each["limit"] == limit} for each in curve],
        }

    def warn_if_idle(self, candidate: Doubting) -> None:
        curve = self._curve(candidate)
        if self.rate and self._limit(curve) == curve[0]["limit"]:
            cause = (
                f"the next limit would reject {curve[1]['rejected']:.1%}"
                if len(curve) > 1
                else "the circuit is equally sure of all"
            )
            log.warning("--reject-rate %g rejects none of the rows at hand: %s", self.rate, cause)

    def _limit(self, curve: list[dict[str, Any]]) -> int:
        return min(each["limit"] for each in curve if each["rejected"] <= self.rate)

    def _curve(self, candidate: Doubting) -> list[dict[str, Any]]:
        """For each limit, from the highest: the share rejected, and the error on the other rows."""
        rows = self.rows
        limits, places = np.unique(candidate.doubts(rows.values), return_inverse=True)
        is_wrong = candidate.predict(rows.values) != rows.labels
        kept = np.cumsum(np.bincount(places, rows.weights))
        wrong = np.cumsum(np.bincount(places, rows.weights * is_wrong))
        points = zip(limits.tolist(), kept.tolist(), wrong.tolist(), strict=True)
        total = float(kept[-1])
        return [
            {"limit": limit, "rejected": (total - accepted) / total, "error": errors / accepted}
            for limit, accepted, errors in reversed(list(points))
        ]
