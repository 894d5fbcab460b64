"""What meets the pins of a board."""

from amaranth import Cat, Elaboratable, Module, Signal
from amaranth.build import Platform
from amaranth.lib import io, wiring

from learnsynth.hdl.pipeline import Core


class OnBoard(Elaboratable):
    """A component with the ports `rx` and `tx`, on the board's serial port."""

    def __init__(self, inner: wiring.Component) -> None:
        self._inner = inner

    def elaborate(self, platform: Platform) -> Module:
        module, pins = Module(), platform.request("uart", dir="-")
        module.submodules.inner = inner = self._inner
        module.submodules.rx = rx = io.Buffer("i", pins.rx)
        module.submodules.tx = tx = io.Buffer("o", pins.tx)
        module.d.comb += [inner.rx.eq(rx.i), tx.o.eq(inner.tx)]
        return module


class Probe(wiring.Component):
    """A core between shift registers, to time it alone. Every port is live, its enable too."""

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__({"rx": wiring.In(1), "tx": wiring.Out(1)})

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.core = core = self._core
        inputs = Signal(1 + len(core.x), reset_less=True)
        outputs = Signal(len(core.y), reset_less=True)
        module.d.sync += [
            inputs.eq(Cat(self.rx, inputs)),
            outputs.eq(core.y ^ Cat(0, outputs[:-1])),
        ]
        module.d.comb += [Cat(core.x, core.ce).eq(inputs), self.tx.eq(outputs[-1])]
        return module
