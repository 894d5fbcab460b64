"""A finished circuit with all that is needed to use it. Its answers come from the netlist alone."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learnsynth.base.errors import InputError
from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import IDENTIFIER
from learnsynth.data.schema import Schema
from learnsynth.design.cold import is_cold_start, on_integers
from learnsynth.logic.aiger import write_aiger
from learnsynth.logic.netlist import Netlist

REJECT, SCORE = "reject", "score"


@dataclass(frozen=True)
class Port:
    name: str
    width: int
    signed: bool = False


@dataclass(frozen=True)
class Design:
    """The netlist's outputs are the bits of `ports`, in order; the first port is `y`.

    `class_codes` has the value of `y` for each class. `positive` is the class that is to be found,
    and that a score speaks for.
    """

    name: str
    schema: Schema
    ports: tuple[Port, ...]
    class_codes: tuple[int, ...]
    netlist: Netlist
    made_by: dict[str, Any] = field(default_factory=dict)
    positive: int | None = None

    @property
    def has_score(self) -> bool:
        return any(port.name == SCORE for port in self.ports)

    @property
    def has_reject(self) -> bool:
        return any(port.name == REJECT for port in self.ports)

    def output_bits(self, values: np.ndarray) -> np.ndarray:
        """Every output for rows of fields, as 0/1 bytes (outputs, rows)."""
        if is_cold_start(len(values)):
            return on_integers(self.netlist, self.schema.encoding, values)
        from learnsynth.bits.packing import unpack
        from learnsynth.logic.simulation import simulate

        inputs = packed_inputs(self.netlist, self.schema.encoding, values)
        return unpack(simulate(self.netlist, inputs), len(values))

    def aiger(self) -> bytes:
        return write_aiger(self.netlist, [(port.name, port.width) for port in self.ports])

    def port_bits(self, name: str) -> slice:
        """Where a port lies among the outputs."""
        index = [port.name for port in self.ports].index(name)
        start = sum(port.width for port in self.ports[:index])
        return slice(start, start + self.ports[index].width)

    def answers(self, values: np.ndarray) -> np.ndarray:
        """Class indices (rows,), or for many outputs 0/1 bytes (rows, outputs)."""
        bits = self.output_bits(values)[self.port_bits("y")]
        if not self.schema.classes:
            return bits.T
        codes = np.array(self.class_codes)
        order = np.argsort(codes)
        return order[np.searchsorted(codes[order], _integers(bits)).clip(max=len(codes) - 1)]

    def scores(self, values: np.ndarray) -> np.ndarray:
        """The value of port `score` for each row."""
        if not self.has_score:
            raise InputError("this circuit has no score port; train it with --score")
        return self.port_values(SCORE, values)

    def rejected(self, values: np.ndarray) -> np.ndarray:
        """Whether port `reject` is 1 for each row. A circuit without it rejects none."""
        if not self.has_reject:
            return np.zeros(len(values), bool)
        return self.port_values(REJECT, values) > 0

    def port_values(self, name: str, values: np.ndarray) -> np.ndarray:
        (port,) = (port for port in self.ports if port.name == name)
        bits = self.output_bits(values)[self.port_bits(name)]
        return _integers(bits) - port.signed * (bits[-1].astype(np.int64) << port.width)


def _integers(bits: np.ndarray) -> np.ndarray:
    return (1 << np.arange(len(bits))) @ bits


def packed_inputs(netlist: Netlist, encoding: Encoding, values: np.ndarray) -> np.ndarray:
    """The bits of `x` that a netlist reads, as `simulate` takes them."""
    from learnsynth.bits.packing import pack, pack_bits

    owners, places = encoding.bit_sources
    used = netlist.used_inputs
    packed = pack_bits(values, owners[used], places[used])
    signs = encoding.sign_bits[used]
    if signs.any():
        packed[:, signs] ^= pack(np.ones(len(values), bool))[:, None]
    return packed


def check_name(name: str) -> str:
    if not re.fullmatch(IDENTIFIER, name):
        raise InputError(
            f"--name: {name!r} must be letters, digits and _, and not start with a digit"
        )
    # cocotb would take the port for the module.
    if name in ("x", "y", REJECT, SCORE):
        raise InputError(f"--name: {name!r} is the name of a port; choose another")
    return name
