"""The features of images, which are too many to offer at once: pixels and contrasts between them.

Training draws new ones in stages. Many are copies of those that the network reads, at other
places, so the search drifts to the kinds that suit the images.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from learnsynth.data.input_spec import Image
from learnsynth.learners.features import Contrast, Feature, FeatureBank, Relation, TermCost
from learnsynth.learners.terms import FieldTerm, Term
from learnsynth.learners.vote.network import Network, merged
from learnsynth.learners.vote.spec import NetworkSpec
from learnsynth.learners.vote.tuning import Tuned


@dataclass(frozen=True)
class ImageFeatures:
    """`base` has the features of single terms."""

    image: Image
    base: NetworkSpec

    def renewed(
        self, spec: NetworkSpec, network: Network, generator: np.random.Generator
    ) -> tuple[NetworkSpec, Network]:
        """The same network, with new features in place of those that it does not read."""
        fanouts = network.fanouts[1 : network.first_slot]
        used = [spec.bank.features[index] for index in np.flatnonzero(fanouts).tolist()]
        count = max(Tuned.new_features, int(Tuned.new_per_used_feature * len(used)))
        copies = min(int(Tuned.copied_share * count), Tuned.copies_per_used_feature * len(used))
        contrasts = int(Tuned.contrast_share * (count - copies))
        new = self._spec(
            spec,
            [
                *used,
                *self._copies(used, copies, generator),
                *self._contrasts(contrasts, generator),
                *self._singles(count - copies - contrasts, generator),
            ],
        )
        return new, merged(new.empty, [(network, _nets(spec.bank.features, new))])

    def replicated(
        self, spec: NetworkSpec, network: Network, moves: Sequence[tuple[int, int, bool]]
    ) -> tuple[NetworkSpec, Network]:
        """A copy of the network for each move: rows down, columns right, and whether reflected."""
        is_used = network.fanouts[1 : network.first_slot] > 0
        copies = [
            [
                self._moved(feature, *move) if used else None
                for feature, used in zip(spec.bank.features, is_used, strict=True)
            ]
            for move in moves
        ]
        new = self._spec(spec, [feature for copy in copies for feature in copy if feature])
        return new, merged(new.empty, [(network, _nets(copy, new)) for copy in copies])

    def _spec(self, spec: NetworkSpec, features: Sequence[Feature]) -> NetworkSpec:
        """With the parents and the terms' costs that these need."""
        arity = spec.goal.arity
        prior: dict[Feature, float] = {}

        def add(feature: Feature) -> None:
            if feature not in prior:
                if parent := feature.price(arity)[1]:
                    add(parent)
                prior[feature] = 0.0 if isinstance(feature, TermCost) else 1.0

        for feature in (*features, *self._term_costs):
            add(feature)
        bank = FeatureBank(spec.bank.terms, list(prior), arity)
        return replace(spec, bank=bank, prior=np.array(list(prior.values())))

    @cached_property
    def _term_costs(self) -> list[Feature]:
        return [each for each in self.base.bank.features if isinstance(each, TermCost)]

    def _singles(self, count: int, generator: np.random.Generator) -> list[Feature]:
        base = self.base
        chosen = generator.choice(len(base.prior), count, p=base.prior / base.prior.sum())
        return [base.bank.features[index] for index in chosen]

    def _contrasts(self, count: int, generator: np.random.Generator) -> Iterator[Feature]:
        """Between two colours of a pixel, or two pixels of a colour that are mostly close."""
        height, width, channels = self.image.sides
        places = generator.integers(self.image.sides, size=(count, 3))
        reach = generator.choice(Tuned.contrast_reaches, (count, 1))
        steps = np.pad(generator.integers(-reach, reach + 1, (count, 2)), ((0, 0), (0, 1)))
        others = (places + steps).clip(0, (height - 1, width - 1, channels - 1))
        if channels > 1:
            is_colour = generator.random(count) < Tuned.colour_share
            others[is_colour] = places[is_colour]
            others[is_colour, 2] += generator.integers(1, channels, is_colour.sum())
            others[:, 2] %= channels
        fields = (np.stack([places, others]) @ self.image.strides).T.tolist()
        kinds = generator.integers(len(Tuned.contrast_kinds), size=count)
        terms = self.base.bank.terms
        span = max(1, terms[0].most - terms[0].least - 1).bit_length()
        for (first, second), kind in zip(fields, kinds, strict=True):
            relation, bits = Tuned.contrast_kinds[kind]
            if first != second:
                yield Contrast(terms[first], terms[second], max(0, span - bits), Relation[relation])

    def _copies(
        self, features: Sequence[Feature], count: int, generator: np.random.Generator
    ) -> Iterator[Feature]:
        """Of these features, each moved a little or far."""
        reach = generator.choice([Tuned.copy_reach, max(self.image.sides[:2]) // 3], (count, 1))
        steps = generator.integers(-reach, reach + 1, (count, 2)).tolist()
        for index, (down, right) in zip(generator.random(count), steps, strict=True):
            yield self._moved(features[int(index * len(features))], down, right, False)

    def _moved(self, feature: Feature, down: int, right: int, reflected: bool) -> Feature:
        """It stops at the image's edge. A feature of a derived term stays where it is."""
        terms = (feature.term, feature.other) if isinstance(feature, Contrast) else (feature.term,)
        places = [self._places[term.index] for term in terms if isinstance(term, FieldTerm)]
        if len(places) < len(terms):
            return feature
        (height, width, _), strides = self.image.sides, self.image.strides
        rows, columns, channels = zip(*places, strict=True)
        if reflected:
            columns = tuple(width - 1 - column for column in columns)
        down = min(max(down, -min(rows)), height - 1 - max(rows))
        right = min(max(right, -min(columns)), width - 1 - max(columns))
        moved: list[Term] = [
            self.base.bank.terms[
                (row + down) * strides[0] + (column + right) * strides[1] + channel * strides[2]
            ]
            for row, column, channel in zip(rows, columns, channels, strict=True)
        ]
        if isinstance(feature, Contrast):
            return Contrast(moved[0], moved[1], feature.shift, feature.relation)
        return replace(feature, term=moved[0])

    @cached_property
    def _places(self) -> list[list[int]]:
        """Each field's row, column and channel."""
        places = np.indices(self.image.sides).reshape(3, -1).T
        return places[np.argsort(places @ self.image.strides)].tolist()


def _nets(features: Sequence[Feature | None], spec: NetworkSpec) -> np.ndarray:
    """For net 0 and each feature, its net in `spec`, or 0 if it has none there."""
    nets: dict[Feature | None, int] = {f: net for net, f in enumerate(spec.bank.features, 1)}
    return np.array([0, *(nets.get(feature, 0) for feature in features)])
