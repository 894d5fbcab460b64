"""The features, classes and goal that all networks of one problem share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.hardware.targets import Goal
from learnsynth.learners.features import FeatureBank
from learnsynth.learners.vote.network import Network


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
        """The features alone, each reading its parent. It is to be copied, and never changed."""
        features = self.bank.features
        nets = {None: 0} | {feature: net for net, feature in enumerate(features, 1)}
        network = Network.empty(1 + len(features), 0, self.classes)
        for net, feature in enumerate(features, 1):
            cost, parent = feature.price(self.goal.arity)
            network.costs[net], network.pins[net, 0] = cost, nets[parent]
            network.levels[net] = max(cost, network.levels[nets[parent]] + (parent is not None))
        return network
