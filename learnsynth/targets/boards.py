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
    max_baud: int = 12_000_000  # Of the USB chip. Above it, Linux silently sets 9600.
    pulled_up: tuple[str, ...] = ()  # Pins that other chips on the board need high.
    startup_hint: str = "check its power and its jumpers"

    @property
    def bitstream_suffix(self) -> str:
        return "bin" if self.target == "ice40" else "bit"

    @property
    def bitstream_name(self) -> str:
        return f"{self.name}.{self.bitstream_suffix}"


def _ulx3s(name: str, size: int, cells: int) -> Board:
    return Board(
        name=name,
        target="ecp5",
        cells=cells,
        max_luts=3_500,
        clock_mhz=25,
        level_ns=2.2,
        platform=f"ulx3s.ULX3S_{size}F_Platform",
        programmer=("openFPGALoader", "-b", "ulx3s", "-m"),
        max_baud=3_000_000,
        # The ESP32's GPIO0, on boards up to v3.0 and on v3.1. Once that has been low for 2 s, as
        # an unused pin is, the usual firmware loads a bitstream of its own.
        pulled_up=("L2", "F1"),
    )


BOARDS = {
    board.name: board
    for board in (
        Board(
            name="icebreaker",
            target="ice40",
            cells=5_280,
            max_luts=2_000,
            clock_mhz=12,
            level_ns=4.5,
            platform="icebreaker.ICEBreakerPlatform",
            programmer=("iceprog",),
        ),
        Board(
            name="ice40-hx8k",
            target="ice40",
            cells=7_680,
            max_luts=2_000,
            clock_mhz=12,
            level_ns=1.8,
            platform="ice40_hx8k_b_evn.ICE40HX8KBEVNPlatform",
            programmer=("iceprog", "-S"),
            startup_hint="to load its SRAM, set the jumpers J6 to 1-2 and 3-4, and take J7 off",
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
