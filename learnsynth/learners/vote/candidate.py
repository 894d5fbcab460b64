"""A trained voting circuit, with all that is needed to train it further."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from learnsynth.base.seeds import stream
from learnsynth.data.rows import Rows, in_batches
from learnsynth.learners.vote.annealing import State, anneal
from learnsynth.learners.vote.circuit import VotingCircuit
from learnsynth.learners.vote.course import Course
from learnsynth.learners.vote.loss import to_chances
from learnsynth.learners.vote.recipe import Recipe, full_work
from learnsynth.learners.vote.scoring import brier_losses
from learnsynth.logic.builder import Builder

# A size within this factor needs only the cold end of the schedule.
_NEAR = 1.2


@dataclass(frozen=True)
class Vote:
    """`others` are the other sizes that were trained."""

    course: Course
    recipe: Recipe
    circuit: VotingCircuit
    price: float
    others: tuple["Vote", ...] = ()

    @classmethod
    def untrained(cls, course: Course, recipe: Recipe) -> "Vote":
        shape = course.shape(coarse=recipe.coarse)
        state = State.empty(shape)
        return cls(course, recipe, VotingCircuit(shape, state.network), state.price)

    def train(self, work: float, start: float = 0.0, *, alone: bool = True) -> Iterator["Vote"]:
        """Each round's result, from `start` along the schedule. The last is within its size.

        `work` is rounds times rows. Unless it trains `alone`, it keeps to one thread.
        """
        problem, shape, recipe = self.course.problem, self.circuit.shape, self.recipe
        supply = self.course.supply(recipe.augment, coarse=recipe.coarse)
        schedule = recipe.schedule(shape, supply, work, start)
        generator = stream(problem.seed, "vote", recipe.size, self.size)
        first, jobs = State(self.circuit.network, self.price), problem.jobs if alone else 1
        for state in anneal(shape, first, supply, schedule, generator, jobs, problem.stop):
            circuit = VotingCircuit(shape, state.network.copy())
            yield replace(self, circuit=circuit, price=state.price, others=())

    def trained(self, work: float, start: float = 0.0, *, alone: bool = True) -> "Vote":
        return deque(self.train(work, start, alone=alone), maxlen=1)[0]

    @property
    def full_work(self) -> float:
        return full_work(self.course.problem, self.recipe.size)

    @cached_property
    def _row_losses(self) -> np.ndarray:
        """Each validation row's share of the weighted Brier score, at the best temperature."""
        valid = self.course.problem.valid
        votes = self.circuit.votes(valid.values).astype(np.float32)
        gain = self.recipe.gain(self.circuit.shape)

        def losses(factor: float) -> np.ndarray:
            chances = votes.copy()
            to_chances(chances, gain * factor)
            return brier_losses(chances, valid)

        return min(map(losses, (0.35, 0.5, 0.7, 1.0, 1.4)), key=np.sum)

    @property
    def validation_loss(self) -> float:
        return float(self._row_losses.sum())

    def beats(self, other: "Vote", standard_errors: float) -> bool:
        """Whether its validation loss is lower, by more than so much of the noise."""
        gains = other._row_losses - self._row_losses
        return bool(gains.sum() > standard_errors * np.linalg.norm(gains - gains.mean()))

    @property
    def size(self) -> int:
        return self.circuit.size

    @property
    def depth(self) -> int:
        return self.circuit.depth

    @property
    def settings(self) -> dict[str, Any]:
        recipe = self.recipe
        return {
            "votes": len(self.circuit.tally.classes),
            "warmth": round(recipe.warmth, 2),
            "augment": round(recipe.augment, 2),
            "top_bits_only": recipe.coarse,
        }

    @property
    def score_port(self) -> tuple[int, bool]:
        """The margin's width, and whether it is signed."""
        shape = self.circuit.shape
        answer = (shape.classes - 1).bit_length()
        return len(self.circuit.decoder.outputs) - answer, shape.positive is not None

    def predict(self, values: np.ndarray) -> np.ndarray:
        return in_batches(lambda batch: self.circuit.votes(batch).argmax(axis=0), values)

    def margins(self, values: np.ndarray) -> np.ndarray:
        return self.circuit.tally.margins(self.circuit.votes(values)).astype(np.int64)

    def doubts(self, values: np.ndarray) -> np.ndarray:
        return -self.circuit.tally.leads(self.circuit.votes(values)).astype(np.int64)

    def rejecting(self, limit: int) -> "Vote":
        return replace(self, circuit=replace(self.circuit, least_lead=-limit))

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        return self.circuit.build(builder, fields)

    def shifted(self, votes: int) -> "Vote":
        """With this many more votes for the positive class."""
        network = self.circuit.network.copy()
        network.biases[self.circuit.shape.positive] += votes
        return replace(self, circuit=replace(self.circuit, network=network))

    def refit(self, rows: Rows) -> "Vote":
        return replace(self, course=self.course.on(rows)).trained(0.45 * self.full_work, 0.5)

    def resize(self, size: int, depth: int | None = None) -> "Vote":
        shape, recipe = self.circuit.shape, replace(self.recipe, size=size, depth=depth)
        levels, taps = recipe.bounds(shape)
        resized = replace(self, recipe=recipe)
        if levels < self.recipe.bounds(shape)[0]:
            return Vote.untrained(self.course, recipe).trained(0.3 * resized.full_work)
        if self.size / _NEAR <= size <= self.size * _NEAR and taps == self.recipe.bounds(shape)[1]:
            return resized.trained(0.04 * resized.full_work, 0.9)
        return resized.trained(0.2 * resized.full_work, 0.5)

    def ladder(self, most: float = math.inf) -> Sequence["Vote"]:
        return sorted([self, *self.others], key=lambda vote: vote.size)
