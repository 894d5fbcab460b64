"""Words to send to a wrapper, and those that the model says must come out."""

from typing import NamedTuple

import numpy as np

from learnsynth.base.seeds import stream
from learnsynth.design.design import Design
from learnsynth.hdl.choices import Wrapper
from learnsynth.hdl.interface import beats_of, filter_window
from learnsynth.verify.bench import vectors_by_kind

_MOST_BEATS, _FEWEST_ROWS = 2048, 8


class Traffic(NamedTuple):
    """A word is the data ports of one side of the interface, the first lowest."""

    sent: list[int]
    expected: list[int]


def traffic_for(design: Design, wrapper: Wrapper, rows: np.ndarray | None, count: int) -> Traffic:
    """About `count` made-up rows, and as many of `rows`."""
    generator = stream(0, "traffic")
    if wrapper.kind == "pixels":
        return _images(design, *wrapper.image_size, count, generator)
    if wrapper.kind == "axi":
        beats = max(beats_of(design, wrapper.axi_width))
        count = min(count, max(_FEWEST_ROWS, _MOST_BEATS // beats))
    values = generator.permutation(np.concatenate([*vectors_by_kind(design, rows, count).values()]))
    inputs, answers = design.schema.encoding.port_values(values), output_words(design, values)
    if wrapper.kind == "fields":
        inputs = [_side_by_side(design, x) for x in inputs]
    if wrapper.kind != "axi":
        return Traffic(inputs, answers)
    if wrapper.sign_extended and design.ports[-1].signed:
        bits = len(design.netlist.outputs)
        answers = [word - (word >> bits - 1 << bits) for word in answers]
    lasts = [*(generator.random(len(inputs) - 1) < 0.4).tolist(), True]
    sides = zip((inputs, answers), beats_of(design, wrapper.axi_width), strict=True)
    return Traffic(*(_beats(side, lasts, count, wrapper.axi_width) for side, count in sides))


def output_words(design: Design, values: np.ndarray) -> list[int]:
    """All outputs of each row as one number."""
    octets = np.packbits(design.output_bits(values).T, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in octets]


def _side_by_side(design: Design, x: int) -> int:
    word = 0
    for field in reversed(design.schema.encoding.layout):
        word = word << field.width | (x >> field.position) % (1 << field.width)
    return word


def _beats(rows: list[int], lasts: list[bool], count: int, width: int) -> list[int]:
    return [
        (row >> beat * width) % (1 << width) | (last and beat == count - 1) << width
        for row, last in zip(rows, lasts, strict=True)
        for beat in range(count)
    ]


def _images(
    design: Design, width: int, height: int, count: int, generator: np.random.Generator
) -> Traffic:
    """Two images. Of a large one, only enough to give a line of answers."""
    window = filter_window(design)
    lag = window.side // 2 * (width + 1)
    is_whole = width * height <= max(count, window.side * width)
    shape = (2, height, width) if is_whole else (1, min(height, window.side + 1), width)
    sent, expected = [], []
    for image in generator.integers(0, window.levels, shape, np.uint8):
        sent += image.ravel().tolist()
        expected += output_words(design, np.concatenate(list(window.strips(image))))
        expected[-1] |= 1 << len(design.netlist.outputs)
    if is_whole:
        return Traffic(sent, expected)
    return Traffic(sent[: lag + width + 1], expected[: width + 1])
