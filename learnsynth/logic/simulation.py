"""Bit-parallel simulation: 64 rows to a word."""

from collections.abc import Sequence

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.lookup import apply_table
from learnsynth.logic.netlist import Netlist

# Long enough for vector instructions, short enough for all nets to stay in the cache.
_BLOCK_WORDS = 64


def simulate(
    netlist: Netlist, inputs: np.ndarray, literals: Sequence[int] | None = None
) -> np.ndarray:
    """Packed values (literals, words) of the outputs, or of the literals given.

    `inputs` is (words, used inputs), in the order of `netlist.used_inputs`.
    """
    if inputs.shape[1] != len(netlist.used_inputs):
        raise ValueError("one column is needed for each input that the netlist reads")
    watched = np.array(netlist.outputs if literals is None else literals, np.int64)
    results = np.empty((len(watched), len(inputs)), np.uint64)
    block = max(1, min(_BLOCK_WORDS, len(inputs)))
    nets = np.zeros((netlist.first_node + len(netlist), block), np.uint64)
    inputs = np.ascontiguousarray(inputs)
    _run(netlist.fanins, netlist.tables, netlist.used_inputs + 1, inputs, watched, nets, results)
    return results


@kernel
def _run(
    fanins: np.ndarray,
    tables: np.ndarray,
    input_nets: np.ndarray,
    inputs: np.ndarray,
    watched: np.ndarray,
    nets: np.ndarray,
    results: np.ndarray,
) -> None:
    """Fill `results` (watched, words), a block at a time, with `nets` (nets, block) as scratch."""
    block = nets.shape[1]
    first_node = len(nets) - len(tables)
    for start in range(0, len(inputs), block):
        words = min(block, len(inputs) - start)
        for word in range(words):
            for column in range(len(input_nets)):
                nets[input_nets[column], word] = inputs[start + word, column]
        for node in range(len(tables)):
            apply_table(tables[node], fanins[node], nets, first_node + node)
        for index in range(len(watched)):
            inversion = np.uint64(-(watched[index] & 1))
            for word in range(words):
                results[index, start + word] = nets[watched[index] >> 1, word] ^ inversion
