"""Keeping the bits that a circuit reads, out of a row that comes a word at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from learnsynth.design.design import Port
from learnsynth.hdl.circuit import Circuit
from learnsynth.hdl.parts import counter_bits
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE, Netlist


class BitStore(wiring.Component):
    """`kept` has the row's `bits` once its words were taken. `beat` counts those, below `beats`.

    Each lane of the word feeds a shift register, which moves on the beats that have a bit for it.
    An address decoder would cost a LUT and an enable for every bit.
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
    builder, outputs = Builder(bits), []
    for beats in lanes:
        level = [FALSE] * (1 << bits)
        for beat in filter(None, beats):
            level[beat - 1] = TRUE
        for bit in range(bits):
            pairs = zip(level[::2], level[1::2], strict=True)
            level = [builder.mux(builder.input(bit), low, high) for low, high in pairs]
        outputs += level
    return builder.finish(outputs)
