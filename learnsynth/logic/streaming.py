"""A netlist with registers on a stream of samples."""

import numpy as np

from learnsynth._utils.jit import kernel
from learnsynth.logic.netlist import Netlist


class StreamSimulator:
    def __init__(self, netlist: Netlist) -> None:
        if not netlist.is_moore:
            raise ValueError("an output reads an input through no register")
        self.netlist = netlist

    def __call__(self, inputs: np.ndarray, is_start: np.ndarray, state: np.ndarray) -> np.ndarray:
        """The outputs after each sample, as 0/1 bytes (outputs, samples). `state` is updated."""
        netlist = self.netlist
        outputs = np.empty((len(netlist.outputs), len(is_start)), np.uint8)
        ends, used = np.array(netlist.logic.outputs, np.int64), netlist.used_inputs + 1
        nets, bits = np.zeros(netlist.first_node + len(netlist), np.uint8), inputs.view(np.int64)
        _step(
            netlist.tables.view(np.int64),
            netlist.fanins,
            ends,
            used,
            nets,
            bits,
            is_start,
            state,
            outputs,
        )
        return outputs


@kernel
def _step(
    tables: np.ndarray,
    fanins: np.ndarray,
    ends: np.ndarray,
    used: np.ndarray,
    nets: np.ndarray,
    inputs: np.ndarray,
    is_start: np.ndarray,
    state: np.ndarray,
    outputs: np.ndarray,
) -> None:
    first = len(nets) - len(tables)
    for sample in range(len(is_start)):
        for column in range(len(used)):
            nets[used[column]] = inputs[sample >> 6, column] >> (sample & 63) & 1
        for is_after in range(2):
            for at in range(len(state)):
                nets[first - len(state) + at] = state[at] if is_after or not is_start[sample] else 0
            for node in range(len(tables)):
                row = 0
                for pin in range(6):
                    row |= nets[fanins[node, pin]] << pin
                nets[first + node] = tables[node] >> row & 1
            for at in range(0 if is_after else len(state)):
                state[at] = nets[ends[len(outputs) + at] >> 1] ^ ends[len(outputs) + at] & 1
        for at in range(len(outputs)):
            outputs[at, sample] = nets[ends[at] >> 1] ^ ends[at] & 1
