"""Running learners. `auto` runs those that can plausibly win, judged by work and never by time."""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import task
from learnsynth._utils.statistics import SIGNIFICANT, PairedTest
from learnsynth.data.rows import Rows
from learnsynth.data.tasks import Classification
from learnsynth.learners.output_codes import OutputCode
from learnsynth.learners.problem import Candidate, Constant, Problem
from learnsynth.learners.registry import LEARNERS
from learnsynth.learners.size_estimates import size_of_gates
from learnsynth.learners.vote.search import scout_vote
from learnsynth.options import Options
from learnsynth.training.precompile import Precompiler

# The further standard errors that a biased entry needs to be clearly better than chance.
_BIAS = 1.0


@dataclass(frozen=True)
class Entry:
    """A learner's candidate. `wanted` is the size that it came to, before any cut to the goal."""

    problem: Problem
    learner: str
    candidate: Candidate
    wanted: int

    @classmethod
    def majority(cls, problem: Problem) -> "Entry":
        return cls(problem, "constant", Constant(problem, problem.train), 0)

    @cached_property
    def losses(self) -> np.ndarray:
        """For each validation row."""
        return self.problem.validation_losses(self.candidate)

    @property
    def size(self) -> int:
        return self.candidate.size

    @property
    def validation_accuracy(self) -> float:
        return float(np.average(self.losses == 0, weights=self.problem.valid.weights))

    @property
    def errors(self) -> float:
        """On the validation rows, with their weights scaled to a mean of 1."""
        return (1 - self.validation_accuracy) * len(self.losses)

    @property
    def is_biased(self) -> bool:
        """Whether its validation accuracy has a selection bias."""
        return self.learner in LEARNERS and LEARNERS[self.learner].selects_on_validation

    @property
    def has_learned(self) -> bool:
        """Whether it clearly beats the most common answer."""
        return self.against(Entry.majority(self.problem)).is_better(
            SIGNIFICANT + _BIAS * self.is_biased
        )

    def against(self, other: "Entry") -> PairedTest:
        return PairedTest.of(self.losses, other.losses, self.problem.valid.weights)

    def refit(self, rows: Rows | None) -> Candidate:
        """Its candidate trained again on these rows, unless that fits them worse."""
        problem = self.problem
        if rows is None or problem.stop:
            return self.candidate
        with task(f"Fitting all rows with {self.learner}"):
            refitted = self.candidate.refit(rows)
        return max(self.candidate, refitted, key=lambda each: problem.accuracy_of(each, rows))

    def with_candidate(self, candidate: Candidate) -> "Entry":
        if candidate is self.candidate:
            return self
        return Entry(self.problem, self.learner, candidate, candidate.size)


# Rows times tests times learned bits. Below this, a tree learner costs little beside vote.
_LITTLE_WORK = 50_000_000
# Beyond this at an effort of 1, the slower tree learners stay out; and beyond so many learned bits,
# so do those that work on a sample of the rows.
_MUCH_WORK, _MANY_BITS = 2_000_000_000, 32
# On fewer rows, learners cost little and validation tells little, so more of them run.
_FEW_ROWS = 4000
# A circuit of this many gates that errs on at most this share leaves vote nothing to win.
_SMALL_GATES, _NEXT_TO_NONE = 500, 0.002
# The steps after which a learner on trial is first judged. Muesli's step is a single node.
_TRIAL_STEPS = {"graft": 2, "graph": 1, "fulfringe": 4, "muesli": 32, "dcfringe": 4, "fringe": 4}
_NEAR = 1.15
# Above this accuracy there is so little left to win that vote's scout must lead at once.
_CLEAN = 0.99
# In standard errors.
_FAR_AHEAD_OF_A_SCOUT = 2.5


@dataclass
class Race:
    """`uncut` has the entries before any cut to the goal. `passed_over` says why one is absent."""

    problem: Problem
    entries: dict[str, Entry] = field(default_factory=dict)
    uncut: list[Entry] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    is_won: bool = False

    @property
    def leader(self) -> Entry:
        return min(self.entries.values(), key=lambda entry: (entry.errors, entry.size))

    @property
    def found_nothing(self) -> bool:
        """Whether neither the validation rows nor graft's count of bits shows anything learned."""
        problem = self.problem
        if problem.exact or not _has_classes(problem) or "graft" not in self.entries:
            return False
        if any(each.has_learned for each in self.uncut):
            return False
        graft = next(each for each in self.uncut if each.learner == "graft")
        answers = graft.candidate.predict(problem.train.values)
        return bool((answers == answers[0]).all())

    def run(self, name: str, *, on_trial: bool = False) -> None:
        """On trial, a learner is dropped as soon as it is not catching up with the best."""
        if self._is_over(name):
            return
        earlier = math.inf
        with task(f"Learning with {name}") as update:
            for step, candidate in enumerate(LEARNERS[name](self.problem), 1):
                update(f"step {step}")
                if on_trial and step.bit_count() == 1 and 2 * step >= _TRIAL_STEPS[name]:
                    entry = self._entry(name, candidate)
                    if step >= _TRIAL_STEPS[name] and not self._may_catch_up(earlier, entry.errors):
                        self._drop(entry, f"too far behind after step {step}")
                        return
                    earlier = entry.errors
            self.entries[name] = self._entry(name, candidate)
        self.uncut.append(self.entries[name].with_candidate(candidate))
        # Graft looks for the smallest circuit, so no other learner betters one that is exact.
        self.is_won |= name == "graft" and _is_exact_on_many_rows(self.entries[name])

    def run_vote(self, compiler: Precompiler) -> None:
        problem = self.problem
        small, few = size_of_gates(_SMALL_GATES, problem.goal), _NEXT_TO_NONE * len(problem.valid)
        if not _has_classes(problem):
            self.passed_over["vote"] = "it learns classes only"
        elif problem.exact:
            self.passed_over["vote"] = "every row is to be fitted"
        elif any(each.errors <= few and each.size <= small for each in self.entries.values()):
            self.passed_over["vote"] = "a small circuit makes next to no validation error"
        elif not self._is_over("vote"):
            compiler.wait_for_vote()
            if self._vote_may_win():
                self.run("vote")

    def run_if_near(self, name: str, relative: str, *, on_trial: bool) -> None:
        """On trial, it is worth the time only where its relative leads."""
        errors = self.entries[relative].errors if relative in self.entries else math.inf
        if self._is_over(name):
            return
        if not (errors <= self.leader.errors + 1 if on_trial else self._is_near(errors)):
            self.passed_over[name] = f"{relative} was behind"
        elif _is_too_slow(name, self.problem):
            self.passed_over[name] = "it would take too long on so much data"
        else:
            self.run(name, on_trial=on_trial)

    def _vote_may_win(self) -> bool:
        """Vote is slow, so where the rows look like logic or like noise, a scout goes first."""
        leader, found_nothing = self.leader, self.found_nothing
        errors = [self.entries[name].errors for name in ("graft", "graph") if name in self.entries]
        is_logic = any(map(self._is_near, errors)) and len(self.problem.train) >= _FEW_ROWS
        if not is_logic and not found_nothing:
            return True
        with task("Trying vote"):
            scout = self._entry("vote", scout_vote(self.problem))
        if found_nothing:
            is_behind = not scout.has_learned
        elif leader.validation_accuracy >= _CLEAN and leader.size < scout.size:
            is_behind = not scout.against(leader).is_better(1)
        else:
            is_behind = leader.against(scout).is_better(
                _FAR_AHEAD_OF_A_SCOUT
            ) and not self._is_near(scout.errors)
        if is_behind:
            self._drop(scout, "too far behind in a short trial")
        return not is_behind

    def _is_over(self, name: str) -> bool:
        """If it is, that is why this learner is passed over."""
        if self.entries and self.problem.stop:
            self.passed_over[name] = f"stopped by {self.problem.stop.reason}"
        elif self.is_won:
            self.passed_over[name] = "graft is right on every row"
        return name in self.passed_over

    def _drop(self, entry: Entry, reason: str) -> None:
        self.passed_over[entry.learner] = f"{reason}, at {entry.validation_accuracy:.2%}"

    def _entry(self, name: str, candidate: Candidate) -> Entry:
        return Entry(self.problem, name, _within_goal(candidate, self.problem), candidate.size)

    def _is_near(self, errors: float) -> bool:
        best = self.leader.errors
        return errors <= _NEAR * best + math.sqrt(1 + best)

    def _may_catch_up(self, earlier: float, errors: float) -> bool:
        """Whether two more doublings of the work, each gaining as the last did, draw level."""
        best = self.leader.errors
        gain = 1 / _NEAR if earlier == math.inf else min(1, errors / max(earlier, 1))
        return errors * gain**2 <= best + math.sqrt(1 + best)


def run_race(problem: Problem, *, may_start_tools: bool = False) -> Race:
    """Run the learner that the options name, or for `auto` all that can plausibly win."""
    race, learner = Race(problem), _learner_for(problem)
    if learner != "auto":
        race.run(learner)
        return race
    may_vote = _has_classes(problem) and not problem.exact
    with Precompiler(problem, is_wanted=may_start_tools and may_vote) as compiler:
        _run_auto(race, compiler)
    return race


def run_learner(problem: Problem, learner: str) -> Entry:
    """Its last candidate, with no cut to the goal."""
    with task(f"Learning with {learner}"):
        candidate = deque(LEARNERS[learner](problem), maxlen=1)[0]
    return Entry(problem, learner, candidate, candidate.size)


def _learner_for(problem: Problem) -> str:
    """A score and an operating point need a margin, as does rejection without spare codewords."""
    options, classes = problem.options, problem.classes
    rejects_by_margin = (
        options.reject_rate is not None
        and not OutputCode.named(options.code, classes).has_spare_words
    )
    if options.learner == "auto":
        return "vote" if rejects_by_margin or options.first_given(*Options.FOR_MARGINS) else "auto"
    if rejects_by_margin and not LEARNERS[options.learner].has_margin:
        remedy = "" if classes == 2 else ", or --code hadamard"
        raise InputError(
            f"--reject-rate: with {classes} classes, every answer of {options.learner} is a "
            f"codeword, so none is in doubt; use --learner vote or auto{remedy}"
        )
    return options.learner


def _has_classes(problem: Problem) -> bool:
    return isinstance(problem.schema.task, Classification)


def _run_auto(race: Race, compiler: Precompiler) -> None:
    problem = race.problem
    race.run("id3")
    is_large = _work(problem) > _LITTLE_WORK and _has_classes(problem) and not problem.exact
    if is_large:
        race.run_vote(compiler)
        race.run("fulfringe", on_trial=True)
        race.run_if_near("muesli", "fulfringe", on_trial=True)
        race.run_if_near("graft", "fulfringe", on_trial=True)
        race.run_if_near("graph", "id3", on_trial=True)
    else:
        has_many_rows = len(problem.train) >= _FEW_ROWS and not problem.exact
        race.run("graft")
        race.run("fulfringe")
        race.run("graph", on_trial=True)
        race.run_vote(compiler)
        if has_many_rows:
            race.run_if_near("muesli", "fulfringe", on_trial=True)
        else:
            race.run("muesli")
    # Their patterns are among Fulfringe's, so they beat it only by a little.
    for name in ("dcfringe", "fringe"):
        race.run_if_near(name, "fulfringe", on_trial=is_large)
    race.passed_over["marchand"] = "it runs only when it is named"


def _is_exact_on_many_rows(entry: Entry) -> bool:
    problem = entry.problem
    if entry.errors or problem.exact or len(problem.train) < _FEW_ROWS:
        return False
    return problem.accuracy_of(entry.candidate, problem.train) == 1


def _is_too_slow(name: str, problem: Problem) -> bool:
    effort = max(1, problem.effort)
    if name in ("graft", "graph"):
        return problem.learned_bits > _MANY_BITS * effort
    return _work(problem) > _MUCH_WORK * effort


def _work(problem: Problem) -> int:
    return len(problem.train) * len(problem.bank) * problem.learned_bits


def _within_goal(candidate: Candidate, problem: Problem) -> Candidate:
    limit, depth = problem.goal.limit or candidate.size, problem.goal.max_depth
    if candidate.size <= limit and depth is None:
        return candidate
    return candidate.resize(min(limit, candidate.size), depth)
