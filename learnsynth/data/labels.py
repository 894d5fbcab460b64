"""From the text of labels to class indices."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.limits import LIMITS, check_limit
from learnsynth.base.progress import log
from learnsynth.data.cells import MISSING_NUMBER, distinct, in_order, look_up, meaning, near_twins
from learnsynth.data.dataset import Dataset, listing

# More different numbers than this may be a measurement, and not a set of grades.
_MOST_GRADES = 20
_FEWEST_ROWS_A_GRADE = 3


def find_classes(data: Dataset, column: str | None = None, sure: bool = False) -> tuple[str, ...]:
    """The classes in index order, each spelt as it first appears.

    `column` names the label in a table. With `sure`, its values are classes whatever they are.
    """
    if data.fixed_classes:
        return data.fixed_classes
    texts, rows = _label_texts(data)
    if not sure and _is_continuous(texts, rows, in_table=column is not None):
        remedy = f"name another column with --label, or pass --type '{column}=category'"
        raise InputError(
            f"{data.source}: the label is continuous, with {len(texts):,} different numbers in "
            f"{len(rows):,} rows; {remedy if column else 'sort them into classes'}"
        )
    # Far past the limit, other spellings of one class cannot be the cause.
    many = len(texts) > 4 * LIMITS["classes"]
    names = texts if many else list({meaning(text): text for text in reversed(texts)}.values())
    check_limit(data.source, "classes", len(names))
    if len(names) < 2:
        raise InputError(
            f"{data.source}: every row has the label {texts[0]!r}, and two classes are needed"
            + ("; name another column with --label" if column else "")
        )
    if twins := near_twins(in_order(names)):
        log.warning("%s: %r and %r count as different classes", data.source, *twins)
    return tuple(in_order(names))


def _is_continuous(texts: list[str], rows: np.ndarray, in_table: bool) -> bool:
    """Fractions, or whole numbers that seldom recur. Only in a table can the user say otherwise."""
    numbers = [key for key in map(meaning, texts[: LIMITS["classes"]]) if isinstance(key, Decimal)]
    fractional = any(number != number.to_integral_value() for number in numbers)
    if len(set(numbers)) <= _MOST_GRADES:
        return fractional and len(numbers) == len(rows) >= _MOST_GRADES // 2
    rare = np.median(np.bincount(rows)) == 1 or len(rows) < _FEWEST_ROWS_A_GRADE * len(texts)
    return fractional or (in_table and bool(rare))


def class_indices(data: Dataset, classes: tuple[str, ...]) -> np.ndarray:
    """Each row's index into `classes`, or -1 for a label that is not among them."""
    texts, rows = _label_texts(data)
    return look_up(texts, classes)[rows]


def class_named(label: str, classes: tuple[str, ...], option: str) -> int:
    (index,) = look_up([label], classes).tolist()
    if index < 0:
        raise InputError(f"{option}: {label!r} is not a class; they are {listing(classes)}")
    return index


def are_right(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row. Of many outputs, those that are -1 in `labels` do not count."""
    return answers == labels if labels.ndim == 1 else ((answers == labels) | (labels < 0)).all(1)


def _label_texts(data: Dataset) -> tuple[list[str], np.ndarray]:
    assert isinstance(data.labels, pa.ChunkedArray)
    texts, rows = distinct(data.labels)
    # Among names, a word such as NA or null may well be a class.
    gaps = MISSING_NUMBER - {"none", "nil"}
    names = (text for text in texts[: LIMITS["classes"]] if text.lower() not in gaps)
    absent = gaps if all(isinstance(meaning(name), Decimal) for name in names) else {"", "?"}
    for index, text in enumerate(texts):
        if text.lower() in absent or "\n" in text or "\r" in text:
            place = data.locate(int(np.argmax(rows == index)))
            cause = "is missing" if text.lower() in absent else "has a line break"
            raise InputError(f"{place}: the label {cause}; correct it or remove the row")
    return texts, rows
