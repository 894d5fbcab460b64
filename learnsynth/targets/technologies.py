"""The standard-cell libraries that a layout is made in."""

# The layers of metal in each.
METALS = {"osu035": 4, "osu018": 6, "osu050": 3}


def layout_names(tech: str) -> dict[str, str]:
    kinds = {"def": "def", "picture": "png", "netlist": "v"}
    return {kind: f"layout-{tech}.{suffix}" for kind, suffix in kinds.items()}
