"""The wrappers around a circuit: a pipeline, valid/ready, AXI4-Stream and line buffers.

Amaranth names a signal after its variable, so renaming one here changes the exported Verilog.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory

from learnsynth._utils.errors import InputError
from learnsynth.hardware.design import Design, Port
from learnsynth.hardware.hdl.circuit import MAX_PORT_BITS, Circuit
from learnsynth.hardware.hdl.interface import Interface, Wrapper, beats_of, filter_window
from learnsynth.hardware.targets import MAX_STAGES, Target
from learnsynth.logic.arithmetic import mux_tree
from learnsynth.logic.builder import Builder, to_gates
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.pipelining import cut
from learnsynth.logic.sequential import output_logic, with_outputs


def equals(value: Value, number: int) -> Value:
    """`value == number`. Amaranth's `==` trims its operands, which Verilator then warns of."""
    return ~(value ^ Const(number, len(value))).any()


def pick(index: Value, options: Sequence[Value]) -> Value:
    """`options[index]`. Past the last option, it is any of them."""
    return mux_tree(index, options, lambda select, low, high: Mux(select, high, low))


def words(value: Value, width: int, signed: bool = False) -> list[Value]:
    """`value` in words of `width` bits, lowest first, zero-extended or sign-extended to fit."""
    padded = Cat(value, (value[-1] if signed else Const(0, 1)).replicate(-len(value) % width))
    return [padded[start : start + width] for start in range(0, len(value), width)]


def counter_bits(count: int) -> int:
    """The width of a counter from 0 to `count - 1`; at least 1, as Verilog has no empty vector."""
    return max(1, (count - 1).bit_length())


class Core(wiring.Component):
    """`x` is the `bits` of the netlist's input that it reads, and `y` all of its outputs.

    A register follows each of the `stages`, and holds while `ce` is 0. With none it has no clock.

    One that `is_sequential` has its state ahead of the stages, which cut only the output logic.
    The state takes `x` where both `ce` and `take` are 1.
    """

    def __init__(self, netlist: Netlist, stages: int, is_sequential: bool = False) -> None:
        self.stages, self.bits = stages, netlist.used_inputs.tolist() or [0]
        self.latency, self._state = stages + is_sequential, netlist if is_sequential else None
        if is_sequential and stages:
            logic, read = output_logic(netlist)
            self._state = with_outputs(netlist, [read[index] for index in logic.used_inputs])
            self._parts = cut(logic, stages)
        else:
            self._parts = [] if is_sequential else cut(netlist, max(1, stages))
        if (widest := max((part.inputs for part in self._parts), default=0)) > MAX_PORT_BITS:
            raise InputError(
                f"a stage would hold {widest:,} bits, and a wrapper can hold {MAX_PORT_BITS:,}; "
                "train with a smaller budget"
            )
        x, y = wiring.In(len(self.bits)), wiring.Out(len(netlist.outputs))
        take = {"take": wiring.In(1, init=1)} if is_sequential else {}
        super().__init__({"x": x, "ce": wiring.In(1, init=1), "y": y, **take})

    def elaborate(self, platform: object) -> Module:
        module, held = Module(), self.x
        if self._state is not None and self._state.outputs:
            ports = [Port("y", len(self._state.outputs))]
            module.submodules.state = state = Circuit(self._state, {"x": self.bits}, ports, True)
            module.d.comb += [state.x.eq(self.x), state.ce.eq(self.ce & self.take)]
            held = state.y
        for index, part in enumerate(self._parts):
            logic = Circuit(part, {"x": range(part.inputs)}, [Port("y", len(part.outputs))])
            module.submodules[f"stage{index}"] = logic
            module.d.comb += logic.x.eq(held)
            held = logic.y
            if self.stages:
                held = Signal(len(logic.y), name=f"rank{index}", reset_less=True)
                module.d.sync += held.eq(Mux(self.ce, logic.y, held))
        module.d.comb += self.y.eq(held)
        return module


class Wrapped(wiring.Component):
    """A core behind an interface. Its clock and reset are those of the domain `sync`."""

    def __init__(self, design: Design, wrapper: Wrapper, interface: Interface, core: Core) -> None:
        self._design, self._wrapper = design, wrapper
        self._interface, self._core, members = interface, core, {}
        for port, is_input in interface.ports(with_clock=False):
            flow = wiring.In if is_input else wiring.Out
            members[port.name] = flow(
                Shape(port.width, port.signed), init=port.name == interface.enable
            )
        super().__init__(members)

    def _outputs(self) -> Value:
        return Cat(getattr(self, port.name) for port in self._interface.outputs)


class PlainPorts(Wrapped):
    """No handshake. The input is `x`, or for the wrapper `fields` a port for each field."""

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.core = core = self._core
        read, layout = set(core.bits), self._design.schema.encoding.layout
        positions = [each.position for each in layout] if self._wrapper.kind == "fields" else [0]
        sources = {
            position + place: getattr(self, port.name)[place]
            for port, position in zip(self._interface.inputs, positions, strict=True)
            for place in range(port.width)
            if position + place in read
        }
        module.d.comb += [
            core.x.eq(Cat(sources.get(bit, 0) for bit in core.bits)),
            self._outputs().eq(core.y),
        ]
        if core.latency:
            module.d.comb += core.ce.eq(self.ce)
        return module


class ElasticCore(wiring.Component):
    """A core with a skid buffer and an initiation interval of 1. A tag travels with each row.

    `in_ready` comes from a register, so no path leads from `out_ready` to every stage's enable.
    """

    def __init__(self, core: Core, tag_bits: int = 1) -> None:
        self._core = core
        taken = {"in_valid": 1, "x": len(core.x), "in_tag": tag_bits, "out_ready": 1}
        given = {"out_valid": 1, "y": len(core.y), "out_tag": tag_bits, "in_ready": 1}
        super().__init__(
            {name: wiring.In(width) for name, width in taken.items()}
            | {name: wiring.Out(width) for name, width in given.items()}
        )

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.core = core = self._core
        moving = Signal(init=1)
        module.d.comb += [core.x.eq(self.x), core.ce.eq(moving), self.in_ready.eq(moving)]

        beside = Cat(self.in_valid, self.in_tag)
        for index in range(core.latency):
            later = Signal(len(beside), name=f"beside{index}")
            module.d.sync += later.eq(Mux(moving, beside, later))
            beside = later
        valid, answer = beside[0], Cat(core.y, beside[1:])

        # The stages stop a clock late, so the answer that was not taken waits here.
        waiting = Signal(len(answer), reset_less=True)
        module.d.comb += [
            self.out_valid.eq(valid | ~moving),
            Cat(self.y, self.out_tag).eq(Mux(moving, answer, waiting)),
        ]
        module.d.sync += [
            waiting.eq(Mux(moving, answer, waiting)),
            moving.eq(self.out_ready | ~self.out_valid),
        ]
        return module


class Stream(Wrapped):
    """The ports of `circuit.v`, each side with valid and ready."""

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.flow = flow = ElasticCore(self._core)
        module.d.comb += [
            flow.x.eq(Cat(self.x[bit] for bit in self._core.bits)),
            flow.in_valid.eq(self.in_valid),
            self.in_ready.eq(flow.in_ready),
            self._outputs().eq(flow.y),
            self.out_valid.eq(flow.out_valid),
            flow.out_ready.eq(self.out_ready),
        ]
        if self._design.is_sequential:
            module.d.comb += self._core.take.eq(self.in_valid)
        return module


class Deserializer(wiring.Component):
    """Collects a row from words of `width` bits. `kept` has its `bits` once all were taken.

    `beat` counts the words, below `beats`. Each lane of the word feeds a shift register, which
    moves on the beats that have a bit for it: an address decoder would cost a LUT for every bit.
    """

    def __init__(self, bits: Sequence[int], width: int, beats: int) -> None:
        self._places = [divmod(bit, width) for bit in bits]
        controls = {"word": wiring.In(width), "take": wiring.In(1), "restart": wiring.In(1)}
        results = {"beat": wiring.Out(counter_bits(beats)), "kept": wiring.Out(len(bits))}
        super().__init__(controls | results)

    def elaborate(self, platform: object) -> Module:
        module = Module()
        lanes: defaultdict[int, list[int]] = defaultdict(list)
        for beat, lane in self._places:
            lanes[lane].append(beat)

        schedule = _lanes_of_next_beat(lanes.values(), len(self.beat))
        lookup = Circuit(schedule, {"x": range(len(self.beat))}, [Port("y", len(lanes))])
        module.submodules.schedule = lookup
        module.d.comb += lookup.x.eq(self.beat)
        first = sum((0 in beats) << place for place, beats in enumerate(lanes.values()))
        moving = Signal(len(lanes), init=first)
        with module.If(self.take):
            module.d.sync += [self.beat.eq(self.beat + 1), moving.eq(lookup.y)]
        with module.If(self.restart):
            module.d.sync += [self.beat.eq(0), moving.eq(first)]

        stored: dict[tuple[int, int], Value] = {}
        for moves, (lane, beats) in zip(moving, lanes.items(), strict=True):
            chain = Signal(len(beats), name=f"lane{lane}", reset_less=True)
            module.d.sync += chain.eq(
                Mux(self.take & moves, Cat(chain[1:], self.word[lane]), chain)
            )
            stored |= {(beat, lane): bit for beat, bit in zip(beats, chain, strict=True)}
        module.d.comb += self.kept.eq(Cat(stored[place] for place in self._places))
        return module


def _lanes_of_next_beat(lanes: Iterable[list[int]], bits: int) -> Netlist:
    """From a beat's number, whether each lane moves on the beat after it."""
    builder = Builder(bits)
    index = builder.input_literals()
    tables = ([int(beat + 1 in lane) for beat in range(1 << bits)] for lane in map(set, lanes))
    return builder.finish([mux_tree(index, table, builder.mux) for table in tables])


class AxiStream(Wrapped):
    """A row comes in beats, lowest bits first, and so goes its answer.

    TLAST passes from the end of a row to the end of its answer. Inside a row, it ends the row, and
    TUSER marks the answer as void. A signed score's sign may fill the answer's last beat.
    A signal's state lasts across TLAST, and does not take a void sample.
    """

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.flow = flow = ElasticCore(self._core, tag_bits=2)
        self._gather(module, flow)
        self._send(module, flow)
        if self._design.is_sequential:
            module.d.comb += self._core.take.eq(flow.in_valid & ~flow.in_tag[1])
        return module

    def _gather(self, module: Module, flow: ElasticCore) -> None:
        beats, _ = beats_of(self._design, self._wrapper.axi_width)
        store = Deserializer(self._core.bits, self._wrapper.axi_width, beats)
        module.submodules.store = store
        whole = equals(store.beat, beats - 1)
        module.d.comb += [
            self.s_axis_tready.eq(flow.in_ready),
            store.word.eq(self.s_axis_tdata),
            store.take.eq(self.s_axis_tvalid & flow.in_ready),
            store.restart.eq(store.take & (whole | self.s_axis_tlast)),
            flow.x.eq(store.kept),
        ]
        with module.If(flow.in_ready):
            module.d.sync += [
                flow.in_valid.eq(store.restart),
                flow.in_tag.eq(Cat(self.s_axis_tlast, ~whole)),
            ]

    def _send(self, module: Module, flow: ElasticCore) -> None:
        signed = self._wrapper.sign_extended and self._design.ports[-1].signed
        beats = words(flow.y, self._wrapper.axi_width, signed)
        beat = Signal(counter_bits(len(beats)))
        ends = equals(beat, len(beats) - 1)
        module.d.comb += [
            self.m_axis_tvalid.eq(flow.out_valid),
            self.m_axis_tdata.eq(pick(beat, beats)),
            self.m_axis_tlast.eq(flow.out_tag[0] & ends),
            self.m_axis_tuser.eq(flow.out_tag[1]),
            flow.out_ready.eq(self.m_axis_tready & ends),
        ]
        with module.If(flow.out_valid & self.m_axis_tready):
            module.d.sync += beat.eq(Mux(ends, 0, beat + 1))


class PixelStream(Wrapped):
    """Images of one size, a pixel a clock in row-major order. Past an edge they are mirrored.

    After an image, `in_ready` is 0 while its last windows are made.
    """

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.flow = flow = ElasticCore(self._core)
        window = filter_window(self._design)
        (width, height), side, bits = self._wrapper.image_size, window.side, window.bits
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


def map_to_target(netlist: Netlist, target: Target) -> Netlist:
    """The same function in the target's LUTs or gates, so that equal depths are equal delays."""
    if not target.lut_inputs:
        return to_gates(netlist)
    # It loads Numba, which exports with no pipeline do without.
    from learnsynth.hardware.minimize.restructure import restructure

    return restructure(netlist, f"lut{target.lut_inputs}.abc")


def stages_for(depth: int, mhz: float, level_ns: float) -> int:
    """Estimate the stages for `depth` LUT levels at `mhz`. A register costs about one level."""
    levels = math.floor(1000 / mhz / level_ns) - 1
    stages = max(1, -(-depth // levels)) if levels > 0 else math.inf
    if stages > MAX_STAGES:
        fastest = estimated_mhz(depth, MAX_STAGES, level_ns)
        raise InputError(
            f"--clock: no pipeline reaches {mhz:g} MHz here; ask for {fastest:g} or less"
        )
    return int(stages)


def estimated_mhz(depth: int, stages: int, level_ns: float) -> float:
    """The clock of `depth` LUT levels in `stages`, rounded down to 0.1 MHz."""
    return math.floor(10_000 / (level_ns * (max(1, -(-depth // stages)) + 1))) / 10


def wrapped(design: Design, netlist: Netlist, wrapper: Wrapper, interface: Interface) -> Wrapped:
    """The component for a wrapper. `netlist` is the design's function as it is to be pipelined."""
    if (widest := max(port.width for port in interface.inputs)) > MAX_PORT_BITS:
        raise InputError(
            f"an input has {widest:,} bits, more than an Amaranth port can hold; "
            "--wrapper axi takes a row in parts"
        )
    kinds = {"stream": Stream, "axi": AxiStream, "pixels": PixelStream}
    kind = kinds.get(wrapper.kind or "", PlainPorts)
    return kind(design, wrapper, interface, Core(netlist, wrapper.stages, design.is_sequential))
