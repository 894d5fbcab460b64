"""A finished circuit with all that is needed to use it. Its answers come from the netlist alone."""

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import IDENTIFIER
from learnsynth.data.schema import Schema
from learnsynth.data.tasks.task import to_integers
from learnsynth.logic.formats import write_aiger
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.truth_table import compose

# Loading Numba takes longer than a few rows do without it. A process that goes on asking loads it.
_FEW_ROWS = 4096
_calls_before_loading = iter(range(2))


def is_cold_start(rows: int) -> bool:
    """Whether this call is better off without the kernels."""
    is_cold = "numba" not in sys.modules and rows <= _FEW_ROWS
    return is_cold and next(_calls_before_loading, None) is not None


def on_integers(netlist: Netlist, encoding: Encoding, values: np.ndarray) -> np.ndarray:
    """0/1 bytes (outputs, rows). Each net is one Python integer, with a bit for each row."""
    inputs = np.packbits(encoding.input_bits(values, netlist.used_inputs).T, 1, "little")
    nets, full = [0] * netlist.first_node, (1 << len(values)) - 1
    for index, octets in zip(netlist.used_inputs.tolist(), inputs, strict=True):
        nets[1 + index] = int.from_bytes(octets.tobytes(), "little")
    for _, node in netlist.nodes():
        nets.append(compose(node.table, [nets[fanin] for fanin in node.fanins], full))
    outputs = (nets[literal >> 1] ^ full * (literal & 1) for literal in netlist.outputs)
    joined = b"".join(each.to_bytes(inputs.shape[1], "little") for each in outputs)
    packed = np.frombuffer(joined, np.uint8).reshape(len(netlist.outputs), inputs.shape[1])
    return np.unpackbits(packed, axis=1, count=len(values), bitorder="little")


if TYPE_CHECKING:
    from learnsynth.hardware.batch_simulation import Answerer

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
        return self._answerer(values)

    @cached_property
    def _answerer(self) -> "Answerer":
        from learnsynth.hardware.batch_simulation import Answerer

        return Answerer(self.netlist, self.schema.encoding)

    def aiger(self) -> bytes:
        return write_aiger(self.netlist, [(port.name, port.width) for port in self.ports])

    def port_bits(self, name: str) -> slice:
        """Where a port lies among the outputs."""
        index = [port.name for port in self.ports].index(name)
        start = sum(port.width for port in self.ports[:index])
        return slice(start, start + self.ports[index].width)

    def answers(self, values: np.ndarray) -> np.ndarray:
        """The answers of the schema's task, for rows of fields."""
        bits = self.output_bits(values)[self.port_bits("y")]
        return self.schema.task.decode(bits, self.class_codes)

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
        return to_integers(bits) - port.signed * (bits[-1].astype(np.int64) << port.width)


def packed_inputs(netlist: Netlist, encoding: Encoding, values: np.ndarray) -> np.ndarray:
    """From rows of fields to the bits of `x` that a netlist reads, as `simulate` takes them."""
    from learnsynth._utils.bits import pack_masked

    owners, places = (each[netlist.used_inputs] for each in encoding.bit_sources)
    masks = np.uint64(1) << places.astype(np.uint64)
    wanted = masks * ~encoding.sign_bits[netlist.used_inputs]
    return pack_masked(values, owners, masks, wanted, wanted)


def check_name(name: str) -> str:
    if not re.fullmatch(IDENTIFIER, name):
        raise InputError(
            f"--name: {name!r} must be letters, digits and _, and not start with a digit"
        )
    # cocotb would take the port for the module.
    if name in ("x", "y", REJECT, SCORE):
        raise InputError(f"--name: {name!r} is the name of a port; choose another")
    return name
