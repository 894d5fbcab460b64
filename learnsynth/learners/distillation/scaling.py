"""Fields as the columns of floats that a teacher's models read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from learnsynth.data.encoding import Encoding

_QUANTILES, _ONE_HOT_SCALE, _MAX_DEVIATIONS = 256, 1.5, 4

# Scales a column of numbers to a spread near 1, given the quantiles of its training rows.
Form = Callable[[np.ndarray, np.ndarray], np.ndarray]


def ranked(column: np.ndarray, marks: np.ndarray) -> np.ndarray:
    levels, firsts, counts = np.unique(marks, return_index=True, return_counts=True)
    return np.interp(column, levels, (4 * firsts + 2 * counts) / len(marks) - 2)


def standardised(column: np.ndarray, marks: np.ndarray) -> np.ndarray:
    deviations = (column - marks.mean()) / (marks.std() or np.inf)
    return deviations.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def affine(column: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """With nothing clipped, so that a straight line stays one."""
    return (column - marks.mean()) / (marks.std() or 1)


def compressed(column: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Smooth, nearly straight in the bulk, and logarithmic in long tails."""
    middle = marks[len(marks) // 2]
    typical = max(np.abs(marks - middle).mean(), marks.std() / 2) or 1
    return 1.2 * np.arcsinh((column - middle) / (1.2 * typical))


@dataclass(frozen=True)
class Scaler:
    """A number is one column, and a category one for each of its common codes.

    Each of `columns` is a field's quantiles, or if `is_category`, its common codes.
    """

    is_category: list[bool]
    columns: list[np.ndarray]

    @classmethod
    def fit(cls, encoding: Encoding, values: np.ndarray, max_categories: int = 32) -> "Scaler":
        is_category, columns = [field.kind == "category" for field in encoding.fields], []
        for column, has_codes in zip(values.T, is_category, strict=True):
            if has_codes:
                codes, counts = np.unique(column, return_counts=True)
                columns.append(codes[np.argsort(-counts, kind="stable")[:max_categories]])
            else:
                quantiles = np.sort(column)[:: max(1, len(values) // _QUANTILES)]
                columns.append(quantiles.astype(np.float64))
        return cls(is_category, columns)

    def apply(self, values: np.ndarray, form: Form = ranked) -> np.ndarray:
        """float32 (rows, columns), from the fields (rows, fields)."""
        parts = []
        for column, is_category, marks in zip(
            np.ascontiguousarray(values.T), self.is_category, self.columns, strict=True
        ):
            if is_category:
                parts += [np.float32(_ONE_HOT_SCALE) * (column == code) for code in marks]
            else:
                parts.append(form(column, marks).astype(np.float32))
        return np.ascontiguousarray(np.array(parts, np.float32).T)


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(rows, others), between scaled rows."""
    distances = rows @ (-2 * others.T)
    distances += np.square(rows).sum(axis=1)[:, None]
    distances += np.square(others).sum(axis=1)
    return distances
