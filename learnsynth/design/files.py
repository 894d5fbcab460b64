"""The names of a design's files."""

MODEL, VERILOG, AIGER, REPORT = "model.json", "circuit.v", "circuit.aig", "report.json"
COMPARISON = "comparison.png"
TRAINING_FILES = (MODEL, VERILOG, AIGER, REPORT)


def mapped_name(target: str) -> str:
    return f"mapped-{target}.v"


def cells_name(target: str) -> str:
    return f"cells-{target}.v"
