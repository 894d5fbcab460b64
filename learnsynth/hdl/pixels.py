"""A window filter behind line buffers."""

from collections.abc import Sequence

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from learnsynth.data.windows import Window
from learnsynth.hdl.interface import Interface
from learnsynth.hdl.parts import counter_bits, equals, words
from learnsynth.hdl.pipeline import Core, Wrapped
from learnsynth.hdl.stream import Flow


class PixelStream(Wrapped):
    """Images of one size, a pixel a clock in row-major order. Past an edge they are mirrored.

    After an image, `in_ready` is 0 while its last windows are made.
    """

    def __init__(
        self, interface: Interface, core: Core, window: Window, size: tuple[int, int]
    ) -> None:
        self._window, self._size = window, size
        super().__init__(interface, core)

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.flow = flow = Flow(self._core)
        (width, height), side, bits = self._size, self._window.side, self._window.bits
        reach = side // 2

        # The place of the next pixel. It runs on past the image, until the last window is whole.
        column, line = Signal(counter_bits(width)), Signal(counter_bits(height + reach + 1))
        next_column = Signal.like(column)
        flushing, started, step = Signal(), Signal(), Signal()
        ends_line = equals(column, width - 1)
        ends_image = equals(line, height + reach) & equals(column, reach - 1)
        module.d.comb += [
            self.in_ready.eq(flow.in_ready & ~flushing),
            step.eq(flow.in_ready & (self.in_valid | flushing)),
            next_column.eq(Mux(ends_line | ends_image, 0, column + 1)),
        ]
        with module.If(step):
            module.d.sync += column.eq(next_column)
            with module.If(ends_line):
                module.d.sync += [
                    line.eq(line + 1),
                    flushing.eq(flushing | equals(line, height - 1)),
                ]
            with module.If(equals(line, reach) & equals(column, reach - 1)):
                module.d.sync += started.eq(1)
            with module.If(ends_image):
                module.d.sync += [line.eq(0), flushing.eq(0), started.eq(0)]

        module.submodules.lines = lines = Memory(shape=(side - 1) * bits, depth=width, init=[])
        reader, writer = lines.read_port(), lines.write_port()
        above = Cat(self.pixel, reader.data)
        module.d.comb += [
            reader.addr.eq(next_column),
            reader.en.eq(step),
            writer.addr.eq(column),
            writer.data.eq(above[:-bits]),
            writer.en.eq(step),
        ]

        columns = Signal(side * side * bits, reset_less=True)
        newest = Signal.like(column)
        whole, last = Signal(), Signal()
        with module.If(step):
            upright = _mirrored(words(above, bits), line, height)
            module.d.sync += [columns.eq(Cat(*upright, columns[: -side * bits])), newest.eq(column)]

        across = _mirrored(words(columns, side * bits), newest, width, wraps=True)
        row = Cat(words(each, bits)[place] for place in range(side) for each in across)
        with module.If(flow.in_ready):
            module.d.sync += [
                whole.eq(step & started),
                last.eq(ends_image),
                flow.in_valid.eq(whole),
                flow.in_tag.eq(last),
            ]
            with module.If(whole):  # Or the circuit would switch all through the first lines.
                module.d.sync += flow.x.eq(Cat(row[bit] for bit in self._core.bits))
        module.d.comb += [
            self._outputs().eq(Cat(flow.y, flow.out_tag)),
            self.out_valid.eq(flow.out_valid),
            flow.out_ready.eq(self.out_ready),
        ]
        return module


def _mirrored(recent: Sequence[Value], place: Value, size: int, wraps: bool = False) -> list[Value]:
    """One side of a window, first to last, from `recent[n]`, which lies n before `place`.

    With `wraps`, `place` starts again from 0 after `size`.
    """
    side, reach = len(recent), len(recent) // 2
    sources = np.pad(np.arange(size), reach, "reflect").tolist()
    results = list(reversed(recent))
    for centre in (*range(reach), *range(size - reach, size)):
        newest = centre + reach
        is_here = equals(place, newest % size if wraps else newest)
        for offset, source in enumerate(sources[centre : centre + side]):
            if source != centre + offset - reach:
                results[offset] = Mux(is_here, recent[newest - source], results[offset])
    return results
