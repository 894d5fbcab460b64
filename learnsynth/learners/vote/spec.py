"""The features, classes and goal that all networks of one problem share."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.hardware.targets import Goal
from learnsynth.learners.features import FeatureBank, TermCost
from learnsynth.learners.terms import derived_terms, price_of
from learnsynth.learners.vote.network import PINS, Network


@dataclass(frozen=True)
class NetworkSpec:
    """What is the same for every network of one problem."""

    bank: FeatureBank
    prior: np.ndarray  # (features,): how often an unused one is a candidate fanin.
    classes: int
    goal: Goal
    positive: int | None
    has_score: bool

    @cached_property
    def empty(self) -> Network:
        """The features alone, each reading its parent and its term's cost. Copy it to change it.

        A term's cost reads those of its most shared parts, and includes those that find no pin.
        """
        features, arity = self.bank.features, self.goal.arity
        nets = {None: 0} | {feature: net for net, feature in enumerate(features, 1)}
        network = Network.empty(1 + len(features), 0, self.classes)
        readers = Counter(part for term in derived_terms(self.bank.terms) for part in term.parts)
        for net, feature in enumerate(features, 1):
            term, (cost, parent) = feature.term, feature.price(arity)
            if isinstance(feature, TermCost):
                parts = [part for part in term.parts if price_of([part], arity)]
                parts.sort(key=lambda part: -readers[part])
                network.costs[net] = cost + price_of(parts[PINS:], arity)
                pins = [nets[TermCost(part)] for part in parts[:PINS]]
                network.pins[net, : len(pins)] = pins
                continue
            network.costs[net] = cost
            network.pins[net, :2] = nets[parent], nets.get(TermCost(term), 0)
            # With no limit on depth, levels only bound the LUTs between features and counters.
            before = 0 if self.goal.max_depth is None else term.depth(arity)
            after_parent = network.levels[nets[parent]] + (parent is not None)
            network.levels[net] = max(before + cost, after_parent)
        return network
