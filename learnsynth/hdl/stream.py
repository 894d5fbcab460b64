"""The core behind valid and ready."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring

from learnsynth.hdl.pipeline import Core, Wrapped


class Flow(wiring.Component):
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
        for index in range(core.stages):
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
        module.submodules.flow = flow = Flow(self._core)
        module.d.comb += [
            flow.x.eq(Cat(self.x[bit] for bit in self._core.bits)),
            flow.in_valid.eq(self.in_valid),
            self.in_ready.eq(flow.in_ready),
            self._outputs().eq(flow.y),
            self.out_valid.eq(flow.out_valid),
            flow.out_ready.eq(self.out_ready),
        ]
        return module
