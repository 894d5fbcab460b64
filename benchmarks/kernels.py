"""The packed kernels on one core, beside the plainest loops over as much memory."""

import sys

import numpy as np
from common import judge, least_seconds

from learnsynth._utils.jit import kernel, popcount
from learnsynth.learners.tree import count_ones
from learnsynth.logic.netlist import Netlist, Node, Stage
from learnsynth.logic.simulation import BLOCK_WORDS, Program, run

SIZES = {"in the cache": 1 << 15, "in memory": 1 << 25}  # Words.
WORDS_IN_ALL, TESTS = 1 << 27, 512
random = np.random.default_rng(0)


def random_words(*shape):
    return random.integers(0, 2**64, shape, np.uint64)


@kernel
def plain_count(words, turns):
    total = 0
    for turn in range(turns):
        for at in range(len(words)):
            total += popcount(words[at] ^ np.uint64(turn))
    return total


@kernel
def our_count(tests, sides, places, counts, turns):
    for _ in range(turns):
        count_ones(tests, tests[:, :0].copy(), sides, places, sides[0], counts)


@kernel
def plain_and(first, second, result, turns):
    for _ in range(turns):
        for at in range(len(result)):
            result[at] = first[at] & second[at]


@kernel
def our_gates(program, nets, turns):
    for _ in range(turns):
        run(program, nets)


def counting(words):
    """Words a second. The rows are all of one side, so each word is counted once."""
    tests, turns = random_words(words // TESTS, TESTS), WORDS_IN_ALL // words
    sides = np.stack([random_words(len(tests)), np.zeros(len(tests), np.uint64)])
    places, counts = np.arange(len(tests)), np.zeros((2, TESTS), np.int64)
    ours = least_seconds(our_count, tests, sides, places, counts, turns)
    return WORDS_IN_ALL / ours, WORDS_IN_ALL / least_seconds(plain_count, tests.ravel(), turns)


def simulating(gates, reach):
    """Gate words a second, of random gates that each read two of the `reach` nets before them."""
    nodes = [
        Node(random.choice([1, 2, 6, 8]), (net - 1 - a, net - 2 - a - b), Stage.LOGIC)
        for net, (a, b) in enumerate(random.integers(0, reach // 2, (gates, 2)), reach + 1)
    ]
    program = Program.of(Netlist.from_nodes(reach, nodes, [2 * (reach + gates)]))
    nets, turns = program.scratch(BLOCK_WORDS), WORDS_IN_ALL // BLOCK_WORDS // gates
    ours = turns * gates * BLOCK_WORDS / least_seconds(our_gates, program, nets, turns)
    words = nets.size // 3
    turns = WORDS_IN_ALL // words
    return ours, turns * words / least_seconds(plain_and, *random_words(3, words), turns)


def main():
    rates = {f"counting {where}": counting(words) for where, words in SIZES.items()}
    rates["simulating 5,000 gates"] = simulating(5_000, 500)
    rates["simulating 200,000 gates"] = simulating(200_000, 10_000)
    targets = {}
    for name, (ours, plain) in rates.items():
        text = f"{name}: {ours / 1e9:.2f} G words a second, {ours / plain:.2f} of the plain loop's"
        targets[text] = ours >= plain / 2
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
