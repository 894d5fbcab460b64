"""Distillation: for a small table, an ensemble gives soft labels to many synthetic samples."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.augmentation import jitter
from learnsynth.learners.vote.loss import brier_losses
from learnsynth.learners.vote.tuning import Tuned

MEMBERS = ("boosting", "network", "forest")
_ROWS_AT_A_TIME = 1 << 14


def can_teach(problem: Problem) -> bool:
    """Beyond this a teacher would be slow, and the real rows are enough."""
    rows, fields = problem.train.values.shape
    is_small = rows <= Tuned.teacher_rows and rows * fields <= Tuned.teacher_cells
    return is_small and problem.classes <= Tuned.teacher_classes


@dataclass(frozen=True)
class Scaler:
    """Numbers as their ranks, and categories as one column for each of the common ones."""

    columns: list[tuple[int, bool, np.ndarray]]  # The field, whether it is a category, its marks.

    @classmethod
    def fit(cls, encoding: Encoding, values: np.ndarray) -> "Scaler":
        columns = []
        for index, field in enumerate(encoding.fields):
            if is_category := field.kind == "category":
                codes, counts = np.unique(values[:, index], return_counts=True)
                marks = codes[np.argsort(-counts, kind="stable")[: Tuned.max_categories]]
            else:
                marks = np.sort(values[:, index])[:: max(1, len(values) // Tuned.quantiles)]
            columns.append((index, is_category, marks))
        return cls(columns)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """float32 (rows, columns), each of a spread near 1."""
        parts = []
        for index, is_category, marks in self.columns:
            column = values[:, index]
            if is_category:
                parts += [Tuned.one_hot_scale * (column == code) for code in marks]
            else:
                ranks = np.searchsorted(marks, column) + np.searchsorted(marks, column, "right")
                parts.append(2 * (ranks / len(marks) - 1))
        return np.stack(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class SyntheticRows:
    """`probabilities` (classes, rows) are the teacher's, and `labels` those of the source rows."""

    values: np.ndarray
    probabilities: np.ndarray
    labels: np.ndarray

    def targets(self, weight: float) -> np.ndarray:
        """Soft labels (classes, rows): the teacher's at this weight, plus the source's label."""
        targets = self.probabilities * np.float32(weight)
        targets[self.labels, np.arange(len(self.labels))] += 1 - weight
        return targets


@dataclass(frozen=True)
class Teacher:
    """The mean of its members' probabilities.

    They are fitted without the classes' mean weights, which would only distort a rare class's
    neighbourhood; those weights then scale the probabilities.
    """

    problem: Problem
    rows: Rows
    scaler: Scaler
    members: dict[str, Any]
    class_weights: np.ndarray

    @classmethod
    def fit(cls, problem: Problem, rows: Rows, names: Sequence[str]) -> "Teacher":
        scaler = Scaler.fit(problem.encoding, rows.values)
        counts = np.bincount(rows.labels, minlength=problem.classes)
        class_weights = np.bincount(rows.labels, rows.weights, len(counts)) / counts.clip(1)
        features, weights = scaler.apply(rows.values), rows.weights / class_weights[rows.labels]

        def fit_member(name: str) -> Any:
            return _member(name, problem, len(rows)).fit(features, rows.labels, weights)

        members = dict(zip(names, _in_threads(fit_member, names, problem.jobs), strict=True))
        return cls(problem, rows, scaler, members, class_weights)

    def member_probabilities(self, values: np.ndarray) -> np.ndarray:
        """Each member's probabilities, as float32 (members, classes, rows)."""
        result = np.zeros((len(self.members), self.problem.classes, len(values)), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _ROWS_AT_A_TIME)
            features = self.scaler.apply(values[part])
            for own, member in zip(result, self.members.values(), strict=True):
                classes = member.classes_
                own[classes, part] = member.predict_proba(features).T[: len(classes)]

        _in_threads(fill, range(0, len(values), _ROWS_AT_A_TIME), self.problem.jobs)
        return result

    def combine(self, by_member: np.ndarray) -> np.ndarray:
        """The ensemble's probabilities (classes, rows), from (members, classes, rows)."""
        odds = (by_member.mean(axis=0) + 1e-9) * self.class_weights[:, None].astype(np.float32)
        return odds / odds.sum(axis=0)

    def synthesize(self) -> SyntheticRows:
        """Jittered copies of the rows, as many of each as its weight earns."""
        problem, rows = self.problem, self.rows
        generator = stream(problem.seed, "teacher")
        wanted = min(Tuned.max_synthetic, Tuned.synthetic_per_row * len(rows))
        most = Tuned.max_synthetic_cells / rows.values.shape[1]
        count = int(max(len(rows), min(wanted * min(problem.effort, 4), most)))
        marks = (np.arange(count) + 0.5) / count * rows.weights.sum()
        chosen = generator.permutation(np.searchsorted(np.cumsum(rows.weights), marks))
        values = jitter(rows.values, self._neighbours(), chosen, problem.encoding, generator)
        probabilities = self.combine(self.member_probabilities(values))
        return SyntheticRows(values, probabilities, rows.labels[chosen])

    def _neighbours(self) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        features = self.scaler.apply(self.rows.values)
        count = max(1, min(Tuned.neighbours, len(features) // Tuned.rows_per_neighbour))
        finder = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(features)

        def find(start: int) -> np.ndarray:
            return finder.kneighbors(features[start : start + 4096], return_distance=False)

        return np.concatenate(_in_threads(find, range(0, len(features), 4096), self.problem.jobs))


def choose_members(problem: Problem, rows: Rows) -> Teacher:
    """Those members whose mean does best on the validation rows."""
    teacher, valid = Teacher.fit(problem, rows, MEMBERS), problem.valid
    by_member = teacher.member_probabilities(valid.values)

    def loss(chosen: tuple[int, ...]) -> float:
        probabilities = teacher.combine(by_member[list(chosen)])
        return brier_losses(probabilities, valid).sum() * (1 - Tuned.member_bonus * len(chosen))

    subsets = [subset for size in (3, 2, 1) for subset in combinations(range(len(MEMBERS)), size)]
    names = [MEMBERS[index] for index in min(subsets, key=loss)]
    return replace(teacher, members={name: teacher.members[name] for name in names})


def _member(name: str, problem: Problem, rows: int) -> Any:
    # scikit-learn takes a second to import.
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
    from sklearn.neural_network import MLPClassifier

    seed, effort = problem.seed % 2**32, min(2.0, problem.effort) ** 0.5
    # The forest and the network take time in proportion to the columns.
    field_share = min(1, Tuned.usual_fields / len(problem.encoding.fields))
    lean = effort * max(Tuned.min_field_share, field_share)
    if name == "forest":
        trees = round(Tuned.forest_trees * lean)
        return ExtraTreesClassifier(
            trees, max_features=Tuned.forest_feature_share, random_state=seed
        )
    if name == "boosting":
        steps = min(Tuned.boosting_steps, Tuned.boosting_trees / problem.classes)
        return HistGradientBoostingClassifier(
            max_iter=round(steps * effort),
            learning_rate=float(np.clip(Tuned.boosting_total_rate / steps, *Tuned.boosting_rates)),
            min_samples_leaf=min(Tuned.max_leaf_rows, 1 + rows // Tuned.rows_per_leaf_row),
            l2_regularization=Tuned.boosting_l2,
            early_stopping=False,
            random_state=seed,
        )
    return MLPClassifier(
        Tuned.mlp_layers,
        alpha=Tuned.mlp_l2,
        learning_rate_init=Tuned.mlp_rate,
        max_iter=round(lean * np.clip(Tuned.mlp_rows_seen / rows, *Tuned.mlp_epochs)),
        random_state=seed,
    )


def _in_threads(work: Callable[[Any], Any], items: Iterable[Any], jobs: int) -> list[Any]:
    """The libraries' own threads are off, so that sums come out the same on any number of cores."""
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    def alone(item: Any) -> Any:
        # OpenMP's limit is each thread's own.
        with threadpool_limits(1, "openmp"):
            return work(item)

    with threadpool_limits(1), warnings.catch_warnings(), ThreadPoolExecutor(jobs) as pool:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return list(pool.map(alone, items))
