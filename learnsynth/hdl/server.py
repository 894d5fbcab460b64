"""The core behind a UART, answering the frames of `frames.py`."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC16_IBM_3740

from learnsynth.design.design import Design
from learnsynth.hdl import frames
from learnsynth.hdl.frames import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, Status
from learnsynth.hdl.parts import pick, words
from learnsynth.hdl.pipeline import Core
from learnsynth.hdl.store import BitStore
from learnsynth.hdl.uart import Receiver, Transmitter


def max_stages(divisor: int) -> int:
    """The core never stops, and must have its answer by the time that the CRC has come."""
    return 10 * frames.CRC_BYTES * divisor


class Server(wiring.Component):
    """A frame that ends while a reply is being sent gets none. Nor does an empty one."""

    def __init__(self, design: Design, core: Core, divisor: int) -> None:
        self._netlist, self._core, self._divisor = design.netlist, core, divisor
        super().__init__({"rx": wiring.In(1, init=1), "tx": wiring.Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.core = self._core
        ended, status, tag = self._receive(module)
        held, sending = Signal(len(status) + len(tag) + len(self._core.y)), Signal()
        with module.If(ended & ~sending):
            module.d.sync += [held.eq(Cat(status, tag, self._core.y)), sending.eq(1)]
        identity = [Const(byte, 8) for byte in frames.identity(self._netlist)]
        self._send(module, sending, [held[:8], held[8:16], *identity, *words(held[16:], 8)])
        return module

    def _receive(self, module: Module) -> tuple[Value, Value, Value]:
        """Whether a frame ends on this clock, with its status and its tag."""
        length = 1 + -(-self._netlist.inputs // 8) + frames.CRC_BYTES
        module.submodules.receiver = receiver = Receiver(self._divisor)
        module.submodules.request_crc = crc = CRC16_IBM_3740(8).create()
        store = BitStore([8 + bit for bit in self._core.bits], 8, length + 2)
        module.submodules.store = store

        escaped, byte, tag, status = Signal(), Signal(8), Signal(8), Signal(8)
        is_end, is_escape = receiver.data == END, receiver.data == ESCAPE
        with module.If(receiver.valid):
            module.d.sync += escaped.eq(is_escape)
        with module.If(store.take & (store.beat == 0)):
            module.d.sync += tag.eq(byte)
        module.d.comb += [
            receiver.line.eq(self.rx),
            byte.eq(Mux(escaped, Mux(receiver.data == ESCAPED_END, END, ESCAPE), receiver.data)),
            crc.data.eq(byte),
            crc.valid.eq(receiver.valid & ~is_end & ~is_escape),
            crc.start.eq(store.restart),
            store.word.eq(byte),
            store.take.eq(crc.valid & (store.beat != length + 1)),
            store.restart.eq(receiver.valid & is_end),
            self._core.x.eq(store.kept),
        ]
        with module.If(~crc.match_detected):
            module.d.comb += status.eq(Status.DAMAGED)
        with module.Elif(store.beat != length):
            module.d.comb += status.eq(Status.WRONG_LENGTH)
        return store.restart & (store.beat != 0), status, tag

    def _send(self, module: Module, sending: Signal, body: list[Value]) -> None:
        module.submodules.transmitter = transmitter = Transmitter(self._divisor)
        module.submodules.reply_crc = crc = CRC16_IBM_3740(8).create()
        frame = [*body, crc.crc[8:], crc.crc[:8], Const(END, 8)]
        place, byte, escaped = Signal(range(len(frame))), Signal(8), Signal()
        ends = place == len(frame) - 1
        module.d.comb += [
            self.tx.eq(transmitter.line),
            byte.eq(pick(place, frame)),
            transmitter.data.eq(Mux(escaped, Mux(byte == END, ESCAPED_END, ESCAPED_ESCAPE), byte)),
            transmitter.valid.eq(sending),
            crc.data.eq(byte),
            crc.start.eq(~sending),
        ]
        with module.If(sending & transmitter.ready):
            with module.If(ends):
                module.d.sync += [place.eq(0), sending.eq(0)]
            with module.Elif(byte.matches(END, ESCAPE) & ~escaped):
                module.d.comb += transmitter.data.eq(ESCAPE)
                module.d.sync += escaped.eq(1)
            with module.Else():
                module.d.comb += crc.valid.eq(place < len(body))
                module.d.sync += [place.eq(place + 1), escaped.eq(0)]
