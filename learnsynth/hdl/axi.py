"""The core between two AXI4-Streams."""

from amaranth import Cat, Module, Mux, Signal

from learnsynth.hdl.interface import Interface
from learnsynth.hdl.parts import counter_bits, equals, pick, words
from learnsynth.hdl.pipeline import Core, Wrapped
from learnsynth.hdl.store import BitStore
from learnsynth.hdl.stream import Flow


class AxiStream(Wrapped):
    """A row comes in beats, lowest bits first, and so goes its answer.

    TLAST passes from the end of a row to the end of its answer. Inside a row, it ends the row, and
    TUSER marks the answer as void. With `signed`, the answer's top bit fills its last beat.
    """

    def __init__(self, interface: Interface, core: Core, beats: int, signed: bool) -> None:
        self._beats, self._signed = beats, signed
        super().__init__(interface, core)

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.flow = flow = Flow(self._core, tag_bits=2)
        self._gather(module, flow)
        self._send(module, flow)
        return module

    def _gather(self, module: Module, flow: Flow) -> None:
        store = BitStore(self._core.bits, len(self.s_axis_tdata), self._beats)
        module.submodules.store = store
        whole = equals(store.beat, self._beats - 1)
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

    def _send(self, module: Module, flow: Flow) -> None:
        beats = words(flow.y, len(self.m_axis_tdata), self._signed)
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
