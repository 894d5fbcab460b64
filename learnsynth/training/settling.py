"""Occam's razor, for a race that the validation rows cannot decide.

On clean data several learners make next to no validation error, and a rare case that one of them
misses shows only among all the rows.
"""

from collections.abc import Sequence

from learnsynth.learners.bitwise import Bitwise
from learnsynth.learners.size_estimates import size_of_gates
from learnsynth.training.entries import Entry
from learnsynth.training.finishing import last_fit

# A contender errs on at most this share of the validation rows, and on so many more than the knee.
_CLEAN, _MORE_ERRORS = 0.02, 4
# About what it takes to describe one wrong row.
_GATES_PER_ERROR = 4


def settled(knee: Entry, entries: Sequence[Entry]) -> Entry:
    """The contender whose refit gives the shortest description of the rows: gates and errors.

    The rows of the estimate stay out, so that it holds for the contender that is kept.
    """
    problem = knee.problem

    def contends(entry: Entry) -> bool:
        is_close = entry.errors <= min(_CLEAN * len(problem.valid), knee.errors + _MORE_ERRORS)
        return is_close and isinstance(entry.candidate, Bitwise)

    others = [each for each in entries if each is not knee and contends(each)]
    is_clean = contends(knee) and knee.errors <= _MORE_ERRORS
    if problem.exact or problem.stop or not others or not is_clean:
        return knee
    rows = problem.train + problem.valid

    def description(entry: Entry) -> int:
        fitted = last_fit(entry, rows)
        errors = round((1 - problem.accuracy_of(fitted, rows)) * rows.weights.sum())
        return fitted.size + size_of_gates(_GATES_PER_ERROR * errors, problem.goal)

    return min([knee, *others], key=description)
