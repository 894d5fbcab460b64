"""Muesli (Oliveira and Sangiovanni-Vincentelli, 1993): a network grown by mutual information.

Entropies are summed over rows and in units of 1/`BIT`, so less entropy is more information.

The names are those of the paper's Figure 1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from learnsynth._utils.bits import BIT, entropy
from learnsynth._utils.cancel import Stop
from learnsynth._utils.jit import kernel, popcount, routine
from learnsynth.learners.bitwise import learn_bitwise
from learnsynth.learners.composites import FeatureGraph, FeatureSet
from learnsynth.learners.pareto import prunings
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import PRICES, BitProblem, Tree, count_ones
from learnsynth.logic.truth_table import tabulate

# Up to complement, the functions that depend on both of two inputs.
PAIR_TABLES = (0b0001, 0b0010, 0b0100, 0b1000, 0b0110)


class Cells(NamedTuple):
    """Rows grouped by the values of some features. Cells of one label are left out.

    Cell c is the rows that `masks` marks in the words `places`, from `starts[c]` to `starts[c+1]`.
    """

    starts: np.ndarray
    places: np.ndarray
    masks: np.ndarray

    @classmethod
    def of_all(cls, sides: np.ndarray) -> "Cells":
        words = sides.shape[1]
        return cls(np.array([0, words]), np.arange(words), sides[0] | sides[1])

    def split(self, column: np.ndarray, sides: np.ndarray) -> "Cells":
        return Cells(*_split(*self, np.ascontiguousarray(column), sides))


@kernel
def _split(
    starts: np.ndarray, places: np.ndarray, masks: np.ndarray, column: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    new_starts = np.zeros(2 * len(starts), np.int64)
    new_places, new_masks = (
        np.empty(2 * len(places), np.int64),
        np.empty(2 * len(places), np.uint64),
    )
    cells = 0
    for cell in range(len(starts) - 1):
        for value in range(2):
            end = new_starts[cells]
            negatives = positives = np.uint64(0)
            for entry in range(starts[cell], starts[cell + 1]):
                word = places[entry]
                mask = masks[entry] & (column[word] if value else ~column[word])
                new_places[end], new_masks[end] = word, mask
                end += mask != 0
                negatives |= mask & sides[0, word]
                positives |= mask & sides[1, word]
            if negatives and positives:
                cells += 1
                new_starts[cells] = end
    end = new_starts[cells]
    return new_starts[: cells + 1], new_places[:end], new_masks[:end]


@routine
def _count_cell(
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int]:
    """`count_ones`, which also gives the cell's negatives and positives."""
    count_ones(tests, extra, sides, places, masks, counts)
    negatives = positives = 0
    for entry in range(len(places)):
        negatives += popcount(masks[entry] & sides[0, places[entry]])
        positives += popcount(masks[entry] & sides[1, places[entry]])
    return negatives, positives


@routine
def _parted(
    table: np.ndarray, negatives: int, positives: int, some_negatives: int, some_positives: int
) -> int:
    """The entropy of a cell once some of its rows are parted from the others."""
    others = entropy(table, negatives - some_negatives, positives - some_positives)
    return others + entropy(table, some_negatives, some_positives)


@kernel
def entropy_with_each(
    starts: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """The entropy that is left, given the cells and each column of `tests` and `extra`."""
    columns = tests.shape[1] + extra.shape[1]
    left, counts = np.zeros(columns, np.int64), np.empty((2, columns), np.int64)
    for cell in range(len(starts) - 1):
        start, end = starts[cell], starts[cell + 1]
        negatives, positives = _count_cell(
            tests, extra, sides, places[start:end], masks[start:end], counts
        )
        for column in range(columns):
            left[column] += _parted(
                table, negatives, positives, counts[0, column], counts[1, column]
            )
    return left


@kernel
def entropy_with_pairs(
    starts: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    table: np.ndarray,
    active: np.ndarray,
) -> np.ndarray:
    """The same, (columns, 5), for each of `PAIR_TABLES` on the feature `active` and a column."""
    columns = tests.shape[1] + extra.shape[1]
    left = np.zeros((columns, 5), np.int64)
    off, on = np.empty((2, columns), np.int64), np.empty((2, columns), np.int64)
    off_masks, on_masks = np.empty(len(masks), np.uint64), np.empty(len(masks), np.uint64)
    for entry in range(len(masks)):
        on_masks[entry] = masks[entry] & active[places[entry]]
        off_masks[entry] = masks[entry] ^ on_masks[entry]
    for cell in range(len(starts) - 1):
        start, end = starts[cell], starts[cell + 1]
        words = places[start:end]
        off_negatives, off_positives = _count_cell(
            tests, extra, sides, words, off_masks[start:end], off
        )
        on_negatives, on_positives = _count_cell(
            tests, extra, sides, words, on_masks[start:end], on
        )
        whole = off_negatives + on_negatives, off_positives + on_positives
        for column in range(columns):
            neither = off_negatives - off[0, column], off_positives - off[1, column]
            first = on_negatives - on[0, column], on_positives - on[1, column]
            second = off[0, column], off[1, column]
            left[column, 0] += _parted(table, *whole, *neither)
            left[column, 1] += _parted(table, *whole, *first)
            left[column, 2] += _parted(table, *whole, *second)
            left[column, 3] += _parted(table, *whole, on[0, column], on[1, column])
            left[column, 4] += _parted(table, *whole, first[0] + second[0], first[1] + second[1])
    return left


@kernel
def point_counts(
    starts: np.ndarray, places: np.ndarray, masks: np.ndarray, inputs: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """The rows (points, cells, 2) at each point of the space of `inputs` (words, features)."""
    counts = np.zeros((1 << inputs.shape[1], len(starts) - 1, 2), np.int64)
    for cell in range(len(starts) - 1):
        for entry in range(starts[cell], starts[cell + 1]):
            word = places[entry]
            for point in range(len(counts)):
                mask = masks[entry]
                for index in range(inputs.shape[1]):
                    mask &= inputs[word, index] if point >> index & 1 else ~inputs[word, index]
                for side in range(2):
                    counts[point, cell, side] += popcount(mask & sides[side, word])
    return counts


@kernel
def kernighan_lin(counts: np.ndarray, table: np.ndarray, chosen: np.ndarray) -> int:
    """Improve the partition `chosen` (points,) of `point_counts` in place, and give its entropy.

    A pass moves every point once, the best move first even if it loses, and keeps the best state
    on the way. That gets out of minima that single moves cannot leave.
    """
    points, cells = counts.shape[0], counts.shape[1]
    whole, inside = np.zeros((cells, 2), np.int64), np.zeros((cells, 2), np.int64)
    for point in range(points):
        _add_point(whole, counts[point], 1)
        _add_point(inside, counts[point], 1 if chosen[point] else 0)
    least = _partition_entropy(whole, inside, table)
    order = np.empty(points, np.int64)
    while True:
        locked = np.zeros(points, np.bool_)
        kept_moves = 0
        for move in range(points):
            best, best_left = 0, 1 << 62
            for point in range(points):
                if not locked[point]:
                    _move(inside, counts, chosen, point)
                    left = _partition_entropy(whole, inside, table)
                    _move(inside, counts, chosen, point)
                    if left < best_left:
                        best, best_left = point, left
            _move(inside, counts, chosen, best)
            locked[best], order[move] = True, best
            if best_left < least:
                least, kept_moves = best_left, move + 1
        for move in range(kept_moves, points):
            _move(inside, counts, chosen, order[move])
        if not kept_moves:
            return least


@routine
def _move(inside: np.ndarray, counts: np.ndarray, chosen: np.ndarray, point: int) -> None:
    _add_point(inside, counts[point], -1 if chosen[point] else 1)
    chosen[point] = not chosen[point]


@routine
def _add_point(totals: np.ndarray, counts: np.ndarray, times: int) -> None:
    for cell in range(len(totals)):
        for side in range(2):
            totals[cell, side] += times * counts[cell, side]


@routine
def _partition_entropy(whole: np.ndarray, inside: np.ndarray, table: np.ndarray) -> int:
    left = 0
    for cell in range(len(whole)):
        left += _parted(table, whole[cell, 0], whole[cell, 1], inside[cell, 0], inside[cell, 1])
    return left


_PATIENCE, _MOST_STEPS = 60, 2000
_FIRST_GAIN_SHARE, _LAST_GAIN = 1 / 16, 0.5
_PARTNERS_TRIED = 4


@dataclass(frozen=True)
class Function:
    left: int  # The entropy left by it and the nodes before the active one.
    table: int
    inputs: tuple[int, ...]


@dataclass
class Place:
    """A place in the sorted list. Its findings stand until a node before it changes."""

    cells: Cells  # The rows, parted by the nodes before this place.
    node: int = -1
    left: int = 1 << 62  # The entropy left by the nodes up to this one.
    nodes_seen: int = 0
    # For each `sup`, the best function on this node, and how many nodes there were to choose from.
    functions: dict[int, tuple[Function, int]] = field(default_factory=dict)


class NodeList:
    def __init__(self, bit: BitProblem, nodes: FeatureSet) -> None:
        self.bit = bit
        self.nodes = nodes
        self.places = [Place(Cells.of_all(bit.sides))]

    def sort_by_information(self, act: int) -> Place:
        """Put in each of the first `act` places the node that adds most to those before it."""
        for index in range(act):
            if index == len(self.places):
                last = self.places[-1]
                self.places.append(Place(last.cells.split(self._column(last.node), self.bit.sides)))
            place = self.places[index]
            if place.nodes_seen < len(self.nodes):
                left = entropy_with_each(*place.cells, *self._columns_from(place.nodes_seen))
                if left.min() < place.left:
                    place.node, place.left = place.nodes_seen + int(left.argmin()), int(left.min())
                    place.functions.clear()
                    del self.places[index + 1 :]
                place.nodes_seen = len(self.nodes)
        return self.places[act - 1]

    def best_function(self, place: Place, sup: int) -> Function:
        """The function of the active node and `sup` - 1 others that leaves the least entropy."""
        best, seen = place.functions.get(sup, (Function(1 << 62, 0, ()), 0))
        if seen < len(self.nodes):
            found = self._best_pair(place, seen) if sup == 2 else self._best_partition(place, sup)
            best = min(best, found, key=lambda function: function.left)
            place.functions[sup] = best, len(self.nodes)
        return best

    def add(self, function: Function) -> None:
        self.nodes.extend(np.array([function.table], np.uint64), np.array([function.inputs]))

    def _best_pair(self, place: Place, start: int) -> Function:
        """With two inputs, every function of every partner can be tried."""
        active = self._column(place.node)
        left = entropy_with_pairs(*place.cells, *self._columns_from(start), active)
        partner, table = divmod(int(left.argmin()), len(PAIR_TABLES))
        return Function(int(left.min()), PAIR_TABLES[table], (place.node, start + partner))

    def _best_partition(self, place: Place, sup: int) -> Function:
        """Take the partners that tell most beside the active node, and partition their space."""
        choices: list[tuple[tuple[int, ...], Cells]] = [((place.node,), place.cells)]
        for _ in range(sup - 1):
            extended = []
            for inputs, cells in choices:
                cells = cells.split(self._column(inputs[-1]), self.bit.sides)
                left = entropy_with_each(*cells, *self._columns_from(0))
                for partner in np.argsort(left, kind="stable")[:_PARTNERS_TRIED].tolist():
                    extended.append((left[partner], (*inputs, partner), cells))
            extended.sort(key=lambda choice: choice[0])
            different = {frozenset(inputs): (inputs, cells) for _, inputs, cells in extended}
            choices = list(different.values())[: _PARTNERS_TRIED * (len(choices[0][0]))]
        functions = []
        for inputs, _ in choices:
            counts = point_counts(*place.cells, self.nodes.take(inputs), self.bit.sides)
            chosen = np.arange(1 << sup) & 1 == 1  # Start from the active node itself.
            least = kernighan_lin(counts, self.bit.table, chosen)
            functions.append(Function(least, tabulate(chosen.item, sup), inputs))
        return min(functions, key=lambda function: function.left)

    def _column(self, node: int) -> np.ndarray:
        return self.nodes.take([node]).ravel()

    def _columns_from(self, start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The kernels' arguments for all nodes, or for the composites from `start` on."""
        tests, extra = self.nodes.tests, self.nodes.extra
        if start:
            extra = np.ascontiguousarray(extra[:, start - tests.shape[1] :])
            tests = np.empty((len(tests), 0), np.uint64)
        return tests, extra, self.bit.sides, self.bit.table


def muesli(
    nlist: NodeList, max_act: int, max_sup: int, least_gain: float, stop: Stop
) -> Iterator[int]:
    """Figure 1. Yields `act` after each new node. `least_gain` is in bits over all rows."""

    def not_done() -> bool:
        return nlist.sort_by_information(1).left > 0 and not stop

    def improve_mi(act: int, sup: int) -> bool:
        active = nlist.sort_by_information(act)
        function = nlist.best_function(active, sup)
        if function.left < active.left - least_gain * BIT * (sup - 1):
            nlist.add(function)
            return True
        return False

    sup = 2
    while not_done() and sup <= max_sup:
        act, success = 0, False
        while not success and act < max_act:
            act += 1
            success = improve_mi(act, sup)
        if not success:
            sup += 1
            continue
        sup = 2
        while success:
            yield act
            success = improve_mi(act, sup)


class MuesliLearner:
    smaller = staticmethod(prunings)

    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Tree]:
        """A model for each new node, until they stop getting better on the validation rows."""
        nlist = NodeList(bit, FeatureSet(FeatureGraph(bit.bank), bit.rows.tests))
        best, best_step = _read_out(nlist, 1, PRICES), 0
        yield best
        steps = islice(_coarse_to_fine(nlist, problem), round(_MOST_STEPS * problem.effort))
        for step, act in enumerate(steps, 1):
            tree = _read_out(nlist, act, PRICES)
            yield tree
            if tree.rank < best.rank:
                best, best_step = tree, step
            if step - best_step > (_PATIENCE + best_step / 4) * problem.effort or problem.stop:
                break
        if problem.exact:
            # Where the climb is stuck, a tree over all the nodes still fits every row.
            nodes = nlist.nodes
            grown = bit.grow(nodes.tests, nodes.extra, np.zeros(len(nodes), np.int64))
            yield bit.prune(grown, nodes.tests, nodes.extra, nodes.graph, nodes.features)

    def refit(self, bit: BitProblem, problem: Problem, model: Tree) -> Tree:
        """Climb on from the model's nodes, for as many more steps as there are more rows."""
        composites = model.composites
        nlist = NodeList(bit, FeatureSet(model.graph, bit.rows.tests, composites))
        growth = len(bit.rows.train_labels) / len(problem.packed.train_labels) - 1
        steps = max(0, math.ceil(growth * len(composites)))
        for _ in islice(_coarse_to_fine(nlist, problem), steps):
            pass
        return _read_out(nlist, max(1, len(model.features)), np.array([model.price]))


def _coarse_to_fine(nlist: NodeList, problem: Problem) -> Iterator[int]:
    """Large gains first. Taken at once, small ones would fit noise before `act` ever grew."""
    least_gain = nlist.sort_by_information(1).left / BIT * _FIRST_GAIN_SHARE
    while True:
        yield from muesli(
            nlist,
            problem.options.max_act,
            problem.options.max_sup,
            max(_LAST_GAIN, least_gain),
            problem.stop,
        )
        if least_gain <= _LAST_GAIN:
            return
        least_gain /= 2


def _read_out(nlist: NodeList, act: int, prices: np.ndarray) -> Tree:
    """The first node is the paper's output. On noisy rows, the next ones may correct it."""
    nlist.sort_by_information(act)
    columns = [place.node for place in nlist.places]
    bit, nodes = nlist.bit, nlist.nodes
    values, nothing = nodes.take(columns), nodes.take([])
    grown = bit.grow(values, nothing, np.zeros(len(columns), np.int64))
    return bit.prune(grown, values, nothing, nodes.graph, nodes.features[columns], prices)


learn_muesli = partial(learn_bitwise, MuesliLearner())
