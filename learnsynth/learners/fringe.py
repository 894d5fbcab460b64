"""ID3, Fringe, DCFringe and Fulfringe: one grower, and three sets of patterns.

Each round grows a tree, and turns pairs of tests beside its leaves into new features. In the
paper's Figure 3, g is a node and p is its child next to the leaves.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from learnsynth._utils.bits import BIT
from learnsynth.learners.bitwise import learn_bitwise
from learnsynth.learners.composites import FeatureGraph, FeatureSet
from learnsynth.learners.pareto import prunings
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import CHILD, COLUMN, PRICES, BitProblem, Tree, leaf_values, prune
from learnsynth.logic.truth_table import XOR

_PATIENCE, _MOST_ROUNDS, _REFIT_ROUNDS = 10, 100, 4
# What a test must gain over a free one: a composite has been fitted to the rows once already.
_COMPOSITE_CHARGE, _GATE_CHARGE = 2 * BIT, BIT // 16
# Patterns come from a lightly pruned tree. Pruned hard, it hides structure that has not paid yet.
_PATTERN_PRICE = 1.0
# Of the composites of all bits together. Both their number and their length grow with the rows.
_MOST_WORDS, _FEWEST_NODES = 1 << 24, 64


class Fringe:
    """Every node p below a node g, with what lies around it. Each attribute is an array over p."""

    def __init__(self, tree: np.ndarray) -> None:
        is_leaf, values = tree[:, COLUMN] < 0, leaf_values(tree)
        parents = np.flatnonzero(~is_leaf).repeat(2)
        branch = np.arange(len(parents)) & 1
        below = ~is_leaf[tree[parents, CHILD] + branch]
        parents, self.branch = parents[below], branch[below]
        nodes, siblings = (tree[parents, CHILD] + side for side in (self.branch, 1 - self.branch))
        # A leaf's value, or -1 for a subtree.
        outcome = np.where(is_leaf, values, -1)
        self.g, self.p = tree[parents, COLUMN], tree[nodes, COLUMN]
        self.low, self.high = outcome[tree[nodes, CHILD]], outcome[tree[nodes, CHILD] + 1]
        self.sibling = outcome[siblings]
        self.is_mirrored = (
            (tree[siblings, COLUMN] == self.p)
            & (outcome[tree[siblings, CHILD]] == self.high)
            & (outcome[tree[siblings, CHILD] + 1] == self.low)
        )

    def path_to(self, leaf: np.ndarray | int) -> np.ndarray:
        """The table over (g, p) of the path to p's leaf of this value, or 0 if it has none."""
        return ((self.low == leaf) << self.branch) | ((self.high == leaf) << 2 + self.branch)


def fringe_patterns(fringe: Fringe) -> np.ndarray:
    """The AND of the last two tests on the path to each positive leaf."""
    return fringe.path_to(1)


def dcfringe_patterns(fringe: Fringe) -> np.ndarray:
    """Also the ORs: where g's other child is a positive leaf. An OR is an AND, inverted."""
    return fringe.path_to(fringe.sibling != 1)


def fulfringe_patterns(fringe: Fringe) -> np.ndarray:
    """Also p XOR g, where both children of g test p with opposite leaves."""
    is_xor = fringe.is_mirrored & (fringe.low >= 0) & (fringe.high >= 0)
    return np.where(is_xor, XOR, dcfringe_patterns(fringe))


@dataclass(frozen=True)
class FringeLearner:
    """Without patterns it is ID3."""

    patterns: Callable[[Fringe], np.ndarray] | None
    smaller = staticmethod(prunings)

    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Tree]:
        """A tree for each round, until they stop getting better on the validation rows."""
        offered = FeatureSet(FeatureGraph(bit.bank), bit.rows.tests)
        best, stale = None, 0
        rounds = 1 + round(_MOST_ROUNDS * problem.effort)
        for tree in islice(self._rounds(bit, problem, offered, PRICES), rounds):
            yield tree
            best, stale = (tree, 0) if best is None or tree.rank < best.rank else (best, stale + 1)
            if stale >= _PATIENCE * problem.effort or problem.stop:
                return

    def refit(self, bit: BitProblem, problem: Problem, model: Tree) -> Tree:
        """Regrow from the tree's features, at its price, on rows that it has not all seen."""
        offered = FeatureSet(model.graph, bit.rows.tests, model.composites)
        # With no rows to stop them, further rounds are safe only where the data looked clean.
        rounds = _REFIT_ROUNDS if model.price <= _PATTERN_PRICE else 1
        trees = islice(self._rounds(bit, problem, offered, np.array([model.price])), rounds)
        return min(trees, key=lambda new: new.train_errors + new.gates / 2)

    def _rounds(
        self, bit: BitProblem, problem: Problem, offered: FeatureSet, prices: np.ndarray
    ) -> Iterator[Tree]:
        most_nodes = max(_FEWEST_NODES, _MOST_WORDS // (len(offered.tests) * problem.learned_bits))
        while True:
            charges = np.full(len(offered), _COMPOSITE_CHARGE)
            charges[: len(bit.bank)] = np.minimum(bit.bank.costs * _GATE_CHARGE, _COMPOSITE_CHARGE)
            grown = bit.grow(offered.tests, offered.extra, charges)
            tree = bit.prune(
                grown, offered.tests, offered.extra, offered.graph, offered.features, prices
            )
            yield tree
            if self.patterns is None:
                return
            price = min(tree.price, _PATTERN_PRICE)
            shaped = prune(grown, price)
            del grown
            while len(shaped) > 2 * most_nodes and not problem.exact:
                price = 1.5 * price + 1
                shaped = prune(shaped, price)
            fringe = Fringe(shaped)
            tables, operands = _canonical(self.patterns(fringe), fringe, offered.features)
            if not offered.extend(tables, operands, keep=np.unique(shaped[:, COLUMN])):
                return


def _canonical(
    tables: np.ndarray, fringe: Fringe, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patterns found, with the older feature first, so that equal ones are known as such."""
    swap = features[fringe.g] > features[fringe.p]
    swapped = tables & 0b1001 | (tables & 0b0010) << 1 | (tables & 0b0100) >> 1
    operands = np.where(swap, (fringe.p, fringe.g), (fringe.g, fringe.p)).T
    found = tables != 0
    return np.where(swap, swapped, tables)[found], operands[found]


learn_id3 = partial(learn_bitwise, FringeLearner(None))
learn_fringe = partial(learn_bitwise, FringeLearner(fringe_patterns))
learn_dcfringe = partial(learn_bitwise, FringeLearner(dcfringe_patterns))
learn_fulfringe = partial(learn_bitwise, FringeLearner(fulfringe_patterns))
