"""The FPGA boards that a bitstream is built for."""

from dataclasses import dataclass

from learnsynth.base.errors import InputError


@dataclass(frozen=True)
class Board:
    """`cells` is the part's LUTs, each with a flip-flop. `max_luts` is the budget for a circuit.

    The budget leaves room for the UART, the stored inputs and the pipeline, and for the router,
    which learned logic congests long before the part is full.
    """

    name: str
    target: str
    cells: int
    max_luts: int
    clock_mhz: int
    level_ns: float  # One LUT with its wires.
    platform: str  # The module and the class in `amaranth_boards`.
    programmer: tuple[str, ...]

    @property
    def bitstream_suffix(self) -> str:
        return "bin" if self.target == "ice40" else "bit"

    @property
    def bitstream_name(self) -> str:
        return f"{self.name}.{self.bitstream_suffix}"


def _ulx3s(name: str, size: int, cells: int) -> Board:
    platform, programmer = f"ulx3s.ULX3S_{size}F_Platform", ("openFPGALoader", "-b", "ulx3s", "-m")
    return Board(name, "ecp5", cells, 3_500, 25, 2.2, platform, programmer)


BOARDS = {
    board.name: board
    for board in (
        Board(
            "icebreaker",
            "ice40",
            5_280,
            2_000,
            12,
            4.5,
            "icebreaker.ICEBreakerPlatform",
            ("iceprog",),
        ),
        Board(
            "ice40-hx8k",
            "ice40",
            7_680,
            2_000,
            12,
            1.8,
            "ice40_hx8k_b_evn.ICE40HX8KBEVNPlatform",
            ("iceprog", "-S"),
        ),
        _ulx3s("ulx3s", 85, 83_640),
        _ulx3s("ulx3s-45f", 45, 43_848),
        _ulx3s("ulx3s-25f", 25, 24_288),
        _ulx3s("ulx3s-12f", 12, 12_144),
    )
}


def find_board(name: str) -> Board:
    if name not in BOARDS:
        raise InputError(f"--board: {name!r} is not one of {', '.join(BOARDS)}")
    return BOARDS[name]
