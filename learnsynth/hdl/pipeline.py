"""The circuit with registers between its stages."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring

from learnsynth.base.errors import InputError
from learnsynth.design.design import Port
from learnsynth.hdl.circuit import MAX_PORT_BITS, Circuit
from learnsynth.hdl.interface import Interface
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.pipelining import cut


class Core(wiring.Component):
    """`x` is the `bits` of the netlist's input that it reads, and `y` all of its outputs.

    A register follows each of the `stages`, and holds while `ce` is 0. With none it has no clock.
    """

    def __init__(self, netlist: Netlist, stages: int) -> None:
        self.stages, self.bits = stages, netlist.used_inputs.tolist() or [0]
        self._parts = cut(netlist, max(1, stages))
        if (widest := max(part.inputs for part in self._parts)) > MAX_PORT_BITS:
            raise InputError(
                f"a stage would hold {widest:,} bits, and a wrapper can hold {MAX_PORT_BITS:,}; "
                "train with a smaller budget"
            )
        x, y = wiring.In(len(self.bits)), wiring.Out(len(netlist.outputs))
        super().__init__({"x": x, "ce": wiring.In(1, init=1), "y": y})

    def elaborate(self, platform: object) -> Module:
        module, held = Module(), self.x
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

    def __init__(self, interface: Interface, core: Core) -> None:
        self._interface, self._core, members = interface, core, {}
        for port, is_input in interface.ports(with_clock=False):
            flow = wiring.In if is_input else wiring.Out
            members[port.name] = flow(
                Shape(port.width, port.signed), init=port.name == interface.enable
            )
        super().__init__(members)

    def _outputs(self) -> Value:
        return Cat(getattr(self, port.name) for port in self._interface.outputs)


class Ported(Wrapped):
    """No handshake. `positions` has the place in `x` of each input port."""

    def __init__(self, interface: Interface, core: Core, positions: Sequence[int]) -> None:
        self._positions = positions
        super().__init__(interface, core)

    def elaborate(self, platform: object) -> Module:
        module = Module()
        module.submodules.core = core = self._core
        read = set(core.bits)
        sources = {
            position + place: getattr(self, port.name)[place]
            for port, position in zip(self._interface.inputs, self._positions, strict=True)
            for place in range(port.width)
            if position + place in read
        }
        module.d.comb += [
            core.x.eq(Cat(sources.get(bit, 0) for bit in core.bits)),
            self._outputs().eq(core.y),
        ]
        if core.stages:
            module.d.comb += core.ce.eq(self.ce)
        return module
