"""Short trainings of a small network, which choose the settings on the validation rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.candidate import Vote
from learnsynth.learners.vote.course import Course
from learnsynth.learners.vote.recipe import Recipe, full_work, like_luts
from learnsynth.learners.vote.teacher import can_teach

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
    may_augment = problem.augment is not False and not problem.exact
    if course.canvas:
        coarse = _is_black_and_white(problem)
        return Recipe(
            size, problem.goal.max_depth, 1.2 if coarse else 2.0, 0.4 * may_augment, coarse
        )
    is_taught = may_augment and (problem.augment or can_teach(problem))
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
    if guess.augment and problem.augment is None:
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
