"""Designs of a given size that need no training. Each reads 28 x 28 pixels of 8 bits."""

from collections import deque

import numpy as np

from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import Field
from learnsynth.data.schema import Schema
from learnsynth.data.tasks import Classification
from learnsynth.hardware.design import Design, Port
from learnsynth.logic.argmax import argmax
from learnsynth.logic.arithmetic import add_up, at_least
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage

SIDE, CLASSES = 28, 10
THRESHOLDS = (16, 64, 128, 192)
# Three gates in its tree, and five in the counter.
GATES_PER_VOTE = 8


def voting(gates):
    """As the learner `vote` builds them: thresholds, small trees that vote, counters and argmax."""
    random, builder = np.random.default_rng(0), Builder(8 * SIDE**2)
    builder.stage = Stage.ENCODER
    pixels = np.reshape(inputs_of(builder), (-1, 8)).tolist()
    tests = [at_least(builder, pixel, each) for pixel in pixels for each in THRESHOLDS]
    votes, count = [], (gates - len(builder)) // GATES_PER_VOTE
    builder.stage = Stage.LOGIC
    for a, b, c, d in random.choice(tests, (count, 4)).tolist():
        left, right = gate(builder, random, a, b), gate(builder, random, c, d)
        votes.append([gate(builder, random, left, right)])
    builder.stage = Stage.DECODER
    counts = [add_up(builder, votes[label::CLASSES]) for label in range(CLASSES)]
    return design_of(builder, argmax(builder, counts))


def tangled(gates):
    """Each gate reads any two earlier nets, and XORs gather those that nothing else reads."""
    random, builder = np.random.default_rng(0), Builder(8 * SIDE**2)
    literals = inputs_of(builder)
    unread = set()
    while len(builder) + len(unread) < gates + 3:
        left, right = (literals[place] for place in random.integers(0, len(literals), 2))
        literals.append(gate(builder, random, left, right))
        unread -= {left, right}
        unread.add(literals[-1])
    outputs = deque(sorted(unread))
    while len(outputs) > 3:
        outputs.append(builder.xor(outputs.popleft(), outputs.popleft()))
    return design_of(builder, [*outputs, 0])


def deep(levels):
    """One chain. Every other gate is an XOR, so that its far end still reaches the output."""
    random, builder = np.random.default_rng(0), Builder(8 * SIDE**2)
    chain, *others = inputs_of(builder)
    for level, other in enumerate(random.choice(others, levels).tolist()):
        chain = gate(builder, random, chain, other) if level % 2 else builder.xor(chain, other)
    return design_of(builder, [chain, 0, 0, 0])


def inputs_of(builder):
    return [builder.input(index) for index in range(builder.inputs)]


def gate(builder, random, left, right):
    inversions = random.integers(0, 2, 3).tolist()
    make = builder.xor if random.random() < 0.25 else builder.and_
    return make(left ^ inversions[0], right ^ inversions[1]) ^ inversions[2]


def design_of(builder, answer):
    fields = tuple(Field(f"x{index}", "number", 8, 8 * index) for index in range(SIDE**2))
    schema = Schema(Encoding(fields, (SIDE, SIDE)), Classification(tuple(map(str, range(CLASSES)))))
    ports, made_by = (Port("y", len(answer)),), {"learner": "vote"}
    return Design("circuit", schema, ports, tuple(range(CLASSES)), builder.finish(answer), made_by)
