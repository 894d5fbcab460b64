"""Seeded sequential designs, each with an oracle that shares no code with the netlist."""

from dataclasses import replace
from functools import cache

import numpy as np
from support import design_around

from learnsynth.data.signal import Signal, SignalSpec
from learnsynth.logic.builder import Builder
from learnsynth.logic.truth_table import MUX


class Twin:
    """Builds as a `Builder` does, and keeps a plain list of steps to replay."""

    def __init__(self, inputs):
        self.builder, self.steps, self.nexts, self.resets = Builder(inputs), [], {}, {}
        self.built = [0, *self.builder.input_literals()]
        self.inputs = list(range(2, 2 * inputs + 2, 2))

    def real(self, literals):
        return [self.built[each >> 1] ^ (each & 1) for each in literals]

    def new(self, literals, *step):
        first = len(self.built)
        self.built += literals
        self.steps.append((first, *step))
        return list(range(2 * first, 2 * len(self.built), 2))

    def register(self, reset=0):
        self.resets[len(self.built)] = reset
        return self.new([self.builder.register(reset)], "register")[0]

    def drive(self, register, literal):
        self.nexts[register >> 1] = literal
        self.builder.drive(*self.real([register, literal]))

    def table(self, table, operands):
        return self.new([self.builder.table(table, self.real(operands))], table, *operands)[0]

    def add(self, left, right, carry=0):
        sums = self.builder.add(self.real(left), self.real(right), *self.real([carry]))
        return self.new(sums, "add", left, right, [carry])

    def replay(self, signal):
        """The outputs (outputs, samples) after each sample."""
        state, starts, answers = self.resets, set(signal.starts.tolist()), []
        for position, sample in enumerate(signal.samples.tolist()):
            number = self._settle(sample, self.resets if position in starts else state)
            state = {net: number([literal]) for net, literal in self.nexts.items()}
            number = self._settle([0] * len(sample), state)
            answers.append([number([each]) for each in self.outputs])
        return np.array(answers, np.uint8).reshape(-1, len(self.outputs)).T

    def _settle(self, sample, state):
        nets = [0, *sample]

        def number(literals):
            return sum((nets[each >> 1] ^ each & 1) << at for at, each in enumerate(literals))

        for net, kind, *operands in self.steps:
            if kind == "register":
                nets.append(state[net])
            elif kind == "add":
                total = sum(map(number, operands))
                nets += [total >> place & 1 for place in range(len(operands[0]))]
            else:
                nets.append(kind >> number(operands) & 1)
        return number


def signal_design(netlist):
    design = design_around(netlist)
    encoding = replace(design.schema.encoding, signal=SignalSpec())
    return replace(design, schema=replace(design.schema, encoding=encoding))


@cache
def random_machine(seed, inputs=7, parts=9, widest=9):
    """A design and its twin: delays, sums, leaky sums and tangles, at several rates."""
    random, twin = np.random.default_rng(seed), Twin(inputs)
    known, states, ticks = list(twin.inputs), [], [1, 1]

    def some(count, among=known):
        return (random.choice(among, count) ^ random.integers(0, 2, count)).tolist()

    def table(among):
        pins = int(random.integers(2, 7))
        return twin.table(int.from_bytes(random.bytes(8)) % (1 << (1 << pins)), some(pins, among))

    for _ in range(parts):
        width, kind = int(random.integers(1, widest + 1)), random.integers(6)
        word = [twin.register(int(random.random() < 0.3)) for _ in range(width)]
        tick, given = int(random.choice(ticks)), some(width)
        if kind == 0:
            nexts = [given[0], *word[:-1]]
        elif kind == 1:
            nexts = twin.add(word, given, *some(1, [0, *known]))
        elif kind == 2:
            shifted = [each ^ 1 for each in (*word[2:], word[-1], word[-1])][:width]
            nexts = twin.add(word, twin.add(given, shifted, 1))
        elif kind == 3:
            is_less = twin.add([*word, 0], [*(each ^ 1 for each in given), 0])[-1]
            nexts = [twin.table(MUX, (*pair, is_less)) for pair in zip(given, word, strict=True)]
        elif kind == 4:
            nexts = [twin.table(int(random.integers(256)), [each, *some(2)]) for each in word]
        else:
            tangle = [*word, *word, *given]
            tangle += [table(tangle) for _ in word]
            nexts = [table(tangle) for _ in word]
        for register, literal in zip(word, nexts, strict=True):
            twin.drive(register, twin.table(MUX, (register, literal, tick)))
        known += [*word, *nexts, table(known)]
        states += word
        ticks += some(1)
    cone = [*states, *twin.add(some(4, states), some(4, states))]
    for _ in range(parts):
        cone.append(table(cone[-12:] + states))
    twin.outputs = [*cone[-3:], *some(5, cone), *some(1, [0])]
    return signal_design(twin.builder.finish(twin.real(twin.outputs))), twin


def random_signal(seed, count, inputs=7):
    """Samples of bits with stretches that do not change, in a few recordings."""
    random = np.random.default_rng(seed)
    samples = random.integers(0, 2, (count, inputs), np.uint8)
    samples = np.repeat(samples, random.choice([1, 1, 1, 1, 9], count), axis=0)[:count]
    edges = [each for each in (63, 64, 65, 128) if each < count and random.random() < 0.5]
    return Signal(samples, np.union1d(np.flatnonzero(random.random(count) < 0.01), [0, *edges]))
