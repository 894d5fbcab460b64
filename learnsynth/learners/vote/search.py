"""The `vote` learner: settings by short trials, then the budget, or a ladder of sizes."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from learnsynth.learners.problem import SIGNIFICANT, Problem
from learnsynth.learners.vote.candidate import Vote
from learnsynth.learners.vote.course import Course
from learnsynth.learners.vote.recipe import affordable_size, full_work, like_luts
from learnsynth.learners.vote.trials import first_guess, has_trials, run_trials, trial_work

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
    if not problem.is_race or trial.course.canvas:
        return limit
    while 4 * vote.recipe.size <= limit and not problem.stop:
        work = trial_work(problem, trial.recipe.size)
        smaller, vote = vote, _scaled(vote, 2 * vote.recipe.size).trained(work, 0.3)
        right, right_before = map(problem.right_on_valid, (vote, smaller))
        if not problem.leads(right, right_before, SIGNIFICANT):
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
