"""A trained voting circuit, with all that is needed to train it further."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learnsynth.base.seeds import stream
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.annealing import State, anneal
from learnsynth.learners.vote.circuit import Shape, VotingCircuit
from learnsynth.learners.vote.recipe import Recipe
from learnsynth.learners.vote.supply import Supply, supply_of
from learnsynth.logic.builder import Builder


@dataclass(frozen=True)
class Vote:
    """`supply` is what it was last fitted to. `others` are the other sizes that were trained."""

    problem: Problem
    supply: Supply
    recipe: Recipe
    circuit: VotingCircuit
    price: float
    others: tuple["Vote", ...] = ()

    @classmethod
    def untrained(cls, problem: Problem, shape: Shape, supply: Supply, recipe: Recipe) -> "Vote":
        state = State.empty(shape)
        return cls(problem, supply, recipe, VotingCircuit(shape, state.network), state.price)

    def train(self, start: float = 0.0, share: float = 1.0) -> Iterator["Vote"]:
        """Each round's result, from `start` along the schedule, in `share` of its rounds."""
        problem, shape = self.problem, self.circuit.shape
        schedule = self.recipe.schedule(shape)
        schedule = replace(schedule, start=start, rounds=max(3, round(share * schedule.rounds)))
        generator = stream(problem.seed, "vote", self.recipe.size, self.size)
        first = State(self.circuit.network, self.price)
        for state in anneal(shape, first, self.supply, schedule, generator, problem.jobs):
            circuit = VotingCircuit(shape, state.network.copy())
            yield replace(self, circuit=circuit, price=state.price, others=())
            if problem.stop:
                return

    def trained(self, start: float = 0.0, share: float = 1.0) -> "Vote":
        *_, last = self.train(start, share)
        return last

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
            "rounds": recipe.rounds,
            "warmth": recipe.warmth,
            "augment": recipe.augment,
        }

    @property
    def score_port(self) -> tuple[int, bool]:
        """The margin's width, and whether it is signed."""
        shape = self.circuit.shape
        answer = (shape.classes - 1).bit_length()
        return len(self.circuit.decoder.outputs) - answer, shape.positive is not None

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self.circuit.votes(values).argmax(axis=0)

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
        supply = supply_of(self.circuit.shape, rows, self.recipe.augment, self.problem.seed)
        return replace(self, supply=supply).trained(0.6, 0.3)

    def resize(self, size: int, depth: int | None = None) -> "Vote":
        return replace(self, recipe=replace(self.recipe, size=size)).trained(0.85, 0.1)

    def ladder(self) -> Sequence["Vote"]:
        return sorted([self, *self.others], key=lambda vote: vote.size)
