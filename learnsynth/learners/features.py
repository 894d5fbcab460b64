"""The Boolean features that every learner reads: thresholds, equalities and bits of terms.

A feature reads its term as if clipped to the training range, so any circuit of features answers a
number beyond that range as it answers the range's end.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from learnsynth._utils.bits import DIFFERENCE_OFFSET, pack_masked
from learnsynth._utils.jit import allocating_routine, kernel, routine
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows, row_hashes
from learnsynth.hardware.targets import Goal
from learnsynth.learners.size_estimates import gates_of
from learnsynth.learners.terms import (
    FieldTerm,
    TableTerm,
    Term,
    lookup,
    price_of,
    term_values,
    terms_of,
)
from learnsynth.logic.arithmetic import at_least, equals, greater
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Stage

_ALL_ONES = 2**64 - 1
_USUAL_FEATURES = 2048
_MIN_THRESHOLDS, _MAX_THRESHOLDS, _MAX_CATEGORIES = 3, 64, 256
_MAX_PACKED_BITS = 1 << 31
_MAX_VALUES_TO_CHOOSE_BY = 1 << 23
# Gain per row for cutting a range evenly, so that ranges of one mix of classes are cut too.
_BALANCE = 0.01
# Each further bit that a comparator reads must bring this much more gain.
_BIT_PRICE = 1.03


@dataclass(frozen=True)
class Feature(ABC):
    """A test on a term. Its prices are in LUTs of `arity` inputs, or in gates if that is 2."""

    term: Term

    @property
    @abstractmethod
    def interval(self) -> tuple[int, int, int]:
        """(mask, low, high): the feature is 1 where `low <= clipped term & mask <= high`."""

    @abstractmethod
    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        """Its literal, given the literals of each field, lowest bit first."""

    @abstractmethod
    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, "Feature | None"]:
        """Its logic without its term's, and a parent that holds the rest for others to share."""


@dataclass(frozen=True)
class Threshold(Feature):
    """`term >= cut`. A cut within the range needs no logic to clip."""

    cut: int

    @property
    def interval(self) -> tuple[int, int, int]:
        return _ALL_ONES, self.cut, _ALL_ONES

    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        if not self.term.has_cut(self.cut):
            return int(self.cut <= self.term.least)
        return at_least(builder, self.term.build(builder, fields, arity), self.cut)

    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, Feature | None]:
        """The cut's trailing zeros are free. The parent is the OR of the bits above the cut."""
        if not self.cut:
            return 0, None
        term, lowest = self.term, (self.cut & -self.cut).bit_length() - 1
        alone = _chain(term.width - lowest, arity)
        own = _chain(self.cut.bit_length() - lowest + 1, arity)
        if alone <= own or not may_share:
            return alone, None
        return own, threshold_or_top_bit(term, 1 << lowest + own * (arity - 1))


@dataclass(frozen=True)
class Equality(Feature):
    """`term == code`, for a term of categories."""

    code: int

    @property
    def interval(self) -> tuple[int, int, int]:
        return _ALL_ONES, self.code, self.code

    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        number = self.term.build(builder, fields, arity)
        return equals(builder, number, self.code, self.term.categories - 1)

    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, Feature | None]:
        return _chain(self.term.width, arity), None


@dataclass(frozen=True)
class Bit(Feature):
    """Bit `place` of the clipped term. It is free where the range leaves nothing to clip."""

    place: int

    @property
    def interval(self) -> tuple[int, int, int]:
        return 1 << self.place, 1 << self.place, 1 << self.place

    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        term, place = self.term, self.place
        number = term.build(builder, fields, arity)
        is_inside, is_over = (at_least(builder, number, cut) for cut in self._clipping_cuts())
        bit = builder.mux(is_inside, term.least >> place & 1, number[place])
        return builder.mux(is_over, bit, term.most >> place & 1)

    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, Feature | None]:
        """To clip it at one end takes about the logic of a threshold on the bits from it up."""
        term, (under, over) = self.term, self._clipping_cuts()
        if not (ends := (under > 0) + (over < 1 << term.width)):
            return 0, None
        cut = (term.most >> self.place | 1) << self.place
        cost, parent = Threshold(term, cut).price(arity, may_share=may_share)
        return ends * cost, parent

    def _clipping_cuts(self) -> list[int]:
        """Below the first and from the second on, the bit is that of the range's end."""
        ends = self.term.least, self.term.most
        return [(end >> self.place) + 1 >> 1 << self.place + 1 for end in ends]


class Relation(Enum):
    """A test on a difference, as the `interval` of the difference plus `DIFFERENCE_OFFSET`."""

    POSITIVE = _ALL_ONES, DIFFERENCE_OFFSET + 1, _ALL_ONES
    ABOVE_ONE = _ALL_ONES, DIFFERENCE_OFFSET + 2, _ALL_ONES
    WITHIN_ONE = _ALL_ONES, DIFFERENCE_OFFSET - 1, DIFFERENCE_OFFSET + 1
    ODD = 1, 1, 1


@dataclass(frozen=True)
class Contrast(Feature):
    """A test on `(term >> shift) - (other >> shift)`, for two clipped terms of one range.

    It needs no subtractor, but shares no logic either. The shift leaves at most 7 bits.
    """

    other: Term
    shift: int
    relation: Relation

    @property
    def interval(self) -> tuple[int, int, int]:
        return self.relation.value

    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        left, right = (
            TableTerm.top_bits(term, self.shift).build(builder, fields, arity)
            for term in (self.term, self.other)
        )
        if self.relation is Relation.ODD:
            return builder.xor(left[0], right[0])
        if self.relation is Relation.POSITIVE:
            return greater(builder, left, right, arity)
        codes, (_, low, high) = np.arange(1 << len(left)), self.interval
        differences = (codes - codes[:, None]).ravel() + DIFFERENCE_OFFSET
        return lookup(builder, (low <= differences) & (differences <= high), left + right, arity)

    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, Feature | None]:
        return _contrast_size(*self._kind, arity, False), None

    def size(self, goal: Goal) -> int:
        """Its price in the goal's unit, which may be ANDs."""
        return _contrast_size(*self._kind, goal.arity, goal.unit == "ands")

    @property
    def _kind(self) -> tuple[int, int, int, int, Relation]:
        return self.term.width, self.term.least, self.term.most, self.shift, self.relation


@cache
def _contrast_size(
    width: int, least: int, most: int, shift: int, relation: Relation, arity: int, in_ands: bool
) -> int:
    builder, terms = Builder(2 * width), [FieldTerm(width, least, most, index) for index in (0, 1)]
    inputs = builder.input_literals()
    contrast = Contrast(terms[0], terms[1], shift, relation)
    output = contrast.build(builder, [inputs[:width], inputs[width:]], arity)
    return gates_of(builder.finish([output]), in_ands)


@dataclass(frozen=True)
class TermCost(Feature):
    """The constant 0 at the price of a derived term, for the term's features to reference."""

    @property
    def interval(self) -> tuple[int, int, int]:
        return 0, 1, 1

    def build(self, builder: Builder, fields: list[list[int]], arity: int = 2) -> int:
        return FALSE

    def price(self, arity: int, *, may_share: bool = True) -> tuple[int, Feature | None]:
        return self.term.price(arity), None


def threshold_or_top_bit(term: Term, cut: int) -> Feature:
    """`term >= cut`, as a `Bit` where it is one, so that equal features compare equal."""
    return Bit(term, term.width - 1) if cut == 1 << term.width - 1 else Threshold(term, cut)


def _chain(inputs: int, arity: int) -> int:
    """The LUTs in a chain that reads so many inputs."""
    return -(-(inputs - 1) // (arity - 1))


@dataclass(frozen=True)
class FeatureBank:
    """Features, by number, and the terms that they read. The first terms are the fields.

    Derived terms are built of LUTs of `arity` inputs, or of gates if that is 2.
    """

    terms: Sequence[Term]
    features: Sequence[Feature]
    arity: int = 2

    @classmethod
    def choose(
        cls, encoding: Encoding, rows: Rows, exact: bool = False, derived: Sequence[Term] = ()
    ) -> "FeatureBank":
        """Thresholds and equalities, in the order of their terms: the fields, and then `derived`.

        With `exact`, thresholds are added until they tell apart the rows that the fields do.
        """
        terms = [*terms_of(encoding, rows.values), *derived]
        wide = max(1, sum(term.width > 1 for term in terms))
        most = _MAX_PACKED_BITS // len(rows) // wide
        # One number may have to part all the classes.
        wanted = max(_MAX_THRESHOLDS, 2 * int(rows.labels.max()))
        thresholds = min(wanted, max(_MIN_THRESHOLDS, min(_USUAL_FEATURES // wide, most)))
        step = max(1, min(len(rows) * wide // _MAX_VALUES_TO_CHOOSE_BY, len(rows) // 4096))
        bank = cls(terms, _choose_features(terms, rows, thresholds, step))
        while exact and thresholds < min(most, len(rows)) and bank._confuses(rows):
            thresholds = min(4 * thresholds, most)
            bank = cls(terms, _choose_features(terms, rows, thresholds, 1))
        return bank

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def term_indices(self) -> np.ndarray:
        """int64 (features,): the place in `terms` of each feature's term."""
        indices = {term: index for index, term in enumerate(self.terms)}
        return np.array([indices[feature.term] for feature in self.features], np.int64)

    @cached_property
    def sources(self) -> np.ndarray:
        """int64 (features, 3), as `pack_masked` takes them."""
        indices = {term: index for index, term in enumerate(self.terms)}
        sources = self.term_indices[:, None] * np.array([1, 1, 0])
        for number, feature in enumerate(self.features):
            if isinstance(feature, Contrast):
                sources[number, 1:] = indices[feature.other], feature.shift
        return sources

    @cached_property
    def intervals(self) -> np.ndarray:
        """uint64 (features, 3): each feature's `interval`."""
        return np.array([feature.interval for feature in self.features], np.uint64)

    @cached_property
    def costs(self) -> np.ndarray:
        """int64 (features,): the gates that each takes if it shares none."""
        of_terms = np.array([price_of([term], 2) for term in self.terms], np.int64)
        return self._own_costs + of_terms[self.term_indices]

    def gates(self, chosen: Iterable[int]) -> int:
        """The gates of these features together. A term that several read is counted once."""
        numbers = list(chosen)
        terms = (self.features[number].term for number in numbers)
        return int(self._own_costs[numbers].sum()) + price_of(terms, 2)

    @cached_property
    def depths(self) -> np.ndarray:
        """int64 (features,): levels of gates, once mapping has balanced each comparator's chain."""
        of_terms = np.array([term.depth(2) for term in self.terms], np.int64)
        return np.frexp(self._own_costs)[1] + of_terms[self.term_indices]

    @cached_property
    def _own_costs(self) -> np.ndarray:
        return np.array([each.price(2, may_share=False)[0] for each in self.features], np.int64)

    @property
    def are_flags(self) -> np.ndarray:
        """Whether each feature is a bit or a category, and not a threshold on a number."""
        return np.array([f.term.width == 1 or not isinstance(f, Threshold) for f in self.features])

    def clipped(self, values: np.ndarray) -> np.ndarray:
        """The terms (rows, terms), each held to its range, from the fields (rows, fields)."""
        table = term_values(self.terms, values)
        return table if self._ends is None else table.clip(*self._ends.astype(table.dtype))

    def pack(self, values: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chosen features as uint64 (words, features), from the fields (rows, fields)."""
        table = self.clipped(values) if self._needs_clipping else term_values(self.terms, values)
        return pack_masked(table, self.sources[chosen], *self.intervals[chosen].T)

    def build(self, builder: Builder, fields: list[list[int]], feature: int) -> int:
        """The literal of one feature, given the literals of each field, lowest bit first."""
        builder.stage = Stage.ENCODER
        return self.features[feature].build(builder, fields, self.arity)

    @cached_property
    def _needs_clipping(self) -> bool:
        """Clipping copies all rows, and changes no equality and no threshold within the range."""
        return any(
            not f.term.has_cut(f.cut) if isinstance(f, Threshold) else isinstance(f, Bit | Contrast)
            for f in self.features
        )

    @cached_property
    def _ends(self) -> np.ndarray | None:
        """uint64 (2, terms), or None if every term's range fills its width."""
        if all(term.most - term.least + 1 == 1 << term.width for term in self.terms):
            return None
        return np.array([(term.least, term.most) for term in self.terms], np.uint64).T.copy()

    def _confuses(self, rows: Rows) -> bool:
        """Whether rows that differ in their fields and their labels have the same features."""
        bins, (_, low, high) = np.empty((len(rows), len(self.terms)), np.uint32), self.intervals.T
        for index, term in enumerate(self.terms):
            own = self.term_indices == index
            edges = np.union1d(low[own], high[own & (high != _ALL_ONES)] + np.uint64(1))
            bins[:, index] = np.searchsorted(edges, term.values(rows.values), "right")

        def conflicts(hashes: np.ndarray) -> int:
            labelled = np.stack([hashes, rows.labels.astype(np.uint64)], axis=1)
            return len(np.unique(row_hashes(labelled))) - len(np.unique(hashes))

        return conflicts(row_hashes(bins)) > conflicts(row_hashes(rows.values))


def _choose_features(terms: list[Term], rows: Rows, thresholds: int, step: int) -> list[Feature]:
    """Up to so many thresholds on each number, chosen on every `step`-th row."""
    # The remainder bounds the histograms; mixed classes still show where to cut.
    labels, weights = rows.labels[::step] % 64, rows.weights[::step]
    features: list[Feature] = []
    for term in terms:
        if term.width == 1:
            features += [Threshold(term, 1)] * term.has_cut(1)
        elif term.categories:
            codes, inverse = np.unique(term.values(rows.values), return_inverse=True)
            mass = np.bincount(inverse, rows.weights)
            common = np.argsort(-mass, kind="stable")[: max(_MAX_CATEGORIES, thresholds)]
            features += [Equality(term, code) for code in codes[common].tolist()]
        else:
            column = term.values(rows.values[::step]).clip(term.least, term.most)
            cuts = choose_thresholds(column, labels, weights, thresholds)
            features += [Threshold(term, cut) for cut in cuts]
    # With constant columns alone, one constant feature spares the learners an empty bank.
    return features or [Threshold(terms[0], 0)]


def choose_thresholds(
    column: np.ndarray, labels: np.ndarray, weights: np.ndarray, count: int
) -> list[int]:
    """Up to `count` values t for features `column >= t`: the best cuts of a tree on this column."""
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


@dataclass(frozen=True)
class PackedRows:
    """The features of the training rows and then, from a new word on, of the validation rows.

    Counting bits knows no weights, so a training row is repeated in proportion to its weight.
    """

    features: np.ndarray  # uint64 (words, features)
    train_labels: np.ndarray
    valid_labels: np.ndarray
    valid_weights: np.ndarray  # Their mean is 1.

    @classmethod
    def of(cls, bank: FeatureBank, train: Rows, valid: Rows | None = None) -> "PackedRows":
        copies = _copies(train.weights)
        repeated = train.values if copies.max() == 1 else np.repeat(train.values, copies, axis=0)
        features, labels = bank.pack(repeated), np.repeat(train.labels, copies)
        if valid is None:
            return cls(features, labels, np.zeros(0, np.int64), np.zeros(0))
        features = np.concatenate([features, bank.pack(valid.values)])
        return cls(features, labels, valid.labels, valid.weights / valid.weights.mean())


def _copies(weights: np.ndarray) -> np.ndarray:
    finest = weights.sum() / max(3 * len(weights), 1 << 16)
    ratios = weights / weights.min()
    is_whole = np.allclose(ratios, np.rint(ratios), rtol=0.05)
    unit = max(finest, weights.min() / (1 if is_whole else 2))
    return np.maximum(1, np.rint(weights / unit)).astype(np.int64)
