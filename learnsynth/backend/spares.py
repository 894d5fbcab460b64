"""Leaving one of the eight cells of each iCE40 tile empty.

The LUTs of a tile share 32 local tracks. Learned LUTs share few inputs, so a full tile needs them
all, and the router can take thousands of rounds to clear it. nextpnr has no option for this.
"""

import json
from pathlib import Path

# The columns, the rows, and the columns of RAM.
_TILES = {"iCE40UP5K": (24, 30, (6, 19)), "iCE40HX8K": (32, 32, (8, 25))}
_PINS = {"I0": "input", "I1": "input", "I2": "input", "I3": "input", "O": "output"}
_MOST_PER_TILE = 6.5


def add_spares(netlist: Path, device: str) -> int:
    """Pin an idle LUT in every tile of Yosys's JSON, if there is room. Gives how many."""
    if device not in _TILES:
        return 0
    columns, rows, memories = _TILES[device]
    tiles = [(x + 1, y + 1) for x in range(columns) if x + 1 not in memories for y in range(rows)]
    design = json.loads(netlist.read_text())
    cells = design["modules"]["top"]["cells"]
    if sum(
        each["type"].startswith(("SB_LUT", "SB_DFF")) for each in cells.values()
    ) > _MOST_PER_TILE * len(tiles):
        return 0
    for x, y in tiles:
        cells[f"spare_{x}_{y}"] = {
            "type": "SB_LUT4",
            "parameters": {"LUT_INIT": "0" * 16},
            "attributes": {"BEL": f"X{x}/Y{y}/lc7"},
            "port_directions": _PINS,
            "connections": {pin: [] for pin in _PINS},
        }
    netlist.write_text(json.dumps(design))
    return len(tiles)
