"""All that the host does to a row: each value becomes an integer field of port `x`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.fields import Field, encode_column
from learnsynth.data.scales import scaled, scales_of

_VALUES_AT_A_TIME = 1 << 22


@dataclass(frozen=True)
class Encoding:
    """`layout` has the fields of `x`. Bits that none of them covers are 0.

    `shape` is that of one row of an array, or None if the rows came from a table. `columns` lists
    all of the training table's columns in order, for files without a header. `scale` is that of all
    values, where the fields share one. In a `truth_table`, the cells X and - are don't-cares.
    """

    layout: tuple[Field, ...]
    shape: tuple[int, ...] | None = None
    label: str | None = None
    columns: tuple[str, ...] = ()
    least_width: int = 0
    scale: tuple[float, ...] = ()
    truth_table: bool = False

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """What learners read: the layout, with each word of bits split into one-bit numbers."""
        return tuple(part for each in self.layout for part in _split(each))

    @cached_property
    def width(self) -> int:
        return max(self.least_width, *(each.position + each.width for each in self.layout))

    @cached_property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(max((1 << field.width) - 1 for field in self.fields))

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self.layout))

    @cached_property
    def bit_sources(self) -> tuple[np.ndarray, np.ndarray]:
        """For each bit of `x` that a field covers, that field and its place there."""
        owners, places = np.zeros(self.width, np.int64), np.full(self.width, -1)
        for index, each in enumerate(self.fields):
            owners[each.position : each.position + each.width] = index
            places[each.position : each.position + each.width] = np.arange(each.width)
        return owners, places

    @cached_property
    def sign_bits(self) -> np.ndarray:
        """Whether each bit of `x` is the sign of a number."""
        signs = np.zeros(self.width, bool)
        signs[[each.position + each.width - 1 for each in self.layout if each.signed]] = True
        return signs

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return self.shape if self.shape is not None and len(self.shape) >= 2 else None

    @cached_property
    def _raw_limit(self) -> int | None:
        """If every field is an unsigned integer as it stands, all of one width: their largest."""
        forms = {(f.kind, f.strict, f.lowest, f.fraction_bits, f.width) for f in self.layout}
        first = self.layout[0]
        return first.largest if forms == {("number", False, 0, 0, first.width)} else None

    @cached_property
    def _scales(self) -> np.ndarray | None:
        return scales_of(self.layout)

    def encode(self, data: Dataset) -> np.ndarray:
        """Unsigned integers (rows, fields). A sign bit is inverted, so that numbers keep order."""
        if data.array is None:
            absent = [name for name in self.input_names if name not in data.columns]
            if absent:
                raise InputError(f"{data.source}: the model needs the column {listing(absent)}")
            return self._encode_columns(data.columns, data)

        array = self._as_matrix(data.array, data.source)
        if self._raw_limit is not None and array.dtype.kind in "ub":
            may_exceed = array.dtype.kind == "u" and np.iinfo(array.dtype).max > self._raw_limit
            if may_exceed and array.size and array.max() > self._raw_limit:
                array = np.minimum(array, self._raw_limit)
            return array.astype(self.dtype, copy=False)
        if self._raw_limit is not None and self.image_shape and array.dtype.kind == "f":
            self._refuse_fractions(array, data)
        # Loading Numba would take longer than the columns do one by one.
        if self._scales is not None and "numba" in sys.modules:
            values = scaled(array, self._scales, self.dtype)
            if values is not None:
                return values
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
        flagged = {each.name for each in self.layout if each.kind == "missing"}
        parts: dict[int, np.ndarray] = {}
        gaps: dict[str, np.ndarray] = {}
        for index, each in enumerate(self.layout):
            if each.kind == "missing":
                continue
            codes, missing = encode_column(each, columns[each.name], data, each.name in flagged)
            if each.name in flagged:
                gaps[each.name] = missing
            if each.kind == "bits":
                parts[index] = _bits_of(codes, each.width)
            else:
                narrow = codes.astype(np.min_scalar_type((1 << each.width) - 1))
                parts[index] = (narrow ^ each.sign_bit if each.signed else narrow)[None]
        blocks = [
            gaps[each.name][None] if each.kind == "missing" else parts[index]
            for index, each in enumerate(self.layout)
        ]
        values = np.empty((len(data), len(self.fields)), self.dtype)
        step = max(256, _VALUES_AT_A_TIME // 16 // len(self.fields))
        for start in range(0, len(data), step):
            rows = slice(start, start + step)
            values[rows] = np.concatenate([block[:, rows] for block in blocks], dtype=self.dtype).T
        return values

    def input_bits(self, values: np.ndarray, bits: np.ndarray | slice = slice(None)) -> np.ndarray:
        """These bits of `x`, as 0/1 bytes (rows, bits), from rows of fields."""
        owners, places = (each[bits] for each in self.bit_sources)
        shifted = values[:, owners] >> places.clip(min=0).astype(values.dtype)
        return shifted.astype(np.uint8) & (places >= 0) ^ self.sign_bits[bits]

    def port_values(self, values: np.ndarray) -> list[int]:
        """The value of port `x` for each row of fields."""
        # A field lies in one 64-bit word of `x`, or in two. A part is what it has in one.
        parts = sorted(
            (word, index, max(0, each.position - 64 * word), max(0, 64 * word - each.position))
            for index, each in enumerate(self.fields)
            for word in range(each.position // 64, (each.position + each.width + 63) // 64)
        )
        places, owners, up, down = np.array(parts, np.uint64).T
        filled, starts = np.unique(places, return_index=True)
        signs = int.from_bytes(np.packbits(self.sign_bits, bitorder="little").tobytes(), "little")
        results: list[int] = []
        step = max(1, _VALUES_AT_A_TIME // 16 // len(parts))
        for start in range(0, len(values), step):
            shifted = (
                values[start : start + step].take(owners.astype(np.int64), axis=1) >> down << up
            )
            words = np.zeros((len(shifted), -(-self.width // 64)), "<u8")
            words[:, filled] = np.bitwise_or.reduceat(shifted, starts, axis=1)
            rows = words.view(f"V{words[0].nbytes}").ravel().tolist()
            results += [int.from_bytes(row, "little") ^ signs for row in rows]
        return results


def array_cells(column: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([np.ascontiguousarray(column)])


def _split(each: Field) -> Iterator[Field]:
    if each.kind != "bits":
        yield each
        return
    for bit in range(each.width):
        yield Field(f"{each.name}[{bit}]", "number", 1, each.position + bit)


def _bits_of(words: np.ndarray, width: int) -> np.ndarray:
    """0/1 bytes (width, rows), from uint64 or from Python's integers."""
    size = -(-width // 8) if words.dtype == object else 8
    if words.dtype == object:
        words = np.frombuffer(b"".join(word.to_bytes(size, "little") for word in words), np.uint8)
    octets = words.view(np.uint8).reshape(-1, size)
    return np.unpackbits(octets, axis=1, count=width, bitorder="little").T
