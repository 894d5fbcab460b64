"""Netlists for a specification: from its cubes, from Espresso, or as a decision diagram."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from learnsynth.data.cover import DASH, Cover, cube_texts
from learnsynth.hardware.simulator import bit_masks
from learnsynth.hardware.tools.espresso import Cube, Function, minimize_covers
from learnsynth.logic.builder import Builder
from learnsynth.logic.factoring import cube_literals, sum_of_products
from learnsynth.logic.netlist import FALSE, TRUE, Netlist
from learnsynth.logic.truth_table import ones

# Espresso's time grows fast with the cubes, and with the inputs where it must find the OFF set.
_MAX_CUBES, _MAX_INPUTS_TO_COMPLEMENT = 2000, 20
# A function with don't-cares is tried against this many nodes of its level.
_MAX_NODES_TRIED = 256


def from_cubes(cover: Cover) -> Netlist:
    return _build(cover, {})


def from_espresso(cover: Cover) -> Netlist:
    """Each output whose cone is small enough is minimised, with the PLA's don't-cares."""
    outputs, functions = [], []
    for output in range(cover.outputs.shape[1]):
        on, off, free = (cover.inputs[cubes] for cubes in cover.cubes(output))
        if "f" not in cover.type:
            on, off = off, on
        given_off = "f" in cover.type and "r" in cover.type
        listed = np.concatenate([on, off if given_off else free])
        support = (listed != DASH).any(axis=0).sum()
        if len(listed) > _MAX_CUBES or (not given_off and support > _MAX_INPUTS_TO_COMPLEMENT):
            continue
        outputs.append(output)
        # Espresso lets a don't-care override an ON cube; we keep every listed 1.
        apart = [cube for cube in free if not ((cube ^ on) != 1).all(axis=1).any()]
        functions.append(
            Function(
                on=cube_texts(on),
                off=cube_texts(off) if given_off else None,
                free=cube_texts(np.array(apart, np.uint8).reshape(-1, on.shape[1])),
            )
        )
    return _build(cover, dict(zip(outputs, minimize_covers(functions), strict=True)))


def _build(cover: Cover, minimised: dict[int, list[Cube]]) -> Netlist:
    builder = Builder(cover.inputs.shape[1])
    inputs = builder.input_literals()
    inverted = "f" not in cover.type
    outputs = []
    for output in range(cover.outputs.shape[1]):
        cubes = minimised.get(output)
        if cubes is None:
            cubes = cube_texts(cover.inputs[cover.cubes(output)[inverted]])
        products = [cube_literals(cube, inputs) for cube in cubes]
        outputs.append(sum_of_products(builder, products) ^ inverted)
    return builder.finish(outputs)


def from_table(table: np.ndarray, order: Sequence[int]) -> Netlist:
    """A binary decision diagram, whose inputs from the leaves to the roots are `order`.

    `table` is 0, 1 or -1 for a don't-care, as (2**inputs, outputs); input i is bit i of a row.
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
            for function in islice(built, _MAX_NODES_TRIED):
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

    columns = reordered(table, order).T
    sets = zip(bit_masks(columns == 1), bit_masks(columns == 0), strict=True)
    return builder.finish([build(on, off, len(order))[1] for on, off in sets])


def reordered(table: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """The same table, in which input `order[i]` is bit i of a row."""
    inputs = len(order)
    axes = [inputs - 1 - index for index in reversed(order)]
    return table.reshape(*[2] * inputs, -1).transpose(*axes, inputs).reshape(table.shape)


def greedy_order(table: np.ndarray) -> list[int]:
    """An order for `from_table`: from the leaves up, the input that needs the fewest nodes."""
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
