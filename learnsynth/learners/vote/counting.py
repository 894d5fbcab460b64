"""From taps to answers: the counters, the argmax and the margin, in numbers and in gates."""

from dataclasses import dataclass, replace

import numpy as np

from learnsynth.logic.arithmetic import (
    add_up,
    at_least,
    constant,
    difference,
    tournament,
    widened,
)
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Stage


@dataclass(frozen=True)
class Tally:
    """Tap t adds `weights[t]`, a power of two, to class `classes[t]`, on top of `biases`.

    The most votes win, and a tie goes to the lowest index. With `positive`, the margin is that
    class's lead over the others, plus one where it would win a tie.
    """

    classes: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    positive: int | None

    def margins(self, votes: np.ndarray) -> np.ndarray:
        """From (classes, rows)."""
        if self.positive is None:
            second, first = np.partition(votes, -2, axis=0)[-2:]
            return first - second
        rivals = votes - (np.arange(len(votes)) > self.positive)[:, None]
        return votes[self.positive] - np.delete(rivals, self.positive, axis=0).max(axis=0)

    def build(self, builder: Builder, taps: list[int], arity: int) -> tuple[list[int], list[int]]:
        """The bits of `y`, and of the margin, which is signed if there is a positive class."""
        builder.stage = Stage.DECODER
        terms = [
            [FALSE] * (weight.bit_length() - 1) + [tap]
            for tap, weight in zip(taps, self.weights.tolist(), strict=True)
        ]
        if len(self.biases) == 2:
            return self._build_two(builder, terms, arity)
        by_class: list[list[list[int]]] = [[] for _ in self.biases]
        for label, term in zip(self.classes.tolist(), terms, strict=True):
            by_class[label].append(term)
        counts = [
            add_up(builder, [*own, constant(bias, bias.bit_length())], arity)
            for own, bias in zip(by_class, (self.biases - self.biases.min()).tolist(), strict=True)
        ]
        standing = tournament(builder, counts, arity)
        if self.positive is None:
            margin = difference(builder, standing.first, standing.second, arity)[:-1]
            return standing.winner, margin or [FALSE]
        # The lowest bit settles a tie between a rival before the positive class and one after it.
        rivals = [
            [int(label < self.positive), *count]
            for label, count in enumerate(counts)
            if label != self.positive
        ]
        is_before, *best = tournament(builder, rivals, arity).first
        own = add_up(builder, [counts[self.positive], [is_before ^ 1]], arity)
        return standing.winner, difference(builder, own, best, arity)

    def leads(self, votes: np.ndarray) -> np.ndarray:
        """The winner's votes less the runner-up's, whichever class is positive."""
        return replace(self, positive=None).margins(votes)

    def build_lead_under(self, builder: Builder, taps: list[int], arity: int, least: int) -> int:
        """Whether the lead is under `least`. The builder shares the counters with `build`."""
        if len(self.biases) > 2:
            _, lead = replace(self, positive=None).build(builder, taps, arity)
            return at_least(builder, lead, least) ^ 1
        _, margin = self.build(builder, taps, arity)
        unsigned = [*margin[:-1], margin[-1] ^ 1]
        tie = 2 ** (len(margin) - 1) + (self.positive == 0)
        low, high = (at_least(builder, unsigned, max(0, tie + end)) for end in (1 - least, least))
        return builder.and_(low, high ^ 1)

    def _build_two(
        self, builder: Builder, terms: list[list[int]], arity: int
    ) -> tuple[list[int], list[int]]:
        """One counter: a vote against the positive class is an inverted vote for it."""
        assert self.positive is not None
        against = self.classes != self.positive
        for term, is_against in zip(terms, against.tolist(), strict=True):
            term[-1] ^= is_against
        count = add_up(builder, terms, arity)
        lowest = int(self.margins(self.biases[:, None])[0] - self.weights[against].sum())
        highest = lowest + int(self.weights.sum())
        width = 1 + max(abs(lowest), abs(highest)).bit_length()
        margin = widened(add_up(builder, [count, constant(lowest, width)], arity), width)[:width]
        return [at_least(builder, count, max(0, 1 - lowest)) ^ self.positive ^ 1], margin
