"""From the text of labels to class indices."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit
from learnsynth.data.cells import MISSING, distinct, in_order, look_up, meaning
from learnsynth.data.dataset import Dataset, listing

# More fractional values than this are a measurement, not a set of grades.
_MOST_FRACTIONAL_CLASSES = 20


def find_classes(data: Dataset) -> tuple[str, ...]:
    """The classes in index order, each spelt as it first appears."""
    if data.fixed_classes:
        return data.fixed_classes
    texts, _ = _label_texts(data)
    spellings = {meaning(text): text for text in reversed(texts)}
    numbers = [key for key in spellings if isinstance(key, Decimal)]
    if len(numbers) > _MOST_FRACTIONAL_CLASSES and any(
        number != number.to_integral_value() for number in numbers
    ):
        raise InputError(
            f"{data.source}: the label is continuous, with {len(numbers):,} different numbers; "
            "name a column of classes with --label"
        )
    check_limit(data.source, "classes", len(spellings))
    if len(spellings) < 2:
        raise InputError(
            f"{data.source}: every row has the label {texts[0]!r}, and two classes are needed; "
            "name another column with --label"
        )
    return tuple(in_order(list(spellings.values())))


def class_indices(data: Dataset, classes: tuple[str, ...]) -> np.ndarray:
    """Each row's index into `classes`, or -1 for a label that is not among them."""
    texts, rows = _label_texts(data)
    return look_up(texts, classes)[rows]


def class_named(label: str, classes: tuple[str, ...], option: str) -> int:
    (index,) = look_up([label], classes).tolist()
    if index < 0:
        raise InputError(f"{option}: {label!r} is not a class; they are {listing(classes)}")
    return index


def _label_texts(data: Dataset) -> tuple[list[str], np.ndarray]:
    assert isinstance(data.labels, pa.ChunkedArray)
    texts, rows = distinct(data.labels)
    # Among names, a word such as NA or null may well be a class.
    numeric = all(text.lower() in MISSING or isinstance(meaning(text), Decimal) for text in texts)
    absent = MISSING if numeric else {"", "?"}
    for index, text in enumerate(texts):
        if text.lower() in absent or "\n" in text or "\r" in text:
            place = data.locate(int(np.argmax(rows == index)))
            cause = "is missing" if text.lower() in absent else "has a line break"
            raise InputError(f"{place}: the label {cause}; correct it or remove the row")
    return texts, rows
