"""All that the host does to a row: each value becomes an integer field of port `x`."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.progress import log
from learnsynth.data import cells
from learnsynth.data.dataset import Dataset, listing


@dataclass(frozen=True)
class Field:
    """Bits `position` and up of port `x`, made from the column `name`.

    A number is `floor(value * 2**fraction_bits) - offset`, saturated to the width. A category is
    its code. A missing value or an unseen category is `fallback`. A field of kind "missing" is 1
    where its column has no value.
    """

    name: str
    kind: Literal["number", "category", "missing"]
    width: int
    position: int = 0
    signed: bool = False
    fraction_bits: int = 0
    offset: int = 0
    fallback: int = 0
    categories: dict[str, int] = field(default_factory=dict)

    @property
    def largest(self) -> int:
        """The largest code that the host can give."""
        if self.kind == "category":
            return max([self.fallback, *self.categories.values()])
        return (1 << self.width) - 1

    def encode_numbers(self, values: np.ndarray) -> np.ndarray:
        """Codes as uint64, exact for 64-bit integers. `values` holds no NaN."""
        lowest = self.offset - (1 << self.width - 1 if self.signed else 0)
        highest = lowest + self.largest
        if values.dtype.kind in "iu" and self.fraction_bits == 0:
            reach = np.iinfo(values.dtype)
            low, high = (min(max(end, reach.min), reach.max) for end in (lowest, highest))
            # Unsigned subtraction wraps, which is exact here as the result fits.
            codes = np.clip(values, low, high).astype(np.uint64) - np.uint64(lowest % 2**64)
            if lowest > reach.max or highest < reach.min:
                codes[:] = 0 if lowest > reach.max else self.largest
        else:
            with np.errstate(over="ignore"):
                steps = np.floor(np.ldexp(values.astype(np.float64), self.fraction_bits))
            steps -= float(lowest)
            codes = np.clip(steps, 0, np.nextafter(self.largest + 1.0, 0)).astype(np.uint64)
            codes[steps > self.largest] = self.largest
        return codes ^ np.uint64(1 << self.width - 1) if self.signed else codes


@dataclass(frozen=True)
class Encoding:
    """`shape` is that of one row of an array, or None if the rows came from a table.

    `columns` lists all of the training table's columns in order, for files without a header.
    """

    fields: tuple[Field, ...]
    shape: tuple[int, ...] | None = None
    label: str | None = None
    columns: tuple[str, ...] = ()

    @cached_property
    def width(self) -> int:
        return max(field.position + field.width for field in self.fields)

    @cached_property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(max((1 << field.width) - 1 for field in self.fields))

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.name for field in self.fields))

    @cached_property
    def bit_sources(self) -> tuple[np.ndarray, np.ndarray]:
        """For each bit of `x`, its field and its place there. A gap reads a bit that is 0."""
        owners, places = np.zeros(self.width, np.int64), np.full(self.width, 63)
        for index, each in enumerate(self.fields):
            owners[each.position : each.position + each.width] = index
            places[each.position : each.position + each.width] = np.arange(each.width)
        return owners, places

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.shape is not None and len(self.shape) >= 2 else None

    @cached_property
    def _raw_limit(self) -> int | None:
        """If every field is an unsigned integer as it stands, all of one width: their largest."""
        forms = {(f.kind, f.signed, f.fraction_bits, f.offset, f.width) for f in self.fields}
        first = self.fields[0]
        return first.largest if forms == {("number", False, 0, 0, first.width)} else None

    def encode(self, data: Dataset) -> np.ndarray:
        """The fields of each row, as unsigned integers (rows, fields)."""
        if data.array is None:
            absent = [name for name in self.input_names if name not in data.columns]
            if absent:
                raise InputError(f"{data.source}: the model needs the column {listing(absent)}")
            return self._encode_columns(data.columns, data)

        array = self._as_matrix(data.array, data.source)
        if self._raw_limit is not None and array.dtype.kind in "ub":
            if array.size and array.max() > self._raw_limit:
                array = np.minimum(array, self._raw_limit)
            return array.astype(self.dtype, copy=False)
        if self._raw_limit is not None and self.image_shape and array.dtype.kind == "f":
            self._refuse_fractions(array, data)
        columns = zip(self.input_names, array.T, strict=True)
        return self._encode_columns({name: array_cells(part) for name, part in columns}, data)

    def _as_matrix(self, array: np.ndarray, source: str) -> np.ndarray:
        wanted = self.shape or (len(self.input_names),)
        given = array.shape[1:]
        # Flat rows fit images, but images of another shape would be scrambled.
        sides = [[side for side in shape if side != 1] for shape in (given, wanted)]
        if prod(given) != prod(wanted) or (min(map(len, sides)) > 1 and sides[0] != sides[1]):
            raise InputError(f"{source}: a row has shape {given}, and the model needs {wanted}")
        return array.reshape(len(array), prod(wanted))

    def _refuse_fractions(self, array: np.ndarray, data: Dataset) -> None:
        fractional = (np.floor(array) < array).any(axis=1)
        if fractional.any():
            raise InputError(
                f"{data.locate(int(fractional.argmax()))}: a pixel is fractional, and the model "
                "takes whole numbers; scale the images as the training images were"
            )

    def _encode_columns(self, columns: dict[str, pa.ChunkedArray], data: Dataset) -> np.ndarray:
        codes = np.empty((len(self.fields), len(data)), self.dtype)
        flags = {f.name: index for index, f in enumerate(self.fields) if f.kind == "missing"}
        for index, each in enumerate(self.fields):
            if each.kind == "missing":
                continue
            if each.kind == "number":
                parsed = cells.numbers(columns[each.name], each.name, data.locate)
                codes[index], missing = each.encode_numbers(parsed.values), parsed.missing
            else:
                codes[index], missing = _encode_categories(each, columns[each.name], data.source)
            codes[index, missing] = each.fallback
            if each.name in flags:
                codes[flags[each.name]] = missing
            elif missing.any():
                place = data.locate(int(missing.argmax()))
                message = "%s: %r is missing, as it never was in training; code %d stands in"
                log.warning(message, place, each.name, each.fallback)
        return np.ascontiguousarray(codes.T)

    def port_values(self, values: np.ndarray) -> list[int]:
        """The value of port `x` for each row of fields."""
        owners, places = self.bit_sources
        results: list[int] = []
        step = max(1, (1 << 22) // self.width)
        for start in range(0, len(values), step):
            bits = values[start : start + step, owners] >> places.astype(values.dtype) & 1
            octets = np.packbits(bits.astype(np.uint8), axis=1, bitorder="little")
            results += [int.from_bytes(row.tobytes(), "little") for row in octets]
        return results


def array_cells(column: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([np.ascontiguousarray(column)])


def _encode_categories(
    each: Field, column: pa.ChunkedArray, source: str
) -> tuple[np.ndarray, np.ndarray]:
    texts, rows = cells.distinct(column)
    found = cells.look_up(texts, list(each.categories))
    missing = np.array([text.lower() in cells.MISSING for text in texts], bool)
    unseen = [texts[index] for index in np.flatnonzero((found < 0) & ~missing)]
    if unseen:
        log.warning("%s: %r has unseen categories: %s", source, each.name, listing(unseen, 3))
    return np.array([*each.categories.values(), each.fallback])[found][rows], missing[rows]
