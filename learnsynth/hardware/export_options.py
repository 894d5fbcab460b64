"""What a user can ask of the hardware commands. Light to import, for the command line's help."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from learnsynth._utils.errors import InputError
from learnsynth.hardware.targets import find_board, find_target

WRAPPERS = ("pipeline", "fields", "stream", "axi", "pixels")
FORMATS = ("verilog", "blif", "rtlil", "c", "instance", "constraints", "bench")
TARGET_NAMES = ("ice40", "ecp5", "xilinx", "generic")
AXI_WIDTH, BAUD, ROUTING_SECONDS = 32, 1_000_000, 900
MAX_STAGES, _MAX_AXI_BITS, _MAX_IMAGE_SIDE = 256, 4096, 16_384


@dataclass(frozen=True)
class Wrapper:
    """`kind` is one of `WRAPPERS`, or None for the bare circuit. A size is (width, height).

    With `sign_extended`, the sign of a signed score fills the rest of an answer's last AXI beat.
    That holds for every new wrapper; one that an earlier release exported fills it with zeros.
    """

    kind: str | None = None
    stages: int = 0
    axi_width: int = AXI_WIDTH
    image_size: tuple[int, int] = (0, 0)
    sign_extended: bool = True

    @classmethod
    def recorded(cls, kind: str, figures: Mapping[str, Any]) -> "Wrapper":
        """From its entry in `report.json`."""
        given = {
            key: figures[key] for key in ("stages", "axi_width", "image_size") if key in figures
        }
        return cls(kind, **given, sign_extended=figures.get("sign_extended", False))


@dataclass(frozen=True)
class WrapperOptions:
    """Each is the command-line option of the same name; docs/wrappers.md describes them."""

    wrapper: str | None = None
    pipeline: int | None = None
    clock: float | None = None
    axi_width: int | None = None
    image_size: tuple[int, int] | None = None
    target: str | None = None
    board: str | None = None

    def __post_init__(self) -> None:
        if self.wrapper not in (None, *WRAPPERS):
            raise InputError(f"--wrapper must be one of {', '.join(WRAPPERS)}")
        if self.target not in (None, *TARGET_NAMES):
            raise InputError(f"--target must be one of {', '.join(TARGET_NAMES)}")
        self._check_timing()
        self._check_widths()
        if self.board and self.target not in (None, own := find_board(self.board).target):
            raise InputError(f"--board {self.board} has the target {own}; leave out --target")
        if self.board and not self.is_clocked:
            raise InputError("--board times a pipeline; add --pipeline N or --clock MHZ")
        if self.target and not self.kind:
            raise InputError("--target is for a wrapper; `learnsynth synth` maps the bare circuit")

    @property
    def kind(self) -> str | None:
        is_timed = self.pipeline is not None or self.clock is not None
        return self.wrapper or ("pipeline" if is_timed else None)

    @property
    def is_clocked(self) -> bool:
        return self.kind not in (None, "fields") or bool(self.pipeline or self.clock)

    def with_stages(self, stages: int) -> Wrapper:
        width, height = self.image_size or (0, 0)
        return Wrapper(
            self.kind, stages, int(self.axi_width or AXI_WIDTH), (int(width), int(height))
        )

    def _check_timing(self) -> None:
        if self.pipeline is not None and self.clock is not None:
            raise InputError("--pipeline and --clock both set the stages; give one of them")
        if self.pipeline is not None and not _is_whole(self.pipeline, 1, MAX_STAGES):
            raise InputError(f"--pipeline must be from 1 to {MAX_STAGES}, not {self.pipeline}")
        if self.clock is not None:
            check_positive("--clock", self.clock)
            if self.target and not find_target(self.target).level_ns:
                raise InputError(f"--clock needs the delays of an FPGA, and {self.target} has none")

    def _check_widths(self) -> None:
        width, size = self.axi_width, self.image_size
        if width is not None and self.wrapper != "axi":
            raise InputError("--axi-width goes with --wrapper axi")
        if width is not None and (not _is_whole(width, 8, _MAX_AXI_BITS) or width % 8):
            raise InputError(
                f"--axi-width must be a multiple of 8 up to {_MAX_AXI_BITS}, not {width}"
            )
        if (size is None) == (self.wrapper == "pixels"):
            raise InputError("--wrapper pixels and --image-size WIDTHxHEIGHT go together")
        if size is not None and not (
            isinstance(size, Sequence)
            and len(size) == 2
            and all(_is_whole(side, 1, _MAX_IMAGE_SIDE) for side in size)
        ):
            raise InputError(
                f"--image-size is a width and a height, each up to {_MAX_IMAGE_SIDE:,}"
            )


def check_positive(flag: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{flag} must be a number above 0, not {value!r}")


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
