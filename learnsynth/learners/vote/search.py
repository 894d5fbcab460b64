"""The `vote` learner: hyperparameters by pilot runs, then the budget or a range of sizes."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth._utils.statistics import PairedTest
from learnsynth.data.rows import Rows, in_batches
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.annealing import State, anneal
from learnsynth.learners.vote.classifier import VotingCircuit
from learnsynth.learners.vote.data_cache import Course
from learnsynth.learners.vote.hyperparameters import Recipe, affordable_size, full_work, like_luts
from learnsynth.learners.vote.loss import brier_losses, to_chances
from learnsynth.learners.vote.teacher import can_teach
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
        weights = np.ones(len(self._row_losses))
        return PairedTest.of(self._row_losses, other._row_losses, weights).is_better(
            standard_errors
        )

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


# A setting must gain this many standard errors to displace the first guess; twice as many to
# end augmenting, which a small trial needs less than the full network does.
_CLEAR_GAIN = 1.0
# The teacher's share in the targets of made-up rows: at first, and for noisy labels.
_TRUST, _MORE_TRUST = 0.45, 0.85
_LEAST_EFFORT = 0.3
_SCOUT_WORK = 1e5


def has_trials(problem: Problem) -> bool:
    return problem.effort >= _LEAST_EFFORT and not problem.exact


def trial_work(problem: Problem, size: int) -> float:
    return min(5e5 * problem.effort**0.5, 0.3 * full_work(problem, size))


def first_guess(course: Course) -> Recipe:
    problem = course.problem
    luts = min(max(150, 50 * problem.classes), 600, 20 + len(problem.train) / 8)
    size = min(like_luts(luts, problem.goal), problem.goal.limit or 1 << 62)
    may_augment = problem.options.augment is not False and not problem.exact
    if course.canvas:
        coarse = _is_black_and_white(problem)
        return Recipe(
            size, problem.goal.max_depth, 1.2 if coarse else 2.0, 0.4 * may_augment, coarse
        )
    is_taught = may_augment and (problem.options.augment or can_teach(problem))
    warmth = round(2.4 * problem.classes**-0.2, 2)
    return Recipe(size, problem.goal.max_depth, warmth, _TRUST * bool(is_taught), False)


def scout_vote(problem: Problem) -> Vote:
    """The first guess, briefly trained on the rows as they are."""
    course = Course(problem, problem.train)
    return Vote.untrained(course, replace(first_guess(course), augment=0.0)).trained(_SCOUT_WORK)


def run_trials(course: Course) -> Vote:
    """Each setting is varied alone, and the best value of each is taken."""
    problem, guess = course.problem, first_guess(course)
    work = trial_work(problem, guess.size)

    def attempt(change: dict[str, Any], *, alone: bool) -> Vote:
        return Vote.untrained(course, replace(guess, **change)).trained(work, alone=alone)

    def attempt_unless_stopped(change: dict[str, Any]) -> Vote | None:
        return None if change and problem.stop else attempt(change, alone=len(changes) == 1)

    changes = [{}, *_alternatives(course, guess)]
    with ThreadPoolExecutor(problem.jobs) as pool:
        first, *others = pool.map(attempt_unless_stopped, changes)
    assert first is not None
    better = [
        (vote, change)
        for vote, change in zip(others, changes[1:], strict=True)
        if vote and vote.beats(first, _CLEAR_GAIN * (2 if change.get("augment") == 0 else 1))
    ]
    if not better:
        return first
    better.sort(key=lambda each: -each[0].validation_loss)
    best, change = better[-1]
    combined = {key: value for _, each in better for key, value in each.items()}
    if combined == change or problem.stop:
        return best
    return min(best, attempt(combined, alone=True), key=lambda vote: vote.validation_loss)


def _alternatives(course: Course, guess: Recipe) -> list[dict[str, Any]]:
    problem = course.problem
    if not has_trials(problem):
        return []
    changes: list[dict[str, Any]] = [{"warmth": round(guess.warmth * by, 2)} for by in (0.6, 1.7)]
    if guess.augment and problem.options.augment is None:
        changes.append({"augment": 0.0})
    if guess.augment:
        changes += [
            {"augment": each} for each in ((0.2, 0.65) if course.canvas else (_MORE_TRUST,))
        ]
    if course.canvas and problem.encoding.fields[0].width > 1:
        changes.append({"coarse": not guess.coarse})
    return changes


def _is_black_and_white(problem: Problem) -> bool:
    """Whether the top bit of a pixel tells nearly all of its variance."""
    pixels = problem.train.values[:: max(1, len(problem.train) // 500)].astype(np.float64)
    is_high = pixels >= 1 << max(0, int(pixels.max()).bit_length() - 1)
    if is_high.all() or not is_high.any():
        return False
    return bool(np.corrcoef(pixels.ravel(), is_high.ravel())[0, 1] ** 2 > 0.9)


# Twice the logic must cut the validation loss by this share, or the climb ends.
_WORTHWHILE = 0.02
_FEWEST_LUTS, _LUTS_A_CLASS = 6, 100
_MOST_ERRORS, _STRONGEST_WARP = 0.15, 0.8


def learn_vote(problem: Problem) -> Iterator[Vote]:
    course = Course(problem, problem.train)
    if problem.goal.limit is not None and not has_trials(problem):
        yield from _at_budget(Vote.untrained(course, first_guess(course)), problem.goal.limit)
        return
    trial = run_trials(course)
    yield trial
    if problem.goal.limit is None:
        yield from _climb_ladder(trial)
    else:
        yield from _fill_budget(trial, _telling_size(trial, problem.goal.limit))


def _telling_size(trial: Vote, limit: int) -> int:
    """In a race, the size beyond which the validation rows show no gain.

    Images are spared the search: they are slow to train, and always gain.
    """
    problem, vote = trial.course.problem, trial
    if problem.options.learner != "auto" or trial.course.canvas:
        return limit
    while 4 * vote.recipe.size <= limit and not problem.stop:
        work = trial_work(problem, trial.recipe.size)
        smaller, vote = vote, _scaled(vote, 2 * vote.recipe.size).trained(work, 0.3)
        losses, losses_before = map(problem.validation_losses, (vote, smaller))
        if not PairedTest.of(losses, losses_before, problem.valid.weights).is_better():
            return vote.recipe.size
    return limit


def _fill_budget(trial: Vote, limit: int) -> Iterator[Vote]:
    """Where the rows cannot make use of the whole budget, a smaller circuit is the last."""
    if trial.course.problem.stop:
        return
    best = yield from _at_budget(trial, limit)
    smaller = [trial]
    # The teacher's rows keep a large network from overfitting; few real ones do not.
    is_taught = trial.recipe.augment and not trial.course.canvas
    if not is_taught and not best.beats(trial, 1):
        smaller += _halves(best, trial.size // 4)
    rival = min(smaller, key=lambda vote: vote.validation_loss)
    yield rival if rival.beats(best, 3 if is_taught else 1.5) else best


def _at_budget(small: Vote, limit: int) -> Generator[Vote, None, Vote]:
    """A new network, with the settings of a small one. The last fit gets the rest of the work."""
    size = min(limit, _useful_size(small.course.problem))
    whole = Vote.untrained(small.course, _scaled(small, size).recipe)
    return (yield from _training(whole, 0.55 * whole.full_work, 0.0))


def _climb_ladder(trial: Vote) -> Iterator[Vote]:
    """Up from the trial while more logic pays, and down from it to a handful of tables."""
    problem, rungs = trial.course.problem, [trial]
    misses = 0
    # Each rung takes twice the time of the last, so this bounds the whole climb.
    affordable = 0.39 * affordable_size(problem, _rung_work(problem, trial.recipe.size))
    # Many classes need their votes, even if each is then trained less.
    needed = like_luts(_LUTS_A_CLASS * problem.classes, problem.goal)
    while not problem.stop and misses < 2:
        larger = _scaled(rungs[-1], 2 * rungs[-1].recipe.size)
        if larger.recipe.size > min(max(affordable, needed), _useful_size(problem)):
            break
        best = min(rungs, key=lambda rung: rung.validation_loss)
        rungs.append((yield from _training(larger, _rung_work(problem, larger.recipe.size), 0.3)))
        # One rung that gains nothing may be bad luck; one that clearly loses has overfitted.
        misses += rungs[-1].validation_loss > best.validation_loss * (1 - _WORTHWHILE)
        misses += best.beats(rungs[-1], 1)
    rungs += _halves(trial, like_luts(_FEWEST_LUTS, problem.goal))
    best = min(rungs, key=lambda vote: vote.validation_loss)
    yield replace(best, others=tuple(rung for rung in rungs if rung is not best))


def _halves(vote: Vote, smallest: int) -> list[Vote]:
    problem, halves = vote.course.problem, []
    while vote.size // 2 >= max(1, smallest) and not problem.stop:
        half = _scaled(vote, vote.size // 2)
        vote = half.trained(0.5 * _rung_work(problem, half.recipe.size), 0.5)
        halves.append(vote)
    return halves


def _training(vote: Vote, work: float, start: float) -> Generator[Vote, None, Vote]:
    for step in vote.train(work, start):
        yield step
    return step


def _useful_size(problem: Problem) -> int:
    """Many more tables than rows could only learn them by heart."""
    return like_luts(200 + len(problem.train), problem.goal)


def _rung_work(problem: Problem, size: int) -> float:
    return min(1e6 * problem.effort**0.5, 0.4 * full_work(problem, size))


def _scaled(vote: Vote, size: int) -> Vote:
    """On images, a larger network overfits more, and the more so the more rows it cannot get right.

    So it takes stronger warps and a warmer softmax.
    """
    recipe, problem = replace(vote.recipe, size=size), vote.course.problem
    if vote.course.canvas:
        growth = max(1, size) / max(1, vote.recipe.size)
        errors = min(_MOST_ERRORS, 1 - problem.accuracy_of(vote, problem.valid))
        augment = min(_STRONGEST_WARP, recipe.augment * growth ** (0.1 + 1.8 * errors))
        recipe = replace(recipe, warmth=recipe.warmth * growth**errors, augment=augment)
    return replace(vote, recipe=recipe)
