"""All that the host does to a row: each value becomes an integer field of port `x`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import pyarrow as pa

from learnsynth._utils.errors import InputError
from learnsynth._utils.threads import in_parts
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.fields import Field, encode_column, gaps_of, parse_numbers
from learnsynth.data.numerals import EXACT_IN_FLOATS

_VALUES_FITTED, _ROWS_CHECKED, _VALUES_CHECKED = 1 << 13, 256, 1 << 14
# Fewer rows or different values may be outliers, or a sensor that is stuck.
_FEWEST_ROWS, _FEWEST_VALUES = 5, 8
# How many times beyond the training values' ends, and beyond their median, another scale starts.
_BEYOND_THE_ENDS, _BEYOND_THE_MEDIAN = 4, 12


def scale_of(values: np.ndarray) -> tuple[float, ...]:
    """A low, the median and the largest magnitude of the values that are not 0, to two digits.

    The low one is the 5% quantile, or the least where a cluster lies far below that.
    """
    sizes = _magnitudes(
        _sample(values, max(16, _VALUES_FITTED * len(values) // (values.size or 1)))
    )
    if not len(sizes):
        return ()
    lowest = sizes[_FEWEST_ROWS - 1 : len(sizes) // 20 + 1]
    has_cluster = (lowest[1:] > _BEYOND_THE_ENDS * lowest[:-1]).any()
    low = sizes[0 if has_cluster else len(sizes) // 20]
    largest = np.fmax(sizes[-1], max(float(values.max()), -float(values.min())))
    return tuple(
        float(f"{min(each, 1e300):.2g}") for each in (low, sizes[len(sizes) // 2], largest)
    )


def sample_rows(values: np.ndarray) -> np.ndarray:
    """Enough evenly spread rows for `check_columns`."""
    return _sample(values, _ROWS_CHECKED)


def check_shared(rows: np.ndarray, scale: Sequence[float], is_whole: bool, source: str) -> None:
    """Refuse `rows` (rows, values) if all their values together have another scale.

    `is_whole` says that the model takes no fractions.
    """
    sample = _sample(rows, max(_FEWEST_ROWS, _VALUES_CHECKED // rows.shape[1]))
    if sample.size and _may_differ(sample.reshape(-1, 1), np.array([scale]))[0]:
        _check(sample, scale, is_whole, f"{source}: the values")


def check_columns(
    sample: np.ndarray,
    scales: np.ndarray,
    are_whole: Sequence[bool],
    names: Sequence[str],
    source: str,
) -> None:
    """Refuse `sample` (rows, columns) if a column has another scale than its row of `scales`."""
    if len(sample) < _FEWEST_ROWS:
        return
    for index in np.flatnonzero(_may_differ(sample, scales)).tolist():
        # A sweep of one input, with the others held still, probes the circuit on purpose.
        if len(names) == 1 or (sample != sample[0]).any(axis=0).sum() > 1:
            subject = f"{source}: the values of {names[index]!r}"
            _check(sample[:, index], scales[index].tolist(), are_whole[index], subject)


def _may_differ(sample: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A quick test for each column, which a file on the model's scale seldom passes."""
    most, least = (each.reduce(sample).astype(np.float64) for each in (np.fmax, np.fmin))
    largest = np.maximum(most, -least)
    is_small = (largest < scales[:, 1]) | ((largest <= 1) & (scales[:, 2] > 1))
    return is_small | (largest > _BEYOND_THE_ENDS * scales[:, 2])


def _check(sample: np.ndarray, scale: Sequence[float], is_whole: bool, subject: str) -> None:
    low, median, largest = scale
    sizes = _magnitudes(sample)
    is_mask = sample.ndim > 1 and low == largest
    if len(np.unique(sizes)) < (1 if is_mask else _FEWEST_VALUES):
        return
    middle, high = np.quantile(sizes, [0.5, 0.9]).tolist()
    is_normalised = is_whole and sizes[0] < sizes[-1] <= 1 and largest >= _BEYOND_THE_ENDS
    is_small = high < min(low / _BEYOND_THE_ENDS, median / _BEYOND_THE_MEDIAN)
    is_large = middle > max(largest * _BEYOND_THE_ENDS, median * _BEYOND_THE_MEDIAN)
    # A change of unit keeps the values' spread; values that run far off the range do not.
    is_large &= high / middle <= _BEYOND_THE_ENDS * largest / median
    # A row that is 0 throughout, such as a blank image, shows no scale.
    rows = np.count_nonzero(sample.reshape(len(sample), -1).any(axis=1))
    is_plain = rows >= max(_FEWEST_ROWS, len(sample) // 2) if sample.ndim > 1 else True
    if is_normalised or (is_large and largest <= 1) or ((is_small or is_large) and is_plain):
        raise InputError(
            f"{subject} are on another scale than the model's: typically {middle:.2g} and at most "
            f"{sizes[-1]:.3g}, where training had {median:g} and {largest:g}; scale them as the "
            "training data was"
        )


def _sample(values: np.ndarray, rows: int) -> np.ndarray:
    return values[:: max(1, len(values) // rows)]


def _magnitudes(values: np.ndarray) -> np.ndarray:
    """Of the finite values that are not 0, in order."""
    sizes = np.abs(values.astype(np.float64)).ravel()
    return np.sort(sizes[(sizes > 0) & (sizes < np.inf)])


# Short rows are repeated to about this many values, which vector instructions need.
_SPAN = 512
_LARGEST_EXPONENT = 999


def scales_of(layout: Sequence[Field]) -> np.ndarray | None:
    """None unless every field is a number that saturates, and that a double holds exactly."""
    for each in layout:
        is_exact = max(each.highest, -each.lowest, each.largest) < EXACT_IN_FLOATS
        is_plain = each.kind == "number" and not each.strict
        if not (is_plain and is_exact and abs(each.fraction_bits) <= _LARGEST_EXPONENT):
            return None
    row = [
        (2.0**each.fraction_bits, each.lowest, 0 if each.unread else each.highest)
        for each in layout
    ]
    return np.ascontiguousarray(np.tile(np.array(row, np.float64).T, 1 + _SPAN // len(row)))


def scaled(array: np.ndarray, scales: np.ndarray, dtype: np.dtype) -> np.ndarray | None:
    """As `Encoding.encode`; None if a value is missing or infinite."""
    from learnsynth._utils.bits import to_fixed_point

    values = np.empty(array.shape, dtype)

    def scale(rows: slice) -> bool:
        # Always read-only, so that Numba compiles one version for each type.
        numbers = array[rows].ravel().view()
        numbers.flags.writeable = False
        return to_fixed_point(numbers, scales, values[rows].reshape(-1))

    return values if all(in_parts(scale, len(array), 8 * array.shape[1])) else None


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
        forms = {
            (f.kind, f.strict or f.unread, f.lowest, f.fraction_bits, f.width) for f in self.layout
        }
        first = self.layout[0]
        return first.largest if forms == {("number", False, 0, 0, first.width)} else None

    @cached_property
    def _scales(self) -> np.ndarray | None:
        return scales_of(self.layout)

    def encode(self, data: Dataset) -> np.ndarray:
        """Unsigned integers (rows, fields). A sign bit is inverted, so that numbers keep order."""
        if data.array is None:
            read = dict.fromkeys(each.name for each in self.layout if not each.unread)
            absent = [name for name in read if name not in data.columns]
            if absent:
                raise InputError(f"{data.source}: the model needs the column {listing(absent)}")
            return self._encode_columns(data)

        array = self._as_matrix(data.array, data.source)
        if self._raw_limit is not None and self.image_shape and array.dtype.kind == "f":
            self._refuse_fractions(array, data)
        if self._scaled:
            sample = array if self.scale else sample_rows(array)[:, self._scaled_columns]
            self._check_scale(sample, data.source)
        if self._raw_limit is not None and array.dtype.kind in "ub":
            may_exceed = array.dtype.kind == "u" and np.iinfo(array.dtype).max > self._raw_limit
            if may_exceed and array.size and array.max() > self._raw_limit:
                array = np.minimum(array, self._raw_limit)
            return array.astype(self.dtype, copy=False)
        # Loading Numba would take longer than the columns do one by one.
        if self._scales is not None and "numba" in sys.modules:
            values = scaled(array, self._scales, self.dtype)
            if values is not None:
                return values
        columns = zip(self.input_names, array.T, strict=True)
        table = {name: array_cells(part) for name, part in columns}
        return self._encode_columns(replace(data, columns=table))

    def without_unread(self, bits_read: np.ndarray) -> "Encoding":
        """For a circuit that reads these bits of `x`: nothing of the other columns' values is kept.

        Every field keeps its place. Those of the ports, and those that all of an array's columns
        share, tell nothing of a column and stay whole.
        """
        has_own = any(each.scale or each.offset or each.fallback for each in self.layout)
        if self.truth_table or self.scale or not (has_own or self.shape is None):
            return self
        is_read = np.zeros(self.width, bool)
        is_read[bits_read] = True

        def kept(each: Field) -> Field:
            if each.port or is_read[each.position :][: each.width].any():
                return each
            return Field(each.name, each.kind, each.width, each.position, unread=True)

        return replace(self, layout=tuple(map(kept, self.layout)))

    @cached_property
    def _scaled(self) -> tuple[Field, ...]:
        """The fields whose scale is checked."""
        return tuple(
            each for each in self.layout if each.kind == "number" and (self.scale or each.scale)
        )

    @cached_property
    def _scaled_columns(self) -> list[int]:
        places = {name: index for index, name in enumerate(self.input_names)}
        return [places[each.name] for each in self._scaled]

    def _check_scale(self, sample: np.ndarray, source: str) -> None:
        """`sample` has a column for each of `_scaled`."""
        if self.scale:
            check_shared(sample, self.scale, self._raw_limit is not None, source)
            return
        scales = np.array([each.scale for each in self._scaled])
        are_whole = [each.fraction_bits <= 0 for each in self._scaled]
        check_columns(sample, scales, are_whole, [each.name for each in self._scaled], source)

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

    def _encode_columns(self, data: Dataset) -> np.ndarray:
        flags = [each for each in self.layout if each.kind == "missing"]
        flagged = {each.name for each in flags}
        flags_read = {each.name for each in flags if not each.unread}
        parts: dict[int, np.ndarray] = {}
        gaps: dict[str, np.ndarray] = {}
        samples: list[np.ndarray] = []
        for index, each in enumerate(self.layout):
            if each.unread:
                parts[index] = np.broadcast_to(np.uint8(0), (len(list(_split(each))), len(data)))
                if each.kind != "missing" and each.name in flags_read:
                    gaps[each.name] = gaps_of(data.columns[each.name], each.kind)
            if each.unread or each.kind == "missing":
                continue
            parsed = parse_numbers(each, data) if each.kind == "number" else None
            if parsed is not None and (self.scale or each.scale):
                samples.append(sample_rows(parsed.values).astype(np.float64))
            codes, missing = encode_column(each, data, parsed, each.name in flagged)
            if each.name in flagged:
                gaps[each.name] = missing
            if each.kind == "bits":
                parts[index] = _bits_of(codes, each.width)
            else:
                narrow = codes.astype(np.min_scalar_type((1 << each.width) - 1))
                parts[index] = (narrow ^ each.sign_bit if each.signed else narrow)[None]
        if samples and data.array is None:
            self._check_scale(np.column_stack(samples), data.source)
        blocks = [
            parts[index] if index in parts else gaps[each.name][None]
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
