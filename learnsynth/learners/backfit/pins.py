"""The features that a table may take as pins, in columns of up to 64 codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learnsynth.data.encoding import Encoding
from learnsynth.learners.backfit.kernels import CODES
from learnsynth.learners.backfit.tuning import Tuned
from learnsynth.learners.features import Bit, Equality, Feature, Threshold
from learnsynth.learners.terms import Term, terms_of

_CODE_BITS = 6


class _Column(NamedTuple):
    """`masks` has, for each feature, the `codes` (rows,) at which it is 1."""

    codes: np.ndarray
    features: Sequence[Feature]
    masks: Sequence[int]


@dataclass(frozen=True)
class Pins:
    """Feature 0, alone in column 0, is the constant of a pin that is not connected.

    `codes` is uint8 (columns, rows). The features of a column lie between its `starts`, and
    `columns`, `masks` and `prices` have an item for each feature. Each of `words` is the features
    that are a term's bits, from the top.
    """

    features: Sequence[Feature]
    codes: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    masks: np.ndarray
    prices: np.ndarray
    words: Sequence[Sequence[int]]

    @classmethod
    def of(cls, terms: Sequence[Term], values: np.ndarray, arity: int) -> "Pins":
        """For these rows of fields (rows, fields)."""
        found = [_Column(np.zeros(len(values), np.uint8), [Threshold(terms[0], 1 << 64)], [0])]
        values = np.asfortranarray(values)
        for term in terms:
            found += [each for each in _columns_of(term, term.values(values)) if each.features]
        features = [feature for each in found for feature in each.features]
        sizes = [len(each.features) for each in found]
        words: dict[Term, list[int]] = {}
        for number, feature in enumerate(features):
            if isinstance(feature, Bit):
                words.setdefault(feature.term, []).append(number)
        return cls(
            features,
            np.array([each.codes for each in found], np.uint8),
            np.cumsum([0, *sizes]),
            np.repeat(np.arange(len(found)), sizes),
            np.array([mask for each in found for mask in each.masks], np.uint64),
            np.array([0, *(price_of_pin(feature, arity) for feature in features[1:])], float),
            list(words.values()),
        )


def price_of_pin(feature: Feature, arity: int) -> float:
    """Without its term, and with a share of the logic that it has in common with others."""
    term = feature.term
    if isinstance(feature, Bit):
        ends = (term.least > 0) + (term.most + 1 < 1 << term.width)
        return ends if arity == 2 else min(1, ends)
    return feature.price(arity, may_share=False)[0] * Tuned.comparator_share[arity]


def fields_of(encoding: Encoding, values: np.ndarray) -> list[Term]:
    """Each field's range is rounded outwards, so that all its bits share two short comparators."""
    fields = []
    for term in terms_of(encoding, values):
        grain = (1 << max(0, (term.most - term.least).bit_length() - Tuned.range_bits)) - 1
        fields.append(replace(term, least=term.least & ~grain, most=term.most | grain))
    return fields


def _columns_of(term: Term, column: np.ndarray) -> Iterator[_Column]:
    column = column.clip(term.least, term.most)
    varying = int(np.bitwise_or.reduce(column ^ column[0]))
    # Bits above the range's own only repeat one of its thresholds.
    top = min(varying.bit_length(), (term.most - term.least).bit_length() + 1)
    lowest = max(0, top - Tuned.max_field_bits)
    for end in range(top, lowest, -_CODE_BITS):
        start = max(0, end - _CODE_BITS)
        places = [place for place in range(start, end)[::-1] if varying >> place & 1]
        masks = [sum(1 << c for c in range(CODES) if c >> at - start & 1) for at in places]
        codes = (column >> start & CODES - 1).astype(np.uint8)
        yield _Column(codes, [Bit(term, place) for place in places], masks)
    if varying.bit_count() < 2:
        return
    if term.categories:
        levels, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        equalities = [Equality(term, code) for code in levels[order[: CODES - 1]].tolist()]
        codes = np.argsort(order).clip(max=CODES - 1).astype(np.uint8)[inverse]
        yield _Column(codes, equalities, [1 << code for code in range(len(equalities))])
        return
    cuts = _round_cuts(column[: Tuned.quantile_rows])
    codes = np.searchsorted(np.array(cuts, column.dtype), column, "right").astype(np.uint8)
    masks = [(1 << CODES) - (2 << place) for place in range(len(cuts))]
    yield _Column(codes, [Threshold(term, cut) for cut in cuts], masks)


def _round_cuts(column: np.ndarray) -> list[int]:
    """Between each two quantiles, the cut of the most trailing zeros. The tails get more."""
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) > CODES:
        # A value that many rows have would take the cuts of others.
        ranks = np.cumsum(counts.clip(max=len(column) // CODES))
        shares = np.linspace(0, 1, CODES)
        shares = (shares + np.sin(shares * np.pi / 2) ** 2) / 2
        levels = np.unique(
            levels[np.searchsorted(ranks, shares * ranks[-1]).clip(max=len(ranks) - 1)]
        )
    pairs = ((high, (low ^ high).bit_length() - 1) for low, high in pairwise(levels.tolist()))
    return [high >> zeros << zeros for high, zeros in pairs]
