"""Espresso, from pyeda. It ends its process on a bad cover, hence the child."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from learnsynth.hardware.tools.runner import python_module, run_tool, workspace

# A cube has "0", "1" or "-" for each input.
Cube = str


class Function(TypedDict):
    """One output. Other inputs are don't-cares if `off` is given, else 0 unless in `free`."""

    on: list[Cube]
    off: list[Cube] | None
    free: list[Cube]


def minimize_covers(functions: Sequence[Function]) -> list[list[Cube]]:
    """A small sum of products for each function."""
    if not functions:
        return []
    with workspace({"functions.json": json.dumps(functions)}) as folder:
        run_tool("Espresso", python_module(__name__), folder)
        return json.loads((folder / "covers.json").read_text())


def _minimize(function: Function) -> list[Cube]:
    from pyeda.boolalg import espresso

    on, off = function["on"], function["off"]
    if not on or not on[0]:
        return on[:1]
    if off == []:
        return ["-" * len(on[0])]
    sets = [(on, 1), (function["free"], 2) if off is None else (off, 0)]
    cover = [
        (tuple("?01-".index(pin) for pin in cube), (mark,))
        for cubes, mark in sets
        for cube in cubes
    ]
    given = espresso.FTYPE | (espresso.DTYPE if off is None else espresso.RTYPE)
    espresso.set_config(remove_essential=True, force_irredundant=True, unwrap_onset=True)
    result = espresso.espresso(len(on[0]), 1, cover, intype=given)
    return sorted("".join("?01-"[pin] for pin in inputs) for inputs, _ in result)


if __name__ == "__main__":
    functions = json.loads(Path("functions.json").read_text())
    Path("covers.json").write_text(json.dumps([_minimize(function) for function in functions]))
