"""A tree that picks the guess of least cost, grown on histograms and pruned by price."""

from typing import NamedTuple

import numpy as np

from learnsynth.base.cancel import Stop
from learnsynth.bits.jit import kernel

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
