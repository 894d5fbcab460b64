"""Distillation: an ensemble gives soft labels to many synthetic samples of a table.

On a small table it also stands in for the validation rows, which are too few to choose by.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth._utils.statistics import effective_count
from learnsynth._utils.threads import in_threads
from learnsynth.data.rows import Rows
from learnsynth.learners.distillation.augmentation import drawn_by_weight, jitter, neighbours_of
from learnsynth.learners.distillation.scaling import Scaler
from learnsynth.learners.problem import Candidate, Problem
from learnsynth.learners.terms import ScoreTerm
from learnsynth.learners.vote.ensemble import (
    LINEAR,
    MEMBERS,
    SMALL_TABLE_MEMBERS,
    Scaled,
    fit_member,
    probabilities_of,
)
from learnsynth.learners.vote.loss import brier_losses
from learnsynth.learners.vote.tuning import Tuned
from learnsynth.options import Scope

_ROWS_AT_A_TIME = 1 << 14


def can_teach(problem: Problem) -> bool:
    """Beyond this a teacher would be slow, and the real rows are enough."""
    rows, fields = problem.train.values.shape
    is_small = rows <= Tuned.teacher_rows and rows * fields <= Tuned.teacher_cells
    return is_small and 1 < problem.classes <= Tuned.teacher_classes


def is_small_table(problem: Problem) -> bool:
    """Whether a teacher chooses for it. Rows that recur are merged, and count by their weight."""
    if problem.exact or problem.options.augment is False or problem.schema.inputs.is_warpable:
        return False
    if problem.signal is not None or problem.synthetic is not None:
        return False
    rows = max(len(problem.train), problem.train.weights.sum())
    return bool(rows <= Tuned.small_table_rows) and can_teach(problem)


@dataclass(frozen=True)
class SyntheticRows:
    """`probabilities` (classes, rows) are the teacher's, and `labels` those of the source rows."""

    values: np.ndarray
    probabilities: np.ndarray
    labels: np.ndarray

    def sharpened(self, problem: Problem) -> "SyntheticRows":
        if problem.options.first_given(Scope.MARGIN, "reject_rate") or problem.encoding.is_all_bits:
            return self
        # With no margin to give, logic should go to the teacher's answers and not to its doubts.
        # Rows of bits lie far apart, and there the doubts keep the student smooth.
        odds = self.probabilities**Tuned.sharpening
        return replace(self, probabilities=odds / odds.sum(axis=0))

    def targets(self, weight: float) -> np.ndarray:
        """Soft labels (classes, rows): the teacher's at this weight, plus the source's label."""
        targets = self.probabilities * np.float32(weight)
        targets[self.labels, np.arange(len(self.labels))] += 1 - weight
        return targets


@dataclass(frozen=True)
class Teacher:
    """The mean of its members' probabilities, each at its share.

    They are fitted without the classes' mean weights, which would only distort a rare class's
    neighbourhood; those weights then scale the probabilities.
    """

    problem: Problem
    rows: Rows
    scaled: Scaled
    members: dict[str, Any]
    shares: Mapping[str, float]
    class_weights: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Teacher":
        """On the training rows, with the shares that rows which its members did not see choose."""
        is_small = is_small_table(problem)
        is_additive = any(isinstance(term, ScoreTerm) for term in problem.derived_terms)
        names = SMALL_TABLE_MEMBERS if is_small else MEMBERS + (LINEAR,) * is_additive
        teacher = cls.fit(problem, problem.train, dict.fromkeys(names, 1.0))
        shares = teacher._shares_by_left_out_rows() if is_small else teacher._best_subset()
        members = {name: teacher.members[name] for name in shares}
        return replace(teacher, members=members, shares=shares)

    @classmethod
    def fit(cls, problem: Problem, rows: Rows, shares: Mapping[str, float]) -> "Teacher":
        rows = rows[
            stream(problem.seed, "teacher").permutation(len(rows))[: Tuned.max_teacher_rows]
        ]
        scaled = Scaled(Scaler.fit(problem.encoding, rows.values), rows.values)
        counts = np.bincount(rows.labels, minlength=problem.classes)
        class_weights = np.bincount(rows.labels, rows.weights, len(counts)) / counts.clip(1)
        even = replace(rows, weights=rows.weights / class_weights[rows.labels])

        def fit(name: str) -> Any:
            return fit_member(name, problem, even, scaled.for_member(name))

        members = dict(zip(shares, in_threads(fit, shares, problem.jobs), strict=True))
        return cls(problem, rows, scaled, members, shares, class_weights)

    def refit(self, rows: Rows) -> "Teacher":
        return Teacher.fit(self.problem, rows, self.shares)

    def synthesize(self) -> SyntheticRows:
        """The rows that a student learns from."""
        problem, rows = self.problem, len(self.rows)
        if is_small_table(problem):
            wanted = np.clip(Tuned.small_synthetic_per_row * rows, *Tuned.small_synthetic)
        else:
            wanted = min(Tuned.max_synthetic, Tuned.synthetic_per_row * rows)
        return self._jittered(wanted * min(problem.effort, 4), "synthetic").sharpened(problem)

    def soft_label_weight(self) -> float:
        """The more validation rows it gets wrong, the noisier is the label of a sample's source."""
        valid = self.problem.valid
        answers = self._combined(self._by_member(valid.values)).argmax(axis=0)
        error = 1 - self.problem.accuracy(answers, valid)
        return round(float(np.interp(error, *Tuned.soft_label_curve)), 2)

    def regret(self, candidate: Candidate) -> float:
        """The accuracy that it expects the candidate to lose to itself, on fresh synthetic rows."""
        probabilities, answers = self._fresh.probabilities, candidate.predict(self._fresh.values)
        losses = probabilities.max(axis=0) - probabilities[answers, np.arange(len(answers))]
        return float(losses.mean(dtype=np.float64))

    @cached_property
    def left_out(self) -> tuple[Rows, np.ndarray]:
        """A small table's training and validation rows, and probabilities that did not see them."""
        rows, by_member = self._left_out_by_member
        return rows, self._combined([by_member[name] for name in self.shares])

    @cached_property
    def evidence(self) -> float:
        """In standard errors, how much more the left-out probabilities favour the true class.

        That is beside the same probabilities under shuffled labels.
        """
        rows, probabilities = self.left_out
        truths = rows.labels == np.arange(len(probabilities))[:, None]
        leanings, surprises = (
            each - np.average(each, axis=1, weights=rows.weights)[:, None]
            for each in (probabilities, truths)
        )
        # The variance under shuffling, which a rare class makes larger than the sample's own.
        spread = np.cov(truths, aweights=rows.weights, ddof=0)
        variance = np.square(rows.weights) @ (leanings * (spread @ leanings)).sum(axis=0)
        return float(rows.weights @ (leanings * surprises).sum(axis=0) / math.sqrt(variance + 1e-9))

    @cached_property
    def _fresh(self) -> SyntheticRows:
        wanted = np.clip(Tuned.fresh_per_row * len(self.rows), *Tuned.fresh_synthetic)
        return self._jittered(wanted, "fresh")

    @cached_property
    def _left_out_by_member(self) -> tuple[Rows, dict[str, np.ndarray]]:
        problem = self.problem
        valid = problem.valid[:0] if problem.valid is problem.train else problem.valid
        pairs = zip(self.members.items(), self._by_member(valid.values), strict=True)
        by_member = {name: np.hstack([model.left_out.T, own]) for (name, model), own in pairs}
        return self.rows + valid, by_member

    def _shares_by_left_out_rows(self) -> dict[str, float]:
        """A member's share falls with its excess loss, in units of that loss's noise."""
        rows, by_member = self._left_out_by_member
        losses = len(rows) * np.array(
            [brier_losses(self._weighed(each), rows).sum() for each in by_member.values()]
        )
        shares = np.exp(-Tuned.share_decay * (losses - losses.min()) / np.sqrt(1 + losses.min()))
        pairs = zip(by_member, shares.tolist(), strict=True)
        return {name: share for name, share in pairs if share >= Tuned.min_share}

    def _best_subset(self) -> dict[str, float]:
        """Those members whose mean does best on the validation rows."""
        valid = self.problem.valid
        by_member = dict(zip(self.members, self._by_member(valid.values), strict=True))

        def loss(shares: dict[str, float]) -> float:
            mean = np.sum([share * by_member[name] for name, share in shares.items()], axis=0)
            return brier_losses(self._weighed(mean), valid).sum()

        subsets = (subset for size in (3, 2, 1) for subset in combinations(MEMBERS, size))
        evenly = (dict.fromkeys(subset, 1.0) for subset in subsets)
        # With a rare class of great weight, the rows count for few.
        bonus = max(Tuned.member_bonus, 1 / math.sqrt(1 + effective_count(valid.weights)))
        best = min(evenly, key=lambda shares: loss(shares) * (1 - bonus) ** len(shares))
        if LINEAR not in by_member:
            return best
        # Alone, it also spares the others' time, so it needs only to be about as good.
        alone, rival = {LINEAR: 1.0}, min(best, best | {LINEAR: float(len(best))}, key=loss)
        return alone if loss(alone) * (1 - Tuned.linear_bonus) < loss(rival) else rival

    def _by_member(self, values: np.ndarray) -> np.ndarray:
        """Each member's probabilities, as float32 (members, classes, rows)."""
        classes = self.problem.classes
        result = np.empty((len(self.members), classes, len(values)), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _ROWS_AT_A_TIME)
            scaled = Scaled(self.scaled.scaler, values[part])
            for own, (name, model) in zip(result, self.members.items(), strict=True):
                own[:, part] = probabilities_of(model, scaled.for_member(name), classes)

        in_threads(fill, range(0, len(values), _ROWS_AT_A_TIME), self.problem.jobs)
        return result

    def _combined(self, by_member: np.ndarray | list[np.ndarray]) -> np.ndarray:
        """The ensemble's probabilities (classes, rows), from those of each member."""
        pairs = zip(self.shares.values(), by_member, strict=True)
        return self._weighed(np.asarray(sum(share * each for share, each in pairs)))

    def _weighed(self, probabilities: np.ndarray) -> np.ndarray:
        odds = (probabilities + 1e-9) * self.class_weights[:, None].astype(np.float32)
        return odds / odds.sum(axis=0)

    def _jittered(self, wanted: float, purpose: str) -> SyntheticRows:
        """Jittered copies of the rows, as many of each as its weight earns.

        Where a small table's rows recur, that share of them stays as it is.
        """
        problem, rows = self.problem, self.rows
        generator = stream(problem.seed, purpose)
        count = int(max(len(rows), min(wanted, Tuned.max_synthetic_cells / rows.values.shape[1])))
        chosen = drawn_by_weight(rows.weights, count, generator)
        step = Tuned.small_jitter_step if is_small_table(problem) else Tuned.jitter_step
        values = jitter(rows.values, self._neighbours, chosen, problem.encoding, generator, step)
        probabilities, labels = self._combined(self._by_member(values)), rows.labels[chosen]
        if is_small_table(problem):
            copies = slice(round(problem.recurrence * count))
            values[copies] = rows.values[chosen[copies]]
            probabilities[:, copies] = labels[copies] == np.arange(problem.classes)[:, None]
        shuffled = generator.permutation(count)
        return SyntheticRows(values[shuffled], probabilities.take(shuffled, 1), labels[shuffled])

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return neighbours_of(self.scaled.ranks, self.problem.jobs)
