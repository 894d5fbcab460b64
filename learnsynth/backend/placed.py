"""Reading the DEF that qrouter writes: the die, its cells, and the nets between them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

Point = tuple[float, float]


class Cell(NamedTuple):
    kind: str
    corner: Point


class Wire(NamedTuple):
    layer: str
    points: list[Point]
    width: float  # 0 for the layer's own.


@dataclass(frozen=True)
class Placed:
    """Lengths are in micrometres. A net lists (cell, pin), with the cell "PIN" for a port."""

    die: tuple[Point, Point]
    cells: dict[str, Cell]
    nets: dict[str, list[tuple[str, str]]]
    wires: list[Wire]

    @property
    def size(self) -> Point:
        (left, bottom), (right, top) = self.die
        return right - left, top - bottom


def read_def(text: str) -> Placed:
    (units,) = re.findall(r"UNITS DISTANCE MICRONS (\d+)", text)
    scale = int(units)

    def entries(section: str) -> list[list[str]]:
        """The name of each, and the rest of its text."""
        bodies = re.findall(rf"^{section} \d+ ;(.*?)^END {section}", text, re.DOTALL | re.MULTILINE)
        return [list(each) for body in bodies for each in re.findall(r"-\s+(\S+)([^;]*);", body)]

    def points(part: str) -> list[Point]:
        found: list[Point] = []
        for x, y in re.findall(r"\( ([-\d.*]+) ([-\d.*]+) \)", part):
            last = found[-1] if found else (0, 0)
            found.append(
                (
                    last[0] if x == "*" else float(x) / scale,
                    last[1] if y == "*" else float(y) / scale,
                )
            )
        return found

    cells = {name: Cell(rest.split()[0], points(rest)[0]) for name, rest in entries("COMPONENTS")}
    nets: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    wires = []
    for name, rest in (*entries("NETS"), *entries("SPECIALNETS")):
        ends, *routes = re.split(r"\+ ROUTED|\+ FIXED|NEW ", rest)
        nets[name] += re.findall(r"\( (\S+) (\S+) \)", ends)
        for route in routes:
            layer, *width = route.partition("(")[0].split()
            wires.append(Wire(layer, points(route), float(width[0]) / scale if width else 0))
    low, high = points(re.findall("DIEAREA.*", text)[0])
    return Placed((low, high), cells, dict(nets), wires)


def cell_sizes(lef: str) -> dict[str, Point]:
    found = re.findall(
        r"^MACRO (\S+).*?SIZE +([\d.]+) +BY +([\d.]+)", lef, re.DOTALL | re.MULTILINE
    )
    return {kind: (float(width), float(height)) for kind, width, height in found}
