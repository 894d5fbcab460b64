"""The `rank` learner: a tree that switches among estimates of a window's centre."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth._utils.errors import InputError
from learnsynth._utils.jit import kernel
from learnsynth.data.input_spec import ImageWindow
from learnsynth.data.rows import Rows
from learnsynth.learners.pareto import front
from learnsynth.learners.problem import Problem, netlist_of
from learnsynth.learners.rank.estimators import Arrays, Gates, Reach, signals_of
from learnsynth.learners.size_estimates import estimate_size, levels_within
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import TRUE, Netlist, Stage

_FEWEST_ROWS, _MOST_DEPTH = 24, 14
# A split that changes no choice may still lead to one that does, if it parts unlike rows.
_SPREAD_SHARE = 0.05


class Switch(NamedTuple):
    """Arrays over the nodes, parents first.

    A row goes to `children`, plus one if its bin of `measures` is `bins` or more. A leaf has
    measure -1. `costs` is that of the node's best of `guesses`, on the rows that grew it.
    """

    measures: np.ndarray
    bins: np.ndarray
    children: np.ndarray
    guesses: np.ndarray
    costs: np.ndarray

    def choices(self, binned: np.ndarray) -> np.ndarray:
        """The guess for each row of (rows, measures)."""
        return self.guesses[_leaves(self.measures, self.bins, self.children, binned)]

    def pruned(self, price: float) -> "Switch":
        """A subtree stays if it saves more than `price` for each leaf that it adds."""
        totals, measures = self.costs + price, self.measures.copy()
        for node in np.flatnonzero(measures >= 0)[::-1].tolist():
            below = totals[self.children[node]] + totals[self.children[node] + 1]
            if below < totals[node]:
                totals[node] = below
            else:
                measures[node] = -1
        kept, children = [0], []
        for node in kept:
            children.append(len(kept))
            if measures[node] >= 0:
                kept += [self.children[node], self.children[node] + 1]
        return Switch(
            measures[kept],
            self.bins[kept],
            np.array(children),
            self.guesses[kept],
            self.costs[kept],
        )


def grow(binned: np.ndarray, costs: np.ndarray, weights: np.ndarray, stop: Stop) -> Switch:
    """`binned` is uint8 (rows, measures), and `costs` (rows, guesses) is weighted already."""
    bins = int(binned.max()) + 1
    pending, nodes = [(np.arange(len(binned)), 0)], []
    for rows, depth in pending:
        sums = np.zeros((binned.shape[1], bins, costs.shape[1] + 1))
        _add_rows(binned, costs, weights, rows, sums)
        whole = sums[0].sum(axis=0)[:-1]
        measure, cut = (
            _best_split(sums) if depth < _MOST_DEPTH and not (depth and stop) else (-1, 0)
        )
        nodes.append((measure, cut, len(pending), whole.argmin(), whole.min()))
        if measure >= 0:
            is_high = binned[rows, measure] >= cut
            pending += [(rows[~is_high], depth + 1), (rows[is_high], depth + 1)]
    return Switch(*map(np.array, zip(*nodes, strict=True)))


@kernel
def _add_rows(
    binned: np.ndarray, costs: np.ndarray, weights: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    """To `sums` (measures, bins, guesses + 1), add each row's costs and then its weight."""
    for row in rows:
        own = costs[row]
        for measure in range(binned.shape[1]):
            cell = sums[measure, binned[row, measure]]
            for guess in range(len(own)):
                cell[guess] += own[guess]
            cell[len(own)] += weights[row]


def _best_split(sums: np.ndarray) -> tuple[int, int]:
    """The measure and the lowest bin of the high side, or -1 for none."""
    whole = sums[0].sum(axis=0)
    best = whole[:-1].argmin()
    if whole[-1] < 2 * _FEWEST_ROWS or whole[best] <= 0:
        return -1, 0
    low = np.cumsum(sums, axis=1)
    high = whole - low
    saved = whole[best] - low[..., :-1].min(axis=2) - high[..., :-1].min(axis=2)
    least = np.minimum(low[..., -1], high[..., -1])
    # How far the cost of the best guess is from being spread evenly over the two sides.
    spread = abs(low[..., best] - whole[best] * low[..., -1] / whole[-1])
    gains = np.where(least >= _FEWEST_ROWS, saved + _SPREAD_SHARE * spread, 0)
    measure, last_low = np.unravel_index(gains.argmax(), gains.shape)
    return (int(measure), int(last_low) + 1) if gains.max() > 0 else (-1, 0)


@kernel
def _leaves(
    measures: np.ndarray, bins: np.ndarray, children: np.ndarray, binned: np.ndarray
) -> np.ndarray:
    leaves = np.zeros(len(binned), np.int64)
    for row in range(len(binned)):
        node = 0
        while measures[node] >= 0:
            node = children[node] + (binned[row, measures[node]] >= bins[node])
        leaves[row] = node
    return leaves


# Thresholds on a measure have three significant bits, so their comparators are small.
_CUTS = np.unique(np.outer(np.arange(1, 8), 1 << np.arange(9)))
_BIN_OF = np.searchsorted(_CUTS, np.arange(_CUTS[-1] + 1), "right").astype(np.uint8)
_PRICES = (2 ** np.arange(2, 30, 0.5)).tolist()
# Twice the leaves must save this share of the cost.
_GAIN_PER_DOUBLING = 0.003
# An error of this share of the grey scale costs as much again as a pixel that is merely not exact.
_UNIT_ERROR = 1 / 16


def _signals(problem: Problem, values: np.ndarray, reach: Reach) -> tuple[np.ndarray, np.ndarray]:
    """The guesses (rows, guesses) and the bins of the measures (rows, measures)."""
    pixels = list(values.T.astype(np.int16, order="C"))
    guesses, measures = signals_of(
        Arrays(len(values)), pixels, problem.encoding.fields[0].width, reach
    )
    return np.stack(guesses, axis=1), _BIN_OF.take(np.stack(measures, axis=1), mode="clip")


def _costs(problem: Problem, guesses: np.ndarray, rows: Rows) -> np.ndarray:
    """For each row and guess: 1 if it is wrong, plus its squared error, times the row's weight."""
    errors = (guesses - rows.labels[:, None].astype(np.int16)).astype(np.float32)
    unit = max(1.0, _UNIT_ERROR * problem.classes)
    return ((errors / unit) ** 2 + (errors != 0)) * rows.weights[:, None].astype(np.float32)


@dataclass(frozen=True)
class Grower:
    """Grows the tree of each reach on `rows`, when it is first asked for."""

    problem: Problem
    rows: Rows
    _grown: dict[Reach, list["Rank"]] = field(default_factory=dict)

    def prunings(self, reach: Reach) -> list["Rank"]:
        """One for each of `_PRICES`."""
        if reach not in self._grown:
            problem, valid = self.problem, self.problem.valid
            guesses, binned = _signals(problem, self.rows.values, reach)
            tree = grow(
                binned, _costs(problem, guesses, self.rows), self.rows.weights, problem.stop
            )
            guesses, binned = _signals(problem, valid.values, reach)
            costs, prunings = _costs(problem, guesses, valid), []
            for place, price in enumerate(_PRICES):
                tree = tree.pruned(price)
                cost = costs[np.arange(len(valid)), tree.choices(binned)].sum(dtype=np.float64)
                prunings.append(Rank(self, reach, place, tree, float(cost)))
            self._grown[reach] = prunings
        return self._grown[reach]

    def options(self) -> list["Rank"]:
        ranks = (each for reach in Reach for each in self.prunings(reach))
        return list({(each.reach, len(each.tree.bins)): each for each in ranks}.values())


@dataclass(frozen=True, eq=False)
class Rank:
    """`tree` was pruned at the price in this `place`. `cost` is on the validation rows."""

    grower: Grower
    reach: Reach
    place: int
    tree: Switch
    cost: float

    @cached_property
    def _netlist(self) -> Netlist:
        return netlist_of(self.build, self.grower.problem.encoding)

    @cached_property
    def size(self) -> int:
        return estimate_size(self._netlist, self.grower.problem.goal)

    @property
    def merit(self) -> float:
        """Lower is better."""
        return (1 + self.cost) * (1 + _GAIN_PER_DOUBLING * math.log2(len(self.tree.bins)))

    def predict(self, values: np.ndarray) -> np.ndarray:
        guesses, binned = _signals(self.grower.problem, values, self.reach)
        return guesses[np.arange(len(values)), self.tree.choices(binned)].astype(np.int64)

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        tree, ops, width = self.tree, Gates(builder), len(fields[0])
        builder.stage = Stage.ENCODER
        guesses, measures = signals_of(ops, fields, width, self.reach)
        builder.stage = Stage.LOGIC
        paths, paths_to = [TRUE], defaultdict[int, list[int]](list)
        for node, measure in enumerate(tree.measures.tolist()):
            if measure < 0:
                paths_to[int(tree.guesses[node])].append(paths[node])
            else:
                (is_high,) = ops.at_least(measures[measure], int(_CUTS[tree.bins[node] - 1]))
                paths += [
                    builder.and_(paths[node], is_high ^ 1),
                    builder.and_(paths[node], is_high),
                ]
        chosen = {guess: builder.any(own) for guess, own in paths_to.items()}
        builder.stage = Stage.DECODER
        return [
            builder.any(
                builder.and_(select, guesses[guess][bit]) for guess, select in chosen.items()
            )
            for bit in range(width)
        ]

    def refit(self, rows: Rows) -> "Rank":
        return Grower(self.grower.problem, rows).prunings(self.reach)[self.place]

    def resize(self, size: int, depth: int | None = None) -> "Rank":
        levels = math.inf if depth is None else levels_within(depth, self.grower.problem.goal)
        options = sorted(self.grower.options(), key=lambda each: each.merit)
        fitting = (each for each in options if each.size <= size and each._netlist.depth <= levels)
        return next(fitting, None) or self._unfiltered()

    def ladder(self, most: float = math.inf) -> Sequence["Rank"]:
        best = front(self.grower.options(), lambda each: (each.size, each.cost))
        return sorted({self, *best}, key=lambda each: (each.size, each.cost))

    def _unfiltered(self) -> "Rank":
        """One leaf, whose guess is the first: the centre as it is."""
        leaf = self.grower.prunings(Reach.CROSS)[-1]
        return replace(leaf, tree=leaf.tree._replace(guesses=np.zeros(1, np.int64)), cost=math.inf)


def learn_rank(problem: Problem) -> Iterator[Rank]:
    if (
        not isinstance(problem.schema.inputs, ImageWindow)
        or problem.options.reject_rate is not None
    ):
        raise InputError("--learner rank is for `learnsynth filter train`, and cannot reject")
    yield min(Grower(problem, problem.train).prunings(Reach.WINDOW), key=lambda each: each.merit)
