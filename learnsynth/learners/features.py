"""The Boolean features that learners combine: chosen once, priced, and packed when asked for.

Learners read numbers through such tests alone, so any circuit of them gives a number beyond the
range the answer of that end. A threshold within the range needs no logic to clip; a bit may.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from learnsynth._utils.bits import pack_ranges
from learnsynth._utils.jit import allocating_routine, kernel, routine
from learnsynth.data.encoding import Encoding
from learnsynth.data.input_spec import input_spec_of
from learnsynth.data.rows import Rows, row_hashes
from learnsynth.logic.arithmetic import at_least, equals
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


@dataclass(frozen=True)
class Range:
    """The least and the greatest code of a field of `width` bits."""

    least: int
    most: int
    width: int

    def has_cut(self, cut: int) -> bool:
        """Whether `code >= cut` differs between the ends."""
        return self.least < cut <= self.most

    def cuts_around(self, place: int) -> tuple[int, int]:
        """Below the first and from the second on, this bit of a clipped code is that of the end.

        The bit is free as it stands if they are 0 and `2**width`.
        """
        under, over = ((end >> place) + 1 >> 1 << place + 1 for end in (self.least, self.most))
        return under, over

    def build_bit(self, builder: Builder, number: list[int], place: int) -> int:
        """The literal of one bit of the clipped number."""
        is_inside, is_over = (at_least(builder, number, cut) for cut in self.cuts_around(place))
        bit = builder.mux(is_inside, self.least >> place & 1, number[place])
        return builder.mux(is_over, bit, self.most >> place & 1)

    def build_cut(self, builder: Builder, number: list[int], cut: int) -> int:
        """The literal of `clipped number >= cut`."""
        return at_least(builder, number, cut) if self.has_cut(cut) else int(cut <= self.least)


def ranges_of(encoding: Encoding, values: np.ndarray) -> list[Range]:
    """For each field of `values` (rows, fields). The pixels of an image share one range.

    Categories have no order, so theirs is the whole field.
    """
    least, most = values.min(axis=0), values.max(axis=0)
    if input_spec_of(encoding, 0).is_warpable:
        least[:], most[:] = least.min(), most.max()
    flags = {each.name: at for at, each in enumerate(encoding.fields) if each.kind == "missing"}
    for index, each in enumerate(encoding.fields):
        if each.kind == "category":
            least[index], most[index] = 0, (1 << each.width) - 1
        elif each.kind == "number" and each.name in flags:
            # The code that stands in for a missing value is no value.
            present = values[values[:, flags[each.name]] == 0, index]
            if len(present):
                least[index], most[index] = present.min(), present.max()
    ends = zip(least.tolist(), most.tolist(), encoding.fields, strict=True)
    return [Range(low, high, each.width) for low, high, each in ends]


# Gain per row for cutting a range evenly, so that ranges of one mix of classes are cut too.
_BALANCE = 0.01
# Each further bit that a comparator reads must bring this much more gain.
_BIT_PRICE = 1.03


def choose_thresholds(
    column: np.ndarray, labels: np.ndarray, weights: np.ndarray, count: int
) -> list[int]:
    """Up to `count` values t for tests `column >= t`: the best cuts of a tree on this column."""
    if column.dtype.itemsize <= 2:
        present = np.bincount(column) > 0
        levels, index = np.flatnonzero(present), (np.cumsum(present) - 1)[column]
    else:
        levels, index = np.unique(column, return_inverse=True)
    values = levels.tolist()
    cuts = [roundest_between(*pair) for pair in pairwise(values)]
    if len(cuts) <= count:
        return cuts
    classes = int(labels.max()) + 1
    mass = np.bincount(index * classes + labels, weights, len(values) * classes)
    bits = np.array([cut.bit_length() - (cut & -cut).bit_length() for cut in cuts])
    chosen = _best_cuts(mass.reshape(-1, classes), _BIT_PRICE ** -bits.astype(float), count)
    return [cuts[place] for place in np.flatnonzero(chosen)]


def roundest_between(below: int, above: int) -> int:
    """The t with the most trailing zeros in the middle half of `below < t <= above`."""
    margin = (above - below) // 4
    low, high = below + margin, above - margin
    zeros = (low ^ high).bit_length() - 1
    return high >> zeros << zeros


@kernel
def _best_cuts(mass: np.ndarray, discounts: np.ndarray, count: int) -> np.ndarray:
    """Mark `count` of the cuts between the rows of `mass` (levels, classes), best first."""
    chosen = np.zeros(len(discounts), np.bool_)
    gains = np.zeros(len(discounts))
    _score_cuts(mass, discounts, 0, len(mass), gains)
    for _ in range(count):
        best = 0
        for cut in range(len(gains)):
            if gains[cut] > gains[best]:
                best = cut
        chosen[best], gains[best] = True, -1.0
        start, end = best, best + 1
        while start > 0 and not chosen[start - 1]:
            start -= 1
        while end < len(chosen) and not chosen[end]:
            end += 1
        _score_cuts(mass, discounts, start, best + 1, gains)
        _score_cuts(mass, discounts, best + 1, end + 1, gains)
    return chosen


@allocating_routine
def _score_cuts(
    mass: np.ndarray, discounts: np.ndarray, start: int, end: int, gains: np.ndarray
) -> None:
    """The information that each cut within levels `start` to `end` gives about the class."""
    classes = mass.shape[1]
    total, left = np.zeros(classes), np.zeros(classes)
    for level in range(start, end):
        for label in range(classes):
            total[label] += mass[level, label]
    for cut in range(start, end - 1):
        below = above = within = 0.0
        for label in range(classes):
            left[label] += mass[cut, label]
            right = total[label] - left[label]
            below, above = below + left[label], above + right
            within += _x_log_x(total[label]) - _x_log_x(left[label]) - _x_log_x(right)
        spread = _x_log_x(below + above) - _x_log_x(below) - _x_log_x(above)
        gains[cut] = max(0.0, (1 + _BALANCE) * spread - within) * discounts[cut]


@routine
def _x_log_x(value: float) -> float:
    return value * np.log(value) if value > 0 else 0.0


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
