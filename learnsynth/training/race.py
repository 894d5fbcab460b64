"""Running learners, and choosing among them on the validation rows."""

from dataclasses import dataclass

from learnsynth.base.progress import task
from learnsynth.learners.problem import Candidate, Problem, merit
from learnsynth.learners.registry import LEARNERS


@dataclass(frozen=True)
class Entry:
    learner: str
    candidate: Candidate
    validation_accuracy: float


def race(problem: Problem, learner: str) -> list[Entry]:
    """The best candidate of the learner, or with "auto" of each one; the winner comes first."""
    entries = []
    for name in LEARNERS if learner == "auto" else [learner]:
        with task(f"Learning with {name}") as update:
            for step, candidate in enumerate(LEARNERS[name](problem), 1):  # noqa: B007
                update(f"step {step}")
        accuracy = problem.accuracy(candidate.predict(problem.valid.values), problem.valid)
        entries.append(Entry(name, candidate, accuracy))
        if problem.stop:
            break

    def rank(entry: Entry) -> tuple[float, int]:
        errors = (1 - entry.validation_accuracy) * len(problem.valid)
        return merit(errors, entry.candidate.size), entry.candidate.size

    return sorted(entries, key=rank)
