"""The `vote` learner: settings by short trials, then the budget, or a ladder of sizes."""

from collections.abc import Iterator
from dataclasses import replace

from learnsynth.data.augmenting import Canvas
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.candidate import Vote
from learnsynth.learners.vote.circuit import Shape
from learnsynth.learners.vote.inputs import Inputs
from learnsynth.learners.vote.recipe import Recipe
from learnsynth.learners.vote.supply import supply_of


def learn_vote(problem: Problem) -> Iterator[Vote]:
    inputs = Inputs.choose(problem.bank, problem.train, problem.goal.arity)
    positive = 1 if problem.classes == 2 and problem.positive is None else problem.positive
    shape = Shape(inputs, problem.classes, problem.goal, positive, problem.score)
    augment = 0.5 if Canvas.of(problem.encoding) and problem.augment is not False else 0.0
    supply = supply_of(shape, problem.train, augment, problem.seed)
    done: list[Vote] = []
    for size in [problem.goal.limit] if problem.goal.limit else [100, 300, 900]:
        recipe = Recipe(size, round(30 * problem.effort), 1.0, augment)
        for vote in Vote.untrained(problem, shape, supply, recipe).train():
            yield replace(vote, others=tuple(done))
        done.append(vote)
