"""`--shape`: the columns of a table, or of a flat array, as the pixels of an image."""

from dataclasses import replace
from math import prod

import numpy as np

from learnsynth.base.errors import InputError
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.quantities import quantities

_ROWS_OF_A_COUNTER = 1000


def as_images(data: Dataset, shape: tuple[int, ...]) -> Dataset:
    """With an `array` (rows, *shape). A table holds inputs alone, which keep their names."""
    wanted = f"--shape {'x'.join(map(str, shape))}"
    if data.array is not None:
        given = data.array.shape[1:]
        sides = [[side for side in each if side != 1] for each in (given, shape)]
        if prod(given) != prod(shape) or (len(sides[0]) > 1 and sides[0] != sides[1]):
            raise InputError(f"{data.source}: a row has shape {given}, which is not {wanted}")
        return replace(data, array=data.array.reshape(len(data), *shape))
    if len(data.columns) == prod(shape) + 1:
        data = without_row_numbers(data)
    if len(data.columns) != prod(shape):
        raise InputError(
            f"{data.source}: {wanted} needs {prod(shape):,} inputs, and there are "
            f"{len(data.columns):,}: {listing(list(data.columns), 3)}; --ignore leaves one out"
        )
    pixels = np.stack([_pixels(data, name) for name in data.columns], axis=1)
    array = pixels.reshape(len(data), *shape)
    return replace(data, columns={}, array=array, input_names=tuple(data.columns))


def without_row_numbers(data: Dataset) -> Dataset:
    """Less the first column, if it counts the rows from 0 or from 1."""
    name, column = next(iter(data.columns.items()))
    head = [str(cell) for cell in column[:_ROWS_OF_A_COUNTER].to_pylist()]
    counts = ([str(start + row) for row in range(len(head))] for start in (0, 1))
    return data.without(name) if len(head) > 2 and head in counts else data


def _pixels(data: Dataset, name: str) -> np.ndarray:
    """In the narrowest type, as 64 bits a pixel would take eight times the memory."""
    parsed, _ = quantities(data, name)
    values = parsed.values
    if parsed.missing.any() or values.dtype.kind not in "iu":
        return np.where(parsed.missing, np.nan, values.astype(np.float64))
    ends = (np.min_scalar_type(end) for end in (values.min(), values.max()))
    return values.astype(np.result_type(*ends))
