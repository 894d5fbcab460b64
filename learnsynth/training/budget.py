"""Keeping the promise: measure the real circuit, and resize until it fits and fills the budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from learnsynth._utils.cancel import Stop
from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import log, task
from learnsynth.hardware.targets import UNIT_NAMES, Goal
from learnsynth.learners.problem import Candidate
from learnsynth.training.freezing import Frozen

# Shares of the limit: where a resize aims, and what counts as using it well.
_AIM, _WELL_USED = 0.985, 0.96
# A learner that stopped below this share of the limit did so because more did not help.
_HELD_BACK = 0.9
_SIMILAR = 0.25
# Once one fits, no more circuits are measured than this many, or than have so many ANDs in all.
_MOST_ROUNDS, _MOST_ROUNDS_IF_STOPPED, _MOST_ANDS = 6, 2, 60_000
# From the third miss on, each cut goes this much further, so the search ends soon.
_PATIENT_MISSES, _HARDER = 2, 0.95


@dataclass(frozen=True)
class Round:
    """A candidate as it was measured. `depth_asked` is what its depth estimate was held to."""

    candidate: Candidate
    frozen: Frozen
    depth_asked: int | None

    @property
    def size(self) -> int:
        return self.frozen.emitted.size

    @property
    def depth(self) -> int:
        return self.frozen.emitted.depth

    @property
    def fits(self) -> bool:
        return self.frozen.emitted.fits


@dataclass
class BudgetSearch:
    """`wanted` is the estimated size that the learner came to before it was cut to the goal."""

    start: Candidate
    wanted: int
    goal: Goal
    freeze: Callable[[Candidate], Frozen]
    stop: Stop
    rounds: list[Round] = field(default_factory=list)

    def run(self) -> Round:
        """The best round that fits. Raises `InputError` if the smallest candidate does not."""
        best, latest = None, self._measure(self.start, self.goal.max_depth)
        while True:
            if latest.fits and (best is None or latest.candidate.size >= best.candidate.size):
                best = latest
            if best is not None and self._has_tried_enough():
                return best
            following = self._grown(latest) if latest.fits else self._shrunk(latest, best)
            if following is None:
                if best is None:
                    raise too_small(self.goal, f"the smallest has {describe(latest.frozen)}")
                return best
            latest = following

    @property
    def figures(self) -> list[dict[str, Any]]:
        return [{"estimated_size": each.candidate.size, "size": each.size} for each in self.rounds]

    def _has_tried_enough(self) -> bool:
        rounds = len(self.rounds)
        ands = sum(each.frozen.emitted.ands for each in self.rounds)
        is_hurried = ands >= _MOST_ANDS or bool(self.stop)
        return rounds >= _MOST_ROUNDS or (rounds >= _MOST_ROUNDS_IF_STOPPED and is_hurried)

    def _likely_size(self, latest: Round) -> float:
        """What candidates like this one come to. Mapping is erratic, so similar rounds count."""
        estimate = max(1, latest.candidate.size)
        ratios = [
            each.size / max(1, each.candidate.size)
            for each in self.rounds
            if each is latest or abs(each.candidate.size - estimate) < _SIMILAR * estimate
        ]
        return max(1.0, estimate * (fmean(ratios) + latest.size / estimate) / 2)

    def _shrunk(self, latest: Round, best: Round | None) -> Round | None:
        limit, max_depth = self.goal.limit, self.goal.max_depth
        size, depth = latest.candidate.size, latest.depth_asked
        misses = sum(not each.fits for each in self.rounds)
        harder = _HARDER ** max(0, misses - _PATIENT_MISSES) ** 2
        if limit is not None and latest.size > limit:
            share = min(_AIM, _AIM * limit / self._likely_size(latest))
            size = min(size - 1, math.floor(size * share * harder))
        if depth is not None and max_depth is not None and latest.depth > max_depth:
            # A smaller circuit is shallower too, whatever the learner's estimate says.
            size = size // 2 if depth == 1 else math.floor(size * harder)
            depth = max(1, min(depth - 1, depth * max_depth // latest.depth))
        if best is not None and depth == best.depth_asked and size <= best.candidate.size:
            size = (best.candidate.size + latest.candidate.size) // 2
        candidate = self._resized(max(0, size), depth)
        while depth == latest.depth_asked and candidate.size >= latest.candidate.size:
            if best is not None or size <= 0:
                return None
            # Before the budget is refused, be sure that this is the learner's smallest.
            size //= 4
            candidate = self._resized(size, depth)
        if best is not None and candidate.size == best.candidate.size:
            return None
        return self._measure(candidate, depth)

    def _grown(self, latest: Round) -> Round | None:
        limit, max_depth = self.goal.limit, self.goal.max_depth
        size, depth = self.wanted, latest.depth_asked
        if limit is not None:
            if latest.size >= _WELL_USED * limit:
                return None
            room = math.floor(
                max(1, latest.candidate.size) * _AIM * limit / self._likely_size(latest)
            )
            size = room if self.wanted >= _HELD_BACK * limit else min(room, self.wanted)
            too_large = [each.candidate.size - 1 for each in self.rounds if each.size > limit]
            size = min([size, *too_large])
        if depth is not None and max_depth is not None and latest.depth < max_depth:
            too_deep = [each.depth_asked for each in self.rounds if each.depth > max_depth]
            deeper = max(depth + 1, depth * max_depth // max(1, latest.depth))
            depth = max(depth, min([deeper, *(asked - 1 for asked in too_deep if asked)]))
        if size * _WELL_USED <= latest.candidate.size:
            return None
        candidate = self._resized(size, depth)
        return self._measure(candidate, depth) if candidate.size > latest.candidate.size else None

    def _resized(self, size: int, depth: int | None) -> Candidate:
        """From the nearest that is large and deep enough, as what was cut must be learned anew."""
        deep = [each.candidate for each in self.rounds if (each.depth_asked or 0) >= (depth or 0)]
        large = [candidate for candidate in deep if candidate.size >= size]
        source = min(large, key=lambda candidate: candidate.size, default=self.start)
        with task("Resizing to the budget"):
            return source.resize(size, depth)

    def _measure(self, candidate: Candidate, depth: int | None) -> Round:
        self.rounds.append(Round(candidate, self.freeze(candidate), depth))
        if self.goal.is_bounded:
            log.info("Measured %s", describe(self.rounds[-1].frozen))
        return self.rounds[-1]


def describe(frozen: Frozen) -> str:
    emitted = frozen.emitted
    depth = "" if emitted.goal.max_depth is None else f" at depth {emitted.depth}"
    return f"{emitted.size:,} {UNIT_NAMES[emitted.goal.unit]}{depth}"


def flags_of(goal: Goal) -> str:
    bounds = {f"--max-{goal.unit}": goal.limit, "--max-depth": goal.max_depth}
    return " with ".join(f"{flag} {value}" for flag, value in bounds.items() if value is not None)


def too_small(goal: Goal, cause: str) -> InputError:
    return InputError(f"{flags_of(goal)} is too small for any useful circuit: {cause}")
