"""Rejection: the limit on a circuit's doubt at which it declines a given share of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import log
from learnsynth.data.rows import Rows
from learnsynth.learners.output_codes import OutputCode
from learnsynth.learners.problem import Doubting
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared


@dataclass(frozen=True)
class Rejection:
    """Each of `rows` has the weight 1."""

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


def rejection_of(prepared: Prepared, options: Options) -> Rejection | None:
    if options.reject_rate is None:
        return None
    rows, held_out = prepared.calibration.rows, prepared.split.estimate is not None
    if not held_out:
        log.warning("no rows could be held out, so --reject-rate is set on the training rows")
    return Rejection(rows, held_out, options.reject_rate)


def only_vote_can_reject(classes: int, options: Options) -> bool:
    """Raises `InputError` if so, and another learner is named."""
    if options.reject_rate is None or OutputCode.named(options.code, classes).has_spare_words:
        return False
    if options.learner not in ("auto", "vote"):
        remedy = "" if classes == 2 else ", or --code hadamard"
        raise InputError(
            f"--reject-rate: with {classes} classes, every answer of {options.learner} is a "
            f"codeword, so none is in doubt; use --learner vote or auto{remedy}"
        )
    return True
