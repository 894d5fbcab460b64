"""The tests on fields that learners combine: chosen once, priced, and packed when asked for."""

from dataclasses import dataclass

import numpy as np

from learnsynth.bits.packing import pack_ranges
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows, row_hashes
from learnsynth.learners.ranges import Range, ranges_of
from learnsynth.learners.thresholds import choose_thresholds
from learnsynth.logic.arithmetic import at_least, equals
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage

_USUAL_TESTS = 2048
_FEWEST_THRESHOLDS, _MOST_THRESHOLDS, _MOST_CATEGORIES = 3, 64, 256
_MOST_PACKED_BITS = 1 << 31
_MOST_VALUES_TO_CHOOSE_BY = 1 << 23
NO_UPPER_END = 2**64 - 1


@dataclass(frozen=True)
class FeatureBank:
    """Test t is `low[t] <= field <= high[t]`: a threshold, or one category. Costs are in gates.

    Every threshold lies within its field's entry of `ranges`.
    """

    encoding: Encoding
    ranges: list[Range]
    fields: np.ndarray
    low: np.ndarray
    high: np.ndarray
    costs: np.ndarray

    @classmethod
    def choose(cls, encoding: Encoding, rows: Rows, exact: bool = False) -> "FeatureBank":
        """With `exact`, tests are added until they tell apart what the fields do."""
        wide = max(1, sum(field.width > 1 for field in encoding.fields))
        most = _MOST_PACKED_BITS // len(rows) // wide
        # One number may have to part all the classes.
        wanted = max(_MOST_THRESHOLDS, 2 * int(rows.labels.max()))
        thresholds = min(wanted, max(_FEWEST_THRESHOLDS, min(_USUAL_TESTS // wide, most)))
        step = max(1, min(len(rows) * wide // _MOST_VALUES_TO_CHOOSE_BY, len(rows) // 4096))
        bank = cls._of(encoding, rows, thresholds, step)
        while exact and thresholds < min(most, len(rows)) and bank._confuses(rows):
            thresholds = min(4 * thresholds, most)
            bank = cls._of(encoding, rows, thresholds, 1)
        return bank

    @classmethod
    def _of(cls, encoding: Encoding, rows: Rows, thresholds: int, step: int) -> "FeatureBank":
        """Up to so many thresholds on each number, chosen on every `step`-th row."""
        labels, weights = rows.labels[::step], rows.weights[::step]
        if labels.max() >= 64:
            labels = labels % 64  # Bounds the histograms; mixed classes still show where to cut.

        tests: list[tuple[int, int, int, int]] = []
        ranges = ranges_of(encoding, rows.values)
        for index, (field, seen) in enumerate(zip(encoding.fields, ranges, strict=True)):
            if field.width == 1:
                tests += [(index, 1, NO_UPPER_END, 0)] * seen.has_cut(1)
            elif field.kind == "category":
                codes, inverse = np.unique(rows.values[:, index], return_inverse=True)
                mass = np.bincount(inverse, rows.weights)
                common = np.argsort(-mass, kind="stable")[: max(_MOST_CATEGORIES, thresholds)]
                tests += [(index, code, code, field.width - 1) for code in codes[common].tolist()]
            else:
                column = rows.values[::step, index].clip(seen.least, seen.most)
                for cut in choose_thresholds(column, labels, weights, thresholds):
                    cost = field.width - (cut & -cut).bit_length()
                    tests.append((index, cut, NO_UPPER_END, cost))
        # With constant columns alone, one idle test spares the learners an empty bank.
        columns = zip(*(tests or [(0, 0, NO_UPPER_END, 0)]), strict=True)
        fields, low, high, costs = (np.array(column, np.uint64) for column in columns)
        return cls(encoding, ranges, fields.astype(np.int64), low, high, costs.astype(np.int64))

    def _confuses(self, rows: Rows) -> bool:
        """Whether rows that differ in their fields and their labels pass the same tests."""
        ranges = np.empty(rows.values.shape, np.uint32)
        for index, column in enumerate(rows.values.T):
            own = self.fields == index
            ends = self.high[own & (self.high != NO_UPPER_END)] + np.uint64(1)
            ranges[:, index] = np.searchsorted(np.union1d(self.low[own], ends), column, "right")

        def conflicts(hashes: np.ndarray) -> int:
            labelled = np.stack([hashes, rows.labels.astype(np.uint64)], axis=1)
            return len(np.unique(row_hashes(labelled))) - len(np.unique(hashes))

        return conflicts(row_hashes(ranges)) > conflicts(row_hashes(rows.values))

    def __len__(self) -> int:
        return len(self.fields)

    @property
    def are_flags(self) -> np.ndarray:
        """Whether each test is a bit or a category, and not a threshold on a number."""
        widths = np.array([field.width for field in self.encoding.fields])
        return (widths[self.fields] == 1) | (self.high != NO_UPPER_END)

    def pack(self, values: np.ndarray) -> np.ndarray:
        """(words, tests) from (rows, fields)."""
        return pack_ranges(values, self.fields, self.low, self.high)

    def build(self, builder: Builder, fields: list[list[int]], test: int) -> int:
        index, low = int(self.fields[test]), int(self.low[test])
        builder.stage = Stage.ENCODER
        if self.high[test] == NO_UPPER_END:
            return at_least(builder, fields[index], low)
        return equals(builder, fields[index], low, self.encoding.fields[index].largest)


@dataclass(frozen=True)
class PackedRows:
    """The bank's tests on the training rows, then from a new word on, on the validation rows.

    Counting bits knows no weights, so a training row is repeated in proportion to its weight.
    """

    tests: np.ndarray  # uint64 (words, tests)
    train_labels: np.ndarray
    valid_labels: np.ndarray
    valid_weights: np.ndarray  # Their mean is 1.

    @classmethod
    def of(cls, bank: FeatureBank, train: Rows, valid: Rows | None = None) -> "PackedRows":
        copies = _copies(train.weights)
        repeated = train.values if copies.max() == 1 else np.repeat(train.values, copies, axis=0)
        tests, labels = bank.pack(repeated), np.repeat(train.labels, copies)
        if valid is None:
            return cls(tests, labels, np.zeros(0, np.int64), np.zeros(0))
        tests = np.concatenate([tests, bank.pack(valid.values)])
        return cls(tests, labels, valid.labels, valid.weights / valid.weights.mean())

    @property
    def train_words(self) -> int:
        return -(-len(self.train_labels) // 64)


def _copies(weights: np.ndarray) -> np.ndarray:
    finest = weights.sum() / max(3 * len(weights), 1 << 16)
    ratios = weights / weights.min()
    is_whole = np.allclose(ratios, np.rint(ratios), rtol=0.05)
    unit = max(finest, weights.min() / (1 if is_whole else 2))
    return np.maximum(1, np.rint(weights / unit)).astype(np.int64)
