"""Muesli (Oliveira and Sangiovanni-Vincentelli, 1993): climb the mutual information, a node a step.

The names are those of the paper's Figure 1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from learnsynth.base.cancel import Stop
from learnsynth.bits.counting import BIT
from learnsynth.learners.features import FeatureGraph, FeatureSet
from learnsynth.learners.fronts import prunings
from learnsynth.learners.information import (
    PAIR_TABLES,
    Cells,
    entropy_with_each,
    entropy_with_pairs,
    kernighan_lin,
    point_counts,
)
from learnsynth.learners.problem import Problem
from learnsynth.learners.pruning import PRICES
from learnsynth.learners.tree import BitProblem, Tree
from learnsynth.logic.tables import tabulate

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
            nlist, problem.max_act, problem.max_sup, max(_LAST_GAIN, least_gain), problem.stop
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
