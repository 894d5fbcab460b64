"""Every setting of one training, from the problem, the size and what the trials chose."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from learnsynth.hardware.targets import Goal
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.annealing import VOTE, Schedule
from learnsynth.learners.vote.classifier import Shape, Tally
from learnsynth.learners.vote.moves import MOST_OFFERS
from learnsynth.learners.vote.sampler import Supply
from learnsynth.logic.builder import Builder

# By the inputs of one unit of size: the units that one vote takes, counters included, the levels
# that pay, and the units that take as long to train as one LUT6.
_SIZE_OF_A_VOTE = {2: 16, 4: 8, 6: 4}
_LEVELS = {2: 10, 4: 4, 6: 3}
_AS_SLOW_AS_A_LUT6 = {2: 1.8, 4: 1.4, 6: 1.0}
# Rounds times rows times LUT6, at an effort of 1.
_MOST_WORK = 2.2e10
# Above that effort it grows by this power, so that the highest stays within an hour.
_EFFORT_POWER = 0.65
_MOST_ROWS, _MOST_SCORES = 150_000, 1 << 22


def like_luts(luts: float, goal: Goal) -> int:
    """The size in the goal's unit that holds as many votes as this many LUT6."""
    return round(luts * _SIZE_OF_A_VOTE[goal.arity] / 4 * (1.6 if goal.unit == "ands" else 1))


def affordable_size(problem: Problem, work: float) -> float:
    """The size whose training with this much work is all that the effort pays for."""
    effort = min(problem.effort, problem.effort**_EFFORT_POWER)
    return effort * _MOST_WORK * _AS_SLOW_AS_A_LUT6[problem.goal.arity] / work


def full_work(problem: Problem, size: int) -> float:
    """Rounds times rows, for the first fit and the last together."""
    useful = min(max(250 * len(problem.train), 1e5), 1.2e7)
    return min(problem.effort * useful, affordable_size(problem, max(1, size)))


@dataclass(frozen=True)
class Recipe:
    """`warmth` scales the softmax's temperature.

    `augment` is 0 for none; else the strength of an image's warps, or the trust in the teacher.
    """

    size: int
    depth: int | None
    warmth: float
    augment: float
    coarse: bool

    def gain(self, shape: Shape) -> float:
        """The more votes a class has, the less evidence each one is."""
        votes = self.size / like_luts(4, shape.goal) / shape.classes
        votes = min(votes, self.bounds(shape)[1] or votes)
        return 9.6 / (VOTE * max(1.0, votes) ** 0.66 * self.warmth)

    def bounds(self, shape: Shape) -> tuple[int, int | None]:
        """The most levels before the counters and the most taps of one, to keep to the depth."""
        usual = _LEVELS[shape.goal.arity] + int(np.median(shape.inputs.levels))
        if self.depth is None:
            return usual, None

        def levels_left(taps: int) -> int:
            assert self.depth is not None
            return self.depth - _decoder_depth(shape.classes, taps, shape.goal.arity)

        counters = shape.classes if shape.classes > 2 else 1
        taps = max(1, math.ceil(2 * self.size / like_luts(4, shape.goal) / counters))
        while taps > 1 and levels_left(taps) < min(usual, max(2, self.depth // 3)):
            taps = taps * 7 // 8
        return max(1, min(usual, levels_left(taps))), taps

    def schedule(self, shape: Shape, supply: Supply, work: float, start: float) -> Schedule:
        luts = self.size / like_luts(1000, shape.goal) * 1000
        # Noise limits a step, so work goes to rows more than to rounds, and most so at the end.
        rows = math.sqrt(2200 * work / (1 - start))
        rows = min(rows, _MOST_ROWS, _MOST_SCORES / shape.classes)
        met = min(rows * 2.5 ** (start / 2), max(64 * supply.words, 4000))
        is_wide = shape.goal.arity > 2
        levels, most_taps = self.bounds(shape)
        return Schedule(
            size=self.size,
            rounds=max(3, round(work / met)),
            start=start,
            gain=self.gain(shape),
            rows=(rows / 1.6, rows * 1.6),
            pulls=(min(rows / 20, 4000), min(rows / (2 if is_wide else 4), 28_000)),
            # In a large network one table matters less, while the noise is the same.
            caution=min(2.0, luts / (1200 if is_wide else 2500)),
            births=24 + int(self.size * (0.15 if is_wide else 0.25)),
            tap_share=0.2 if is_wide else 0.1,
            offers=MOST_OFFERS // (1 if is_wide and len(shape.inputs) > 400 else 2),
            levels=levels,
            most_taps=most_taps,
            is_robust=not supply.is_soft,
        )


@cache
def _decoder_depth(classes: int, taps: int, arity: int) -> int:
    labels = np.arange(classes).repeat(taps) if classes > 2 else np.ones(taps, np.int64)
    biases = np.arange(classes) % 7 if classes > 2 else np.array([taps * VOTE // 2, 0])
    tally = Tally(labels, np.full(len(labels), VOTE), biases, None if classes > 2 else 1)
    builder = Builder(len(labels))
    answer, _ = tally.build(builder, [builder.input(tap) for tap in range(len(labels))], arity)
    return builder.finish(answer).depth
