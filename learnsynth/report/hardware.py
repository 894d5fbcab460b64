"""Wrappers, bitstreams and layouts as rows of a title and its text."""

from typing import Any

from learnsynth.report.text import Rows, counted


def hardware_tables(report: dict[str, Any]) -> dict[str, Rows]:
    """The rows of each wrapper, bitstream and layout, under its heading."""
    parts = {"wrapper": wrapper_rows, "bitstream": bitstream_rows, "layout": layout_rows}
    return {
        f"{kind.title()}: {name}": rows_of(name, figures)
        for kind, rows_of in parts.items()
        for name, figures in report.get(f"{kind}s", {}).items()
    }


def wrapper_rows(kind: str, figures: dict[str, Any]) -> Rows:
    rows = [(f"wrapper {kind}", f"module {figures['module']}")]
    if stages := figures["stages"]:
        row, clocks = "pixel" if kind == "pixels" else "row", figures["clocks_per_row"]
        rate = f"a {row} every {'clock' if clocks == 1 else f'{clocks:g} clocks'}"
        if mhz := figures.get("clock_mhz"):
            rate += f": {1e6 * mhz / clocks:,.0f} a second at {mhz:g} MHz"
        latency = f"{counted(figures['latency'], 'clock')}, with {counted(stages, 'stage')}"
        rows += [("latency", latency), ("throughput", rate)]
    if "fmax_mhz" in figures:
        routed = f"{figures['fmax_mhz']:.1f} MHz for the core alone, routed on {figures['board']}"
        rows.append(("Fmax", routed))
    elif "estimated_mhz" in figures:
        rows.append(("Fmax", f"about {figures['estimated_mhz']:.0f} MHz, estimated from the depth"))
    names = {"luts": "LUT", "gates": "gate", "flip_flops": "flip-flop"}
    names |= {
        key: key[:-1].replace("_", " ")
        for key in ("carry_cells", "memory_cells")
        if figures.get(key)
    }
    sizes = (counted(figures[key], name) for key, name in names.items() if key in figures)
    return [*rows, (figures["target"], ", ".join(sizes))]


def bitstream_rows(board: str, figures: dict[str, Any]) -> Rows:
    cells, available = figures["cells"], figures["available_cells"]
    use = f"{cells:,} of {available:,} cells ({cells / available:.0%})"
    stored = counted(figures["stored_bits"], "input bit")
    return [
        ("bitstream", f"{figures['file']}, for {board} at {figures['baud']:,} baud"),
        ("use", f"{use}, with {counted(figures['stages'], 'stage')} and {stored}"),
        ("Fmax", f"{figures['fmax_mhz']:.1f} MHz; the clock is {figures['clock_mhz']} MHz"),
    ]


def layout_rows(tech: str, figures: dict[str, Any]) -> Rows:
    width, height = figures["die_um"]
    cells = f"{figures['cells']:,}, covering {figures['cell_area_mm2']:.3g} mm²"
    return [
        ("layout", f"{figures['def']}, in {tech}; its picture is {figures['picture']}"),
        ("die", f"{figures['die_mm2']:.3g} mm², {width:g} x {height:g} µm"),
        ("cells", f"{cells}; Yosys estimated {figures['yosys_area_mm2']:.3g} mm²"),
        ("failed nets", f"{figures['failed_nets']:,}, at a density of {figures['density']:g}"),
        ("proved equal", f"{figures['netlist']}, read back from the DEF, against the model"),
    ]
