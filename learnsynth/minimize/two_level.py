"""Netlists for a PLA that is a specification: from its cubes as written, or after Espresso."""

import numpy as np

from learnsynth.data.cover import DASH, Cover, cube_texts
from learnsynth.logic.builder import Builder
from learnsynth.logic.factoring import cube_literals, sum_of_products
from learnsynth.logic.netlist import Netlist
from learnsynth.tools.espresso import Cube, Function, minimize_covers

# Espresso's time grows fast with the cubes, and with the inputs where it must find the OFF set.
_MOST_CUBES, _MOST_INPUTS_TO_COMPLEMENT = 2000, 20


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
        if len(listed) > _MOST_CUBES or (not given_off and support > _MOST_INPUTS_TO_COMPLEMENT):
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
    inputs = [builder.input(index) for index in range(builder.inputs)]
    inverted = "f" not in cover.type
    outputs = []
    for output in range(cover.outputs.shape[1]):
        cubes = minimised.get(output)
        if cubes is None:
            cubes = cube_texts(cover.inputs[cover.cubes(output)[inverted]])
        products = [cube_literals(cube, inputs) for cube in cubes]
        outputs.append(sum_of_products(builder, products) ^ inverted)
    return builder.finish(outputs)
