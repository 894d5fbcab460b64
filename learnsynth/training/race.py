"""Running learners. `auto` runs those that can plausibly win, judged by work and never by time."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learnsynth.base.progress import task
from learnsynth.learners.estimates import size_of_gates
from learnsynth.learners.problem import Candidate, Problem
from learnsynth.learners.registry import LEARNERS

# Rows times tests times learned bits. Below this, a tree learner costs little beside vote.
_LITTLE_WORK = 50_000_000
# A circuit of this many gates that makes no error leaves vote nothing to win.
_SMALL_GATES = 500
# The steps after which a learner on trial is first judged. Muesli's step is a single node.
_TRIAL_STEPS = {"fulfringe": 4, "muesli": 32, "dcfringe": 4, "fringe": 4}
_NEAR = 1.15


@dataclass(frozen=True)
class Entry:
    """A learner's candidate. `wanted` is the size that it came to, before any cut to the goal."""

    problem: Problem
    learner: str
    candidate: Candidate
    wanted: int

    @cached_property
    def right(self) -> np.ndarray:
        """Whether it gets each validation row right."""
        valid = self.problem.valid
        return self.problem.right(self.candidate.predict(valid.values), valid)

    @property
    def size(self) -> int:
        return self.candidate.size

    @property
    def validation_accuracy(self) -> float:
        return float(np.average(self.right, weights=self.problem.valid.weights))

    @property
    def errors(self) -> float:
        """On the validation rows, with their weights scaled to a mean of 1."""
        return (1 - self.validation_accuracy) * len(self.right)

    def with_candidate(self, candidate: Candidate) -> "Entry":
        if candidate is self.candidate:
            return self
        return Entry(self.problem, self.learner, candidate, candidate.size)


@dataclass
class Race:
    """`uncut` has the entries before any cut to the goal. `passed_over` says why one is absent."""

    problem: Problem
    entries: dict[str, Entry] = field(default_factory=dict)
    uncut: list[Entry] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)

    @property
    def fewest_errors(self) -> float:
        return min(entry.errors for entry in self.entries.values())

    def run(self, name: str, *, on_trial: bool = False) -> None:
        """On trial, a learner is dropped as soon as it is not catching up with the best."""
        if self.entries and self.problem.stop:
            self.passed_over[name] = f"stopped by {self.problem.stop.reason}"
            return
        earlier = math.inf
        with task(f"Learning with {name}") as update:
            for step, candidate in enumerate(LEARNERS[name](self.problem), 1):
                update(f"step {step}")
                if on_trial and step.bit_count() == 1 and 2 * step >= _TRIAL_STEPS[name]:
                    errors = self._entry(name, candidate).errors
                    if step >= _TRIAL_STEPS[name] and not self._may_catch_up(earlier, errors):
                        self.passed_over[name] = f"too far behind after {step} steps"
                        return
                    earlier = errors
            self.entries[name] = self._entry(name, candidate)
        self.uncut.append(self.entries[name].with_candidate(candidate))

    def run_vote(self) -> None:
        small = size_of_gates(_SMALL_GATES, self.problem.goal)
        if self.problem.patterns is not None:
            self.passed_over["vote"] = "it learns classes only"
        elif self.problem.exact:
            self.passed_over["vote"] = "every row is to be fitted"
        elif any(each.right.all() and each.size <= small for each in self.entries.values()):
            self.passed_over["vote"] = "a small circuit makes no validation error"
        else:
            self.run("vote")

    def run_if_fulfringe_is_near(self, name: str, *, on_trial: bool) -> None:
        """A large problem is worth the time only where Fulfringe leads."""
        fulfringe = self.entries.get("fulfringe")
        errors = fulfringe.errors if fulfringe else math.inf
        is_near = errors <= self.fewest_errors + 1 if on_trial else self._is_near(errors)
        if self.problem.stop or is_near:
            self.run(name, on_trial=on_trial)
        else:
            self.passed_over[name] = "fulfringe was behind"

    def _entry(self, name: str, candidate: Candidate) -> Entry:
        return Entry(self.problem, name, _within_goal(candidate, self.problem), candidate.size)

    def _is_near(self, errors: float) -> bool:
        best = self.fewest_errors
        return errors <= _NEAR * best + math.sqrt(1 + best)

    def _may_catch_up(self, earlier: float, errors: float) -> bool:
        """Whether two more doublings of the work, each gaining as the last did, draw level."""
        best = self.fewest_errors
        return errors * min(1, errors / max(earlier, 1)) ** 2 <= best + math.sqrt(1 + best)


def run_race(problem: Problem, learner: str) -> Race:
    race = Race(problem)
    if learner != "auto":
        race.run(learner)
        return race
    race.run("id3")
    is_large = _work(problem) > _LITTLE_WORK and problem.patterns is None and not problem.exact
    if is_large:
        race.run_vote()
        race.run("fulfringe", on_trial=True)
        race.run_if_fulfringe_is_near("muesli", on_trial=True)
    else:
        race.run("fulfringe")
        race.run("muesli")
        race.run_vote()
    # Their patterns are among Fulfringe's, so they beat it only by a little.
    for name in ("dcfringe", "fringe"):
        race.run_if_fulfringe_is_near(name, on_trial=is_large)
    race.passed_over["marchand"] = "it runs only when it is named"
    return race


def _work(problem: Problem) -> int:
    return len(problem.train) * len(problem.bank) * max(1, problem.classes - 1)


def _within_goal(candidate: Candidate, problem: Problem) -> Candidate:
    limit, depth = problem.goal.limit or candidate.size, problem.goal.max_depth
    if candidate.size <= limit and depth is None:
        return candidate
    return candidate.resize(min(limit, candidate.size), depth)
