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
            name="ice40",
            lut_inputs=4,
            lut_cells="SB_LUT4",
            carry_cells="SB_CARRY",
            cell_models="+/ice40/cells_sim.v",
            flip_flop_cells=r"SB_DFF\w*",
            memory_cells=r"SB_RAM\w+",
            level_ns=4.5,
        ),
        Target(
            name="ecp5",
            lut_inputs=4,
            lut_cells="LUT4",
            carry_cells="CCU2C",
            cell_models="+/lattice/cells_sim_ecp5.v",
            flip_flop_cells="TRELLIS_FF",
            memory_cells=r"DP16KD|PDPW16KD|TRELLIS_DPR\w+",
            level_ns=2.2,
        ),
        Target(
            name="xilinx",
            lut_inputs=6,
            lut_cells="LUT[1-6]|INV",
            carry_cells="CARRY[48]",
            cell_models="+/xilinx/cells_sim.v",
            flip_flop_cells="FD[RSCP]E",
            memory_cells=r"(RAM|SRL)\w+",
            level_ns=1.0,
        ),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"--target: {name!r} is not one of {', '.join(TARGETS)}")
    return TARGETS[name]
