"""A small table has too few rows to pin a circuit down. Larger models label more rows for it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.data.augmentation import jitter
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.loss import brier_losses

MEMBERS = ("boosting", "network", "forest")
# The most rows that it is fitted to, where it is asked for.
MOST_TAUGHT = 60_000

_MOST_ROWS, _MOST_CELLS, _MOST_CLASSES = 40_000, 4_000_000, 64
_MOST_MADE, _MOST_MADE_CELLS, _MADE_PER_ROW = 1 << 17, 1 << 23, 64
_NEIGHBOURS, _MOST_CATEGORIES, _QUANTILES = 20, 32, 256
_ROWS_AT_A_TIME = 1 << 14
_USUAL_FIELDS, _LEANEST = 64, 0.3


def can_teach(problem: Problem) -> bool:
    """Beyond this a teacher would be slow, and the real rows are enough."""
    rows, fields = problem.train.values.shape
    return rows <= _MOST_ROWS and rows * fields <= _MOST_CELLS and problem.classes <= _MOST_CLASSES


@dataclass(frozen=True)
class Scales:
    """Numbers as their ranks, and categories as one column for each of the common ones."""

    columns: list[tuple[int, bool, np.ndarray]]  # The field, whether it is a category, its marks.

    @classmethod
    def fit(cls, encoding: Encoding, values: np.ndarray) -> "Scales":
        columns = []
        for index, field in enumerate(encoding.fields):
            if is_category := field.kind == "category":
                codes, counts = np.unique(values[:, index], return_counts=True)
                marks = codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
            else:
                marks = np.sort(values[:, index])[:: max(1, len(values) // _QUANTILES)]
            columns.append((index, is_category, marks))
        return cls(columns)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """float32 (rows, columns), each of a spread near 1."""
        parts = []
        for index, is_category, marks in self.columns:
            column = values[:, index]
            if is_category:
                parts += [1.5 * (column == code) for code in marks]
            else:
                ranks = np.searchsorted(marks, column) + np.searchsorted(marks, column, "right")
                parts.append(2 * (ranks / len(marks) - 1))
        return np.stack(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class MadeRows:
    """`chances` (classes, rows) are the teacher's. `labels` are those of the rows' parents."""

    values: np.ndarray
    chances: np.ndarray
    labels: np.ndarray

    def targets(self, trust: float) -> np.ndarray:
        """The teacher has this share in them, and the parent's label the rest."""
        targets = self.chances * np.float32(trust)
        targets[self.labels, np.arange(len(self.labels))] += 1 - trust
        return targets


@dataclass(frozen=True)
class Teacher:
    """The mean of its members' chances.

    They are fitted without the classes' mean weights, which would only distort a rare class's
    neighbourhood; those weights then scale the chances.
    """

    problem: Problem
    rows: Rows
    scales: Scales
    members: dict[str, Any]
    class_weights: np.ndarray

    @classmethod
    def fit(cls, problem: Problem, rows: Rows, names: Sequence[str]) -> "Teacher":
        scales = Scales.fit(problem.encoding, rows.values)
        counts = np.bincount(rows.labels, minlength=problem.classes)
        class_weights = np.bincount(rows.labels, rows.weights, len(counts)) / counts.clip(1)
        features, weights = scales.apply(rows.values), rows.weights / class_weights[rows.labels]

        def fit_member(name: str) -> Any:
            return _member(name, problem, len(rows)).fit(features, rows.labels, weights)

        members = dict(zip(names, _in_threads(fit_member, names, problem.jobs), strict=True))
        return cls(problem, rows, scales, members, class_weights)

    def opinions(self, values: np.ndarray) -> np.ndarray:
        """Each member's chances, as float32 (members, classes, rows)."""
        result = np.zeros((len(self.members), self.problem.classes, len(values)), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _ROWS_AT_A_TIME)
            features = self.scales.apply(values[part])
            for chances, member in zip(result, self.members.values(), strict=True):
                chances[member.classes_, part] = member.predict_proba(features).T[
                    : len(member.classes_)
                ]

        _in_threads(fill, range(0, len(values), _ROWS_AT_A_TIME), self.problem.jobs)
        return result

    def verdict(self, opinions: np.ndarray) -> np.ndarray:
        chances = (opinions.mean(axis=0) + 1e-9) * self.class_weights[:, None].astype(np.float32)
        return chances / chances.sum(axis=0)

    def make_rows(self) -> "MadeRows":
        """Heavy rows have more offspring."""
        problem, rows = self.problem, self.rows
        generator = stream(problem.seed, "teacher")
        wanted = min(_MOST_MADE, _MADE_PER_ROW * len(rows)) * min(problem.effort, 4)
        count = int(max(len(rows), min(wanted, _MOST_MADE_CELLS / rows.values.shape[1])))
        marks = (np.arange(count) + 0.5) / count * rows.weights.sum()
        chosen = generator.permutation(np.searchsorted(np.cumsum(rows.weights), marks))
        values = jitter(rows.values, self._neighbours(), chosen, problem.encoding, generator)
        return MadeRows(values, self.verdict(self.opinions(values)), rows.labels[chosen])

    def _neighbours(self) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        features = self.scales.apply(self.rows.values)
        count = max(1, min(_NEIGHBOURS, len(features) // 20))
        finder = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(features)

        def find(start: int) -> np.ndarray:
            return finder.kneighbors(features[start : start + 4096], return_distance=False)

        return np.concatenate(_in_threads(find, range(0, len(features), 4096), self.problem.jobs))


def choose_members(problem: Problem, rows: Rows) -> Teacher:
    """Those members whose mean does best on the validation rows."""
    teacher, valid = Teacher.fit(problem, rows, MEMBERS), problem.valid
    opinions = teacher.opinions(valid.values)

    def loss(chosen: tuple[int, ...]) -> float:
        chances = teacher.verdict(opinions[list(chosen)])
        # Validation rows are few, so a member is dropped only if it clearly does harm.
        return brier_losses(chances, valid).sum() * (1 - 0.03 * len(chosen))

    teams = [team for size in (3, 2, 1) for team in combinations(range(len(MEMBERS)), size)]
    names = [MEMBERS[index] for index in min(teams, key=loss)]
    return replace(teacher, members={name: teacher.members[name] for name in names})


def _member(name: str, problem: Problem, rows: int) -> Any:
    # scikit-learn takes a second to import.
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
    from sklearn.neural_network import MLPClassifier

    seed, effort = problem.seed % 2**32, min(2.0, problem.effort) ** 0.5
    # The forest and the network take time in proportion to the columns.
    lean = effort * max(_LEANEST, min(1, _USUAL_FIELDS / len(problem.encoding.fields)))
    if name == "forest":
        return ExtraTreesClassifier(round(60 * lean), max_features=0.4, random_state=seed)
    if name == "boosting":
        steps = min(120, 900 / problem.classes)
        return HistGradientBoostingClassifier(
            max_iter=round(steps * effort),
            learning_rate=min(0.25, max(0.1, 7 / steps)),
            min_samples_leaf=min(20, 1 + rows // 50),
            l2_regularization=0.1,
            early_stopping=False,
            random_state=seed,
        )
    return MLPClassifier(
        (128, 128),
        alpha=0.01,
        learning_rate_init=0.002,
        max_iter=round(lean * min(100, max(15, 600_000 / rows))),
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
