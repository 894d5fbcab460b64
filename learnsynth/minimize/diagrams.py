"""Netlists from a whole truth table, as a shared binary decision diagram of multiplexers."""

from collections.abc import Sequence

import numpy as np

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE, Netlist
from learnsynth.logic.tables import ones

# A function with don't-cares is tried against this many nodes of its level.
_MOST_NODES_TRIED = 256


def from_table(table: np.ndarray, order: Sequence[int]) -> Netlist:
    """`table` is 0, 1 or -1 for a don't-care, as (2**inputs, outputs); input i is bit i of a row.

    `order` has the inputs from the diagram's leaves to its roots.
    """
    builder = Builder(len(order))
    # For each number of inputs, the literal of each function of them that has been built.
    levels: list[dict[int, int]] = [{} for _ in range(len(order) + 1)]

    def build(on: int, off: int, inputs: int) -> tuple[int, int]:
        """A function that is 1 on `on` and 0 on `off`: its truth table, and its literal."""
        full, built = ones(inputs), levels[inputs]
        if not on or not off:
            return (full, TRUE) if on else (0, FALSE)
        if on in built:
            return on, built[on]
        if on | off != full:
            for function, _ in zip(built, range(_MOST_NODES_TRIED), strict=False):
                if function & (on | off) == on:
                    return function, built[function]
        half, mask = 1 << inputs - 1, ones(inputs - 1)
        halves = (on & mask, off & mask), (on >> half, off >> half)
        either_on, either_off = (low | high for low, high in zip(*halves, strict=True))
        if either_on & either_off:
            low, high = (build(*each, inputs - 1) for each in halves)
        else:
            low = high = build(either_on, either_off, inputs - 1)
        function = low[0] | high[0] << half
        literal = builder.mux(builder.input(order[inputs - 1]), low[1], high[1])
        built[function], built[function ^ full] = literal, literal ^ 1
        return function, literal

    def where(rows: np.ndarray) -> int:
        return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")

    columns = reordered(table, order).T
    outputs = [build(where(each == 1), where(each == 0), len(order))[1] for each in columns]
    return builder.finish(outputs)


def reordered(table: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """The same table, in which input `order[i]` is bit i of a row."""
    inputs = len(order)
    axes = [inputs - 1 - index for index in reversed(order)]
    return table.reshape(*[2] * inputs, -1).transpose(*axes, inputs).reshape(table.shape)


def greedy_order(table: np.ndarray) -> list[int]:
    """From the leaves up, each level takes the input that gives it the fewest nodes."""
    left, order = list(range(len(table).bit_length() - 1)), []
    # The number of the function that is left, for each output and each value of the inputs left.
    functions = table.T.astype(np.int64) + 1
    while left:
        trials = []
        for place in range(len(left)):
            low, high = functions.reshape(-1, 2, 1 << place).transpose(1, 0, 2)
            pairs = (low << 32 | high).ravel()
            trials.append((len(np.unique(pairs[(low != high).ravel()])), place, pairs))
        _, place, pairs = min(trials, key=lambda trial: trial[:2])
        order.append(left.pop(place))
        functions = np.unique(pairs, return_inverse=True)[1]
    return order
