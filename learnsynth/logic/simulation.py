"""Bit-parallel simulation: 64 rows to a word."""

from collections.abc import Sequence

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.logic.netlist import Netlist

# Long enough for vector instructions, short enough for all nets to stay in the cache.
_BLOCK_WORDS = 32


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
    partial = np.empty((16, block), np.uint64)
    for start in range(0, len(inputs), block):
        words = min(block, len(inputs) - start)
        for word in range(words):
            for column in range(len(input_nets)):
                nets[input_nets[column], word] = inputs[start + word, column]
        for node in range(len(tables)):
            # Each four table bits are a gate on the first two fanins; the others select among them.
            gates, first, second = 1, fanins[node, 0], fanins[node, 1]
            for place in range(2, fanins.shape[1]):
                gates <<= fanins[node, place] != 0
            if gates == 1:
                _gate(tables[node], nets, first, second, nets, first_node + node)
                continue
            for gate in range(gates):
                _gate(tables[node] >> np.uint64(4 * gate), nets, first, second, partial, gate)
            place = 2
            while gates > 1:
                gates, select = gates // 2, fanins[node, place]
                for gate in range(gates):
                    for word in range(block):
                        low, high = partial[2 * gate, word], partial[2 * gate + 1, word]
                        partial[gate, word] = low ^ (nets[select, word] & (low ^ high))
                place += 1
            for word in range(block):
                nets[first_node + node, word] = partial[0, word]
        for index in range(len(watched)):
            inversion = np.uint64(-(watched[index] & 1))
            for word in range(words):
                results[index, start + word] = nets[watched[index] >> 1, word] ^ inversion


@kernel
def _gate(
    table: np.uint64, nets: np.ndarray, first: int, second: int, target: np.ndarray, row: int
) -> None:
    """Set `target[row]` to the low four bits of `table` applied to two rows of `nets`."""
    bits = np.int64(table)
    neither, first_only = np.uint64(-(bits & 1)), np.uint64(-(bits >> 1 & 1))
    second_only, both = np.uint64(-(bits >> 2 & 1)), np.uint64(-(bits >> 3 & 1))
    for word in range(nets.shape[1]):
        low = neither ^ (nets[first, word] & (neither ^ first_only))
        high = second_only ^ (nets[first, word] & (second_only ^ both))
        target[row, word] = low ^ (nets[second, word] & (low ^ high))
