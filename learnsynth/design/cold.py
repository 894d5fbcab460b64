"""A netlist on a few rows without Numba, so that `predict` starts quickly."""

import sys

import numpy as np

from learnsynth.data.encoding import Encoding
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.tables import compose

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
