"""The technologies that a circuit is synthesised for."""

from dataclasses import dataclass

from learnsynth.base.errors import InputError


@dataclass(frozen=True)
class Target:
    """`lut_inputs` is 0 without LUTs. The patterns match the names of Yosys's cell types."""

    name: str
    lut_inputs: int = 0
    lut_cells: str = ""
    carry_cells: str = ""
    cell_models: str = ""  # Yosys's Verilog models of the cells, for proofs.
    flip_flop_cells: str = r"\$_S?DFF\w+"
    memory_cells: str = ""
    level_ns: float = 0  # One LUT with its wires, in the family's slowest part.


TARGETS = {
    target.name: target
    for target in (
        Target("generic"),
        Target("asic"),
        Target(
            "ice40",
            4,
            "SB_LUT4",
            "SB_CARRY",
            "+/ice40/cells_sim.v",
            r"SB_DFF\w*",
            r"SB_RAM\w+",
            4.5,
        ),
        Target(
            "ecp5",
            4,
            "LUT4",
            "CCU2C",
            "+/lattice/cells_sim_ecp5.v",
            "TRELLIS_FF",
            r"DP16KD|PDPW16KD|TRELLIS_DPR\w+",
            2.2,
        ),
        Target(
            "xilinx",
            6,
            "LUT[1-6]|INV",
            "CARRY[48]",
            "+/xilinx/cells_sim.v",
            "FD[RSCP]E",
            r"(RAM|SRL)\w+",
            1.0,
        ),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"--target: {name!r} is not one of {', '.join(TARGETS)}")
    return TARGETS[name]
