"""Where the rows of each round come from: the training rows, or made-up ones like them."""

from typing import NamedTuple, Protocol

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.packing import masked_ranges, pack_blocks
from learnsynth.data.augmenting import Canvas
from learnsynth.learners.vote.inputs import Inputs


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
        canvas: Canvas,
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
        sources = self._canvas.warps(words, self._strength, generator)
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
