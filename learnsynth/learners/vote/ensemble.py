"""The models that a teacher is made of."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth._utils.threads import alone
from learnsynth.data.rows import Rows
from learnsynth.learners.distillation.scaling import Scaler, standardised
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.forest import Forest
from learnsynth.learners.vote.kernel_ridge import KernelRidge
from learnsynth.learners.vote.tuning import Tuned

MEMBERS = ("boosting", "network", "forest")
# It joins them where the table is nearly additive, as they then learn mostly noise beyond it.
LINEAR = "linear"
# These fit in milliseconds, and answer each of their own rows as if they had not seen it.
SMALL_TABLE_MEMBERS = ("forest", "shallow forest", "kernel", "kernel on values")


@dataclass(frozen=True)
class Scaled:
    """Rows of fields, in the forms that members read. Each is made when it is first read."""

    scaler: Scaler
    values: np.ndarray

    @cached_property
    def ranks(self) -> np.ndarray:
        return self.scaler.apply(self.values)

    def for_member(self, name: str) -> np.ndarray:
        if name in ("kernel on values", LINEAR):
            return self.scaler.apply(self.values, standardised)
        return self.ranks


def fit_member(name: str, problem: Problem, rows: Rows, features: np.ndarray) -> Any:
    """A model with `predict_proba`. `features` are the rows, as that member reads them."""
    generator, effort = stream(problem.seed, name), min(2.0, problem.effort) ** 0.5
    if name in Tuned.forests:
        share, min_split = Tuned.forests[name]
        return Forest.fit(
            features,
            rows.labels,
            rows.weights,
            problem.classes,
            generator,
            trees=round(effort * np.clip(Tuned.forest_cells / features.size, *Tuned.forest_trees)),
            tries=round(np.clip(share * features.shape[1], *Tuned.forest_tries)),
            min_split=min_split,
        )
    if name.startswith("kernel"):
        targets = np.eye(problem.classes, dtype=np.float32)[rows.labels]
        centres = features[generator.permutation(len(rows))[: round(Tuned.centres * effort)]]
        return KernelRidge.fit(features, targets, rows.weights, centres, Tuned.kernel_decays)

    # scikit-learn takes a second to import.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    if name == "boosting":
        steps = min(Tuned.boosting_steps, Tuned.boosting_trees / problem.classes)
        model = HistGradientBoostingClassifier(
            max_iter=round(steps * effort),
            learning_rate=float(np.clip(Tuned.boosting_total_rate / steps, *Tuned.boosting_rates)),
            min_samples_leaf=min(Tuned.max_leaf_rows, 1 + len(rows) // Tuned.rows_per_leaf_row),
            l2_regularization=Tuned.boosting_l2,
            early_stopping=False,
        )
    elif name == LINEAR:
        model = LogisticRegression()
    else:
        # The network takes time in proportion to the columns.
        field_share = min(1, Tuned.usual_fields / len(problem.encoding.fields))
        lean = effort * max(Tuned.min_field_share, field_share)
        model = MLPClassifier(
            Tuned.mlp_layers,
            alpha=Tuned.mlp_l2,
            learning_rate_init=Tuned.mlp_rate,
            max_iter=round(lean * np.clip(Tuned.mlp_rows_seen / len(rows), *Tuned.mlp_epochs)),
        )
    # `in_threads` restores the filters.
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The number of unique classes")
    model.set_params(random_state=problem.seed % 2**32)
    return alone(lambda: model.fit(features, rows.labels, rows.weights))


def probabilities_of(model: Any, features: np.ndarray, classes: int) -> np.ndarray:
    """float32 (classes, rows). scikit-learn's models leave out a class that their rows lack."""
    result = np.zeros((classes, len(features)), np.float32)
    if isinstance(model, Forest | KernelRidge):
        result[:] = model.predict_proba(features).T
    else:
        known = model.classes_
        result[known] = alone(lambda: model.predict_proba(features)).T[: len(known)]
    return result
