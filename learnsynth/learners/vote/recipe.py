"""Every setting of one training, from the problem, the size and what the trials chose."""

from dataclasses import dataclass

from learnsynth.learners.vote.annealing import Schedule
from learnsynth.learners.vote.circuit import Shape

# Units of size for each vote, counters included.
_SIZE_OF_A_VOTE = {2: 16, 4: 8, 6: 4}


@dataclass(frozen=True)
class Recipe:
    """`warmth` scales the softmax's temperature. `augment` is a strength, with 0 for none."""

    size: int
    rounds: int
    warmth: float = 1.0
    augment: float = 0.0

    def schedule(self, shape: Shape) -> Schedule:
        votes = max(1.0, self.size / shape.classes / _SIZE_OF_A_VOTE[shape.goal.arity])
        return Schedule(self.size, self.rounds, 4.8 / (votes**0.66 * self.warmth))
