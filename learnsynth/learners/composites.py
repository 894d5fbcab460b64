"""Features made from other features, as Muesli and the Fringe learners build them."""

from collections.abc import Iterable, Sequence

import numpy as np

from learnsynth.learners.features import FeatureBank
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage
from learnsynth.logic.truth_table import select

# A truth table and the features that it reads.
Composite = tuple[int, tuple[int, ...]]


class FeatureGraph:
    """Features are numbered: the bank's tests, then composites. It only ever grows."""

    def __init__(self, bank: FeatureBank) -> None:
        self.bank = bank
        self.composites: dict[int, Composite] = {}
        self._numbers: dict[Composite, int] = {}

    def add(self, composite: Composite) -> int:
        number = self._numbers.setdefault(composite, len(self.bank) + len(self.composites))
        self.composites[number] = composite
        return number

    def cone(self, features: Iterable[int]) -> list[int]:
        """These features and all that they read, in order."""
        found = set(features)
        pending = list(found)
        while pending:
            for operand in self.composites.get(pending.pop(), (0, ()))[1]:
                if operand not in found:
                    found.add(operand)
                    pending.append(operand)
        return sorted(found)

    def gates(self, features: Iterable[int]) -> int:
        """An estimate for these features and all that they read."""
        total = 0
        for feature in self.cone(features):
            if feature in self.composites:
                total += (1 << len(self.composites[feature][1]) - 1) - 1
            else:
                total += int(self.bank.costs[feature])
        return total

    def depths(self, features: Iterable[int]) -> dict[int, int]:
        """Estimated levels of gates, once mapping has balanced each comparator's chain."""
        depths: dict[int, int] = {}
        for feature in self.cone(features):
            if feature in self.composites:
                operands = self.composites[feature][1]
                depths[feature] = max(map(depths.__getitem__, operands)) + 2 * len(operands) - 3
            else:
                depths[feature] = int(self.bank.costs[feature]).bit_length()
        return depths

    def evaluate(self, features: Sequence[int], tests: np.ndarray) -> np.ndarray:
        """Packed values (words, features) from those of the bank's tests."""
        values: dict[int, np.ndarray] = {}
        for feature in self.cone(features):
            if feature in self.composites:
                table, operands = self.composites[feature]
                values[feature] = _apply(np.uint64(table), [values[each] for each in operands])
            else:
                values[feature] = tests[:, feature]
        result = np.empty((len(tests), len(features)), np.uint64)
        for column, feature in enumerate(features):
            result[:, column] = values[feature]
        return result

    def build(
        self, features: Sequence[int], builder: Builder, fields: list[list[int]]
    ) -> dict[int, int]:
        """The literal of each of these features."""
        literals: dict[int, int] = {}
        for feature in self.cone(features):
            if feature in self.composites:
                table, operands = self.composites[feature]
                builder.stage = Stage.LOGIC
                literals[feature] = builder.gates(table, [literals[each] for each in operands])
            else:
                literals[feature] = self.bank.build(builder, fields, feature)
        return literals


class FeatureSet:
    """The features on offer to a search, by column: the bank's tests, then some composites."""

    def __init__(self, graph: FeatureGraph, tests: np.ndarray, composites: Sequence[int] = ()):
        self.graph = graph
        self.tests = tests  # Shared by all outputs, so composites are kept apart.
        self.extra = graph.evaluate(composites, tests)
        self.features = np.concatenate([np.arange(tests.shape[1]), np.array(composites, np.int64)])

    def __len__(self) -> int:
        return len(self.features)

    @property
    def composites(self) -> list[int]:
        return self.features[self.tests.shape[1] :].tolist()

    def take(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Packed values (words, columns)."""
        places = np.asarray(columns, np.int64) - self.tests.shape[1]
        result = np.empty((len(self.tests), len(places)), np.uint64)
        result[:, places < 0] = self.tests[:, places[places < 0]]
        result[:, places >= 0] = self.extra[:, places[places >= 0]]
        return result

    def extend(
        self, tables: np.ndarray, operands: np.ndarray, keep: np.ndarray | None = None
    ) -> int:
        """Add composites of the columns `operands` (composites, inputs), and say how many are new.

        If `keep` is given, the earlier composites outside those columns are dropped.
        """
        first = self.tests.shape[1]
        kept = np.arange(first, len(self)) if keep is None else keep[keep >= first]
        present = set(self.features[kept].tolist())
        fresh, numbers = [], []
        wiring = zip(tables.tolist(), self.features[operands].tolist(), strict=True)
        for index, (table, inputs) in enumerate(wiring):
            number = self.graph.add((table, tuple(inputs)))
            if number not in present:
                present.add(number)
                fresh.append(index)
                numbers.append(number)
        added = _apply(tables[fresh].astype(np.uint64), [self.take(c) for c in operands[fresh].T])
        old = self.extra if keep is None else self.extra[:, kept - first]
        self.extra = np.ascontiguousarray(np.concatenate([old, added], axis=1))
        parts = [self.features[:first], self.features[kept], np.array(numbers, np.int64)]
        self.features = np.concatenate(parts)
        return len(fresh)


def _apply(tables: np.ndarray | np.uint64, operands: list[np.ndarray]) -> np.ndarray:
    """Truth tables on packed operands: one table, or one for each column."""
    rows = [(tables >> np.uint64(row) & 1) * ~np.uint64(0) for row in range(1 << len(operands))]
    return np.asarray(select(rows, operands))
