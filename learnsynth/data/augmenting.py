"""Rows that might as well have been in the data: warped images and jittered numbers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.data.encoding import Encoding

_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"
_SMALLEST_SIDE, _MOST_CHANNELS = 8, 4
# At strength 1, the standard deviation of each term of a warp, in half sides of the image.
_SHIFT, _STRETCH, _SHEAR, _BEND = 0.07, 0.08, 0.12, 0.1


@dataclass(frozen=True)
class Canvas:
    """Pixel (row, column) of a channel is field `row * strides[0] + column * strides[1] + ...`."""

    sides: tuple[int, int, int]  # Height, width and channels.
    strides: tuple[int, int, int]

    @classmethod
    def of(cls, encoding: Encoding) -> "Canvas | None":
        """None unless the rows are images whose pixels share one scale."""
        shape = encoding.image_shape
        scales = {(f.kind, f.width, f.offset, f.fraction_bits, f.signed) for f in encoding.fields}
        if shape is None or len(shape) > 3 or len(scales) > 1 or encoding.fields[0].width > 16:
            return None
        if len(shape) == 3 and shape[0] <= _MOST_CHANNELS < shape[2]:
            channels, height, width = shape
            strides = width, 1, height * width
        else:
            height, width, channels = (*shape, 1)[:3]
            strides = width * channels, channels, 1
        if min(height, width) < _SMALLEST_SIDE:
            return None
        return cls((height, width, channels), strides)

    def warp(
        self,
        blocks: np.ndarray,
        chosen: np.ndarray,
        strength: float,
        generator: np.random.Generator,
    ) -> np.ndarray:
        """`blocks[chosen]`, each shifted, turned, sheared and bent in a way of its own.

        `blocks` is (blocks, fields, 64).
        """
        # A row's and a column's displacement, as polynomials in (1, v, u, vv, vu, uu).
        spread = [
            [_SHIFT, _STRETCH, _SHEAR, *[_BEND] * 3],
            [_SHIFT, _SHEAR, _STRETCH, *[_BEND] * 3],
        ]
        terms = generator.standard_normal((len(chosen), 2, 6)) * np.array(spread) * strength
        result = np.empty((len(chosen), *blocks.shape[1:]), blocks.dtype)
        _warp(blocks, chosen, terms, self.sides, self.strides, result)
        return result


@kernel
def _warp(
    blocks: np.ndarray,
    chosen: np.ndarray,
    terms: np.ndarray,
    sides: tuple[int, int, int],
    strides: tuple[int, int, int],
    result: np.ndarray,
) -> None:
    """Bilinear in sixteenths of a pixel. Beyond the edge, the edge goes on."""
    height, width, channels = sides
    places = np.zeros((2, width), np.int32)
    for index in range(len(chosen)):
        source, target = blocks[chosen[index]], result[index]
        for row in range(height):
            v = 2 * row / (height - 1) - 1
            for axis in range(2):
                term, last = terms[index, axis], sides[axis] - 1
                level, slope = term[0] + v * (term[1] + v * term[3]), term[2] + v * term[4]
                for column in range(width):
                    u = column * (2 / (width - 1)) - 1
                    moved = (u if axis else v) + level + u * (slope + u * term[5])
                    places[axis, column] = min(max((moved + 1) * 8 * last + 0.5, 0.0), 16.0 * last)
            for column in range(width):
                top, left = places[0, column] >> 4, places[1, column] >> 4
                top, left = min(top, height - 2), min(left, width - 2)
                down, across = places[0, column] - 16 * top, places[1, column] - 16 * left
                near, far = np.uint32(16 - down), np.uint32(down)
                a, b = np.uint32(near * (16 - across)), np.uint32(near * across)
                c, d = np.uint32(far * (16 - across)), np.uint32(far * across)
                for channel in range(channels):
                    at = np.uint64(top * strides[0] + left * strides[1] + channel * strides[2])
                    to = np.uint64(row * strides[0] + column * strides[1] + channel * strides[2])
                    beside, below = at + np.uint64(strides[1]), at + np.uint64(strides[0])
                    corner = below + np.uint64(strides[1])
                    for lane in range(source.shape[1]):
                        upper = a * source[at, lane] + b * source[beside, lane]
                        lower = c * source[below, lane] + d * source[corner, lane]
                        target[to, lane] = np.uint32(upper + lower + 128) >> 8


def jitter(
    values: np.ndarray,
    chosen: np.ndarray,
    encoding: Encoding,
    strength: float,
    generator: np.random.Generator,
) -> np.ndarray:
    """`values[chosen]`, with each number moved among its column's values.

    `strength` is the standard deviation of the move, as a share of the rows, so it suits any scale.
    """
    result, rows = values[chosen], len(values)
    for index, field in enumerate(encoding.fields):
        if field.kind == "number" and field.width > 1:
            ordered = np.sort(values[:, index])
            first, end = (
                np.searchsorted(ordered, values[:, index], side)[chosen] for side in _SIDES
            )
            ranks = (first + end) / 2 + strength * rows * generator.standard_normal(len(chosen))
            result[:, index] = ordered[ranks.astype(np.int64).clip(0, rows - 1)]
    return result
