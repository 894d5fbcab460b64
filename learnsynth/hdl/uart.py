"""Bytes on a serial line: eight data bits, no parity, one stop bit. `divisor` is clocks a bit."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer

_BITS = 10


class Receiver(wiring.Component):
    """`valid` is 1 for one clock, in the middle of a stop bit."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        results = {"data": wiring.Out(8), "valid": wiring.Out(1)}
        super().__init__({"line": wiring.In(1, init=1)} | results)

    def elaborate(self, platform: object) -> Module:
        module = Module()
        level, timer, left = Signal(), Signal(range(self._divisor)), Signal(range(_BITS + 1))
        module.submodules.synchronizer = FFSynchronizer(self.line, level, init=1)
        module.d.sync += [timer.eq(timer - 1), self.valid.eq(0)]
        with module.If(left == 0):
            module.d.sync += timer.eq(self._divisor // 2 - 1)
            with module.If(~level):
                module.d.sync += left.eq(_BITS)
        with module.Elif(timer == 0):
            module.d.sync += [timer.eq(self._divisor - 1), left.eq(left - 1)]
            with module.If(left == 1):
                module.d.sync += self.valid.eq(level)
            with module.Elif((left == _BITS) & level):  # A glitch, and no start bit.
                module.d.sync += left.eq(0)
            with module.Else():
                module.d.sync += self.data.eq(Cat(self.data[1:], level))
        return module


class Transmitter(wiring.Component):
    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        offer = {"data": wiring.In(8), "valid": wiring.In(1), "ready": wiring.Out(1)}
        super().__init__(offer | {"line": wiring.Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        module = Module()
        timer, left = Signal(range(self._divisor)), Signal(range(_BITS + 1))
        waiting = Signal(8)
        module.d.comb += self.ready.eq(left == 0)
        module.d.sync += timer.eq(timer - 1)
        with module.If(self.ready):
            module.d.sync += timer.eq(self._divisor - 1)
            with module.If(self.valid):
                module.d.sync += [self.line.eq(0), waiting.eq(self.data), left.eq(_BITS)]
        with module.Elif(timer == 0):
            module.d.sync += [
                Cat(self.line, waiting).eq(Cat(waiting, 1)),
                timer.eq(self._divisor - 1),
                left.eq(left - 1),
            ]
        return module
