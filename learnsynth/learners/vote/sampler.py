"""The rows of each round: training rows or synthetic ones, of which the hard ones are kept."""

from typing import NamedTuple, Protocol

import numpy as np

from learnsynth._utils.bits import masked_ranges, pack_blocks, transpose
from learnsynth._utils.jit import kernel
from learnsynth.data.augmentation import warps
from learnsynth.data.input_spec import Image
from learnsynth.learners.vote.inputs import Inputs
from learnsynth.learners.vote.loss import CHUNK, evaluate, to_chances
from learnsynth.learners.vote.network import Network


class Lessons(NamedTuple):
    """Whole words of rows. Padding has weight 0, and the other weights are 1 on average."""

    tests: np.ndarray  # uint64 (words, tests)
    targets: np.ndarray  # float32 (classes, rows)
    weights: np.ndarray  # float32 (rows,)


class Supply(Protocol):
    @property
    def words(self) -> float:
        """How many different words of rows it has; infinite if it never repeats itself."""

    @property
    def is_soft(self) -> bool:
        """Whether its targets are chances rather than labels."""

    def take(self, words: int, generator: np.random.Generator) -> Lessons:
        """This many words at random, or all if there are no more."""


class Pool:
    """Fixed rows, packed. `labels` is class indices, or float32 (classes, rows) of chances."""

    def __init__(
        self, tests: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int
    ) -> None:
        self._tests = tests
        self._labels, self._classes = _by_word(labels), classes
        self._weights = _by_word((weights / weights.mean()).astype(np.float32))
        self.words: float = len(self._tests)
        self.is_soft = labels.ndim == 2

    def take(self, words: int, generator: np.random.Generator) -> Lessons:
        chosen = _choose(len(self._tests), words, generator)
        labels = self._labels[..., chosen, :]
        targets = (
            labels.reshape(self._classes, -1) if self.is_soft else _one_hot(labels, self._classes)
        )
        return Lessons(self._tests[chosen], targets, self._weights[chosen].ravel())


class Warped:
    """Images, warped afresh each time. `blocks` is the rows' values from `to_blocks`."""

    words, is_soft = np.inf, False

    def __init__(
        self,
        inputs: Inputs,
        blocks: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        classes: int,
        canvas: Image,
        strength: float,
    ) -> None:
        self._blocks = blocks
        self._labels, self._classes = _by_word(labels), classes
        self._weights = _by_word((weights / weights.mean()).astype(np.float32))
        self._fields = inputs.tests[:, 0].astype(np.int64)
        self._ranges = masked_ranges(blocks.dtype, *inputs.tests[:, 1:].T)
        self._canvas, self._strength = canvas, strength

    def take(self, words: int, generator: np.random.Generator) -> Lessons:
        chosen = np.resize(_choose(len(self._blocks), words, generator), words)
        tests = np.empty((words, len(self._fields)), np.uint64)
        sources = warps(self._canvas, words, self._strength, generator)
        _pack_warped(self._blocks, chosen, sources, self._fields, self._ranges, tests)
        targets = _one_hot(self._labels[chosen], self._classes)
        return Lessons(tests, targets, self._weights[chosen].ravel())


@kernel
def _pack_warped(
    blocks: np.ndarray,
    chosen: np.ndarray,
    sources: np.ndarray,
    fields: np.ndarray,
    ranges: np.ndarray,
    tests: np.ndarray,
) -> None:
    places = np.empty_like(fields)
    for word in range(len(chosen)):
        for test in range(len(fields)):
            places[test] = sources[word, np.uint64(fields[test])]
        pack_blocks(blocks[chosen[word] : chosen[word] + 1], places, ranges, tests[word : word + 1])


def _choose(available: int, wanted: int, generator: np.random.Generator) -> np.ndarray:
    if wanted >= available:
        return np.arange(available)
    return generator.choice(available, wanted, replace=False)


def _by_word(array: np.ndarray) -> np.ndarray:
    """(..., rows) to (..., words, 64), padded with zeros."""
    padding = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % 64)]
    return np.pad(array, padding).reshape(*array.shape[:-1], -1, 64)


def _one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels.ravel() == np.arange(classes)[:, None]).astype(np.float32)


_WORDS_AT_A_TIME = 128
_LEAST_KEPT = 0.05


def gather(
    supply: Supply, network: Network, gain: float, rows: int, generator: np.random.Generator
) -> Lessons:
    """About this many rows, or all that there are, with `tests` turned to (tests, words).

    A row is kept with a chance that grows with how hard it is, and weighted to make up for that.
    """
    if 64 * supply.words <= 1.5 * rows:
        whole = supply.take(int(supply.words), generator)
        padding = -len(whole.weights) % CHUNK
        return Lessons(
            np.pad(whole.tests.T, ((0, 0), (0, padding // 64))),
            np.pad(whole.targets, ((0, 0), (0, padding))),
            np.pad(whole.weights, (0, padding)),
        )

    order, tests = network.in_order(), network.first_slot - 1
    words = int(min(_WORDS_AT_A_TIME, supply.words))
    values = np.zeros((len(network.holds), words), np.uint64)
    chances = np.empty((len(network.biases), 64 * words), np.float32)
    by_row = np.empty((64 * words, -(-tests // 64)), np.uint64)
    kept_rows = np.empty((rows, by_row.shape[1]), np.uint64)
    targets, weights = np.empty((len(chances), rows), np.float32), np.empty(rows, np.float32)
    # With few rows to choose from, none should come twice.
    least = max(_LEAST_KEPT, 0.7 * rows / (64 * supply.words))
    count = 0
    while count < rows:
        lessons = supply.take(words, generator)
        values[1 : 1 + tests] = lessons.tests.T
        evaluate(network, order, values, chances)
        to_chances(chances, gain)
        need = lessons.weights * np.sqrt(_hardness(chances, lessons.targets))
        usual = np.sqrt(1.5 * np.mean(need**2)) + 1e-9
        share = np.clip(need / usual, least, 1) * (lessons.weights > 0)
        kept = np.flatnonzero(generator.random(len(share)) < share)[: rows - count]
        transpose(values, np.arange(1, 1 + tests), by_row)
        places = slice(count, count + len(kept))
        kept_rows[places], targets[:, places] = by_row[kept], lessons.targets[:, kept]
        weights[places] = lessons.weights[kept] / share[kept]
        count += len(kept)
    by_test = np.empty((64 * by_row.shape[1], rows // 64), np.uint64)
    transpose(kept_rows, np.arange(rows), by_test)
    return Lessons(by_test[:tests], targets, weights)


@kernel
def _hardness(chances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How far each row's loss moves with one vote, roughly."""
    hardness = np.zeros(chances.shape[1], np.float32)
    for label in range(len(chances)):
        chance, target = chances[label], targets[label]
        for row in range(len(hardness)):
            doubt = chance[row] * (np.float32(1) - chance[row])
            hardness[row] += abs(chance[row] - target[row]) + np.float32(0.25) * doubt
    return hardness
