"""What meets the pins of a board."""

from collections.abc import Sequence

from amaranth import Cat, Elaboratable, Module, Signal
from amaranth.build import Attrs, Pins, Platform, Resource
from amaranth.lib import io, wiring

from learnsynth.hdl.pipeline import Core


class OnBoard(Elaboratable):
    """A component with the ports `rx` and `tx`, on the board's serial port.

    `pulled_up` names pins that become unread inputs with a pull-up.
    """

    def __init__(self, inner: wiring.Component, pulled_up: Sequence[str] = ()) -> None:
        self._inner, self._pulled_up = inner, pulled_up

    def elaborate(self, platform: Platform) -> Module:
        module, pins = Module(), platform.request("uart", dir="-")
        module.submodules.inner = inner = self._inner
        module.submodules.rx = rx = io.Buffer("i", pins.rx)
        module.submodules.tx = tx = io.Buffer("o", pins.tx)
        module.d.comb += [inner.rx.eq(rx.i), tx.o.eq(inner.tx)]
        for number, pin in enumerate(self._pulled_up):
            attributes = Attrs(IO_TYPE="LVCMOS33", PULLMODE="UP")
            platform.add_resources([Resource("pull_up", number, Pins(pin, dir="i"), attributes)])
            module.submodules += io.Buffer("i", platform.request("pull_up", number, dir="-"))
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
