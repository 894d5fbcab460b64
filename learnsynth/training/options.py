"""What a user can ask of training. Light to import: the command line's help is made from it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar

from learnsynth.base.errors import InputError
from learnsynth.base.threads import available_cores
from learnsynth.targets.boards import find_board
from learnsynth.targets.goal import Goal
from learnsynth.targets.target import TARGETS, find_target

LEARNER_NAMES = (
    "auto",
    "vote",
    "graft",
    "graph",
    "muesli",
    "fulfringe",
    "dcfringe",
    "fringe",
    "id3",
    "marchand",
)
FILTER_LEARNER_NAMES = ("rank", *LEARNER_NAMES)
CODES = ("hadamard", "one-hot", "binary")
OUTPUT_WEIGHTS = ("closed-form", "perceptron")
SPLITS = ("auto", "random", "blocks", "time")

_CHOICES = {
    "learner": FILTER_LEARNER_NAMES,
    "code": CODES,
    "output_weights": OUTPUT_WEIGHTS,
    "split": SPLITS,
}
_GOALS = ("max_luts", "max_gates", "max_ands", "min_accuracy")
# The type of each number, and the least and the most that it may be.
_RANGES: dict[str, tuple[type, float, float]] = {
    "max_act": (int, 1, 64),
    "max_sup": (int, 2, 6),
    "effort": (float, 0.1, 10),
    "time_limit": (float, 0, math.inf),
    "seed": (int, 0, math.inf),
    "jobs": (int, 1, math.inf),
    "max_luts": (int, 1, math.inf),
    "max_gates": (int, 1, math.inf),
    "max_ands": (int, 1, math.inf),
    "max_depth": (int, 1, math.inf),
    "min_accuracy": (float, 0, 1),
    "max_fpr": (float, 0, 1),
    "reject_rate": (float, 0, 1),
}


def flag_of(option: str) -> str:
    return f"--{option.replace('_', '-')}"


class FilterOptions:
    """The defaults of an image filter. The levels, the noise and the window are the paper's."""

    levels = 16
    noise = 0.05
    window = 5
    learner = "rank"


@dataclass(frozen=True)
class Options:
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    FOR_CLASSES: ClassVar = ("class_weight", "score", "max_fpr", "positive", "reject_rate")
    FOR_MARGINS: ClassVar = ("score", "max_fpr")

    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    label: str | None = None
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    weight: str | None = None
    class_weight: str | Mapping[str, float] | None = None
    augment: bool | None = None
    group: str | None = None
    split: str = "auto"
    learner: str = "auto"
    code: str = "hadamard"
    output_weights: str = "closed-form"
    max_act: int = 12
    max_sup: int = 3
    effort: float = 1.0
    time_limit: float | None = None
    seed: int = 0
    jobs: int = field(default_factory=available_cores)
    name: str = "circuit"
    ports: str | os.PathLike[str] | Mapping[str, Any] | None = None
    target: str | None = None
    board: str | None = None
    max_luts: int | None = None
    max_gates: int | None = None
    max_ands: int | None = None
    min_accuracy: float | None = None
    max_depth: int | None = None
    score: bool = False
    positive: str | None = None
    max_fpr: float | None = None
    reject_rate: float | None = None

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            if getattr(self, option) not in choices:
                raise InputError(f"{flag_of(option)} must be one of {', '.join(choices)}")
        # Plain values, as they go into model.json.
        for option in _RANGES:
            if getattr(self, option) is not None:
                object.__setattr__(self, option, _number(option, getattr(self, option)))
        object.__setattr__(self, "class_weight", _class_weight(self.class_weight))
        if self.positive is not None:
            object.__setattr__(self, "positive", str(self.positive))
        if isinstance(self.ports, str | os.PathLike):
            from learnsynth.data.ports import read_ports

            object.__setattr__(self, "ports", read_ports(self.ports))
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", (self.ignore,))
        self._check_goal()
        self._check_board()
        self._check_margins()

    @property
    def goal(self) -> Goal:
        if self.board is not None:
            board = find_board(self.board)
            limit = self.max_luts or (board.max_luts if self.min_accuracy is None else None)
            return Goal("luts", find_target(board.target), limit, self.max_depth)
        target = find_target(self.target or ("xilinx" if self.max_luts else "generic"))
        if self.max_ands:
            return Goal("ands", target, self.max_ands, self.max_depth)
        if self.max_gates or not target.lut_inputs:
            return Goal("gates", target, self.max_gates, self.max_depth)
        return Goal("luts", target, self.max_luts, self.max_depth)

    def first_given(self, *options: str) -> str | None:
        """The flag of the first of these options that is set, if any is."""
        values = ((option, getattr(self, option)) for option in options)
        given = (option for option, value in values if value is not None and value is not False)
        return next(map(flag_of, given), None)

    def _check_goal(self) -> None:
        goals = [flag_of(option) for option in _GOALS if getattr(self, option) is not None]
        if len(goals) > 1:
            raise InputError(f"{' and '.join(goals)} are different goals; give one of them")
        if self.goal.unit != "luts" and self.max_luts:
            parts = ", ".join(name for name, target in TARGETS.items() if target.lut_inputs)
            raise InputError(f"--max-luts needs a --target with LUTs: {parts}")

    def _check_board(self) -> None:
        if self.board is None:
            return
        board = find_board(self.board)
        if self.target not in (None, board.target):
            raise InputError(f"--board {board.name} has the target {board.target}; drop --target")
        if flag := self.first_given("max_gates", "max_ands"):
            raise InputError(f"--board counts LUTs, so it takes --max-luts and not {flag}")
        if (self.max_luts or 0) > board.cells:
            raise InputError(f"--max-luts: the part on {board.name} has only {board.cells:,} LUTs")

    def _check_margins(self) -> None:
        if self.learner not in ("auto", "vote") and (flag := self.first_given(*self.FOR_MARGINS)):
            raise InputError(
                f"{flag} needs the margin of a vote, and {self.learner} has none; "
                "use --learner vote or auto"
            )
        if self.max_fpr is not None and self.positive is None:
            raise InputError("--max-fpr needs --positive LABEL, the class that is to be found")
        if self.max_fpr is not None and self.min_accuracy is not None:
            raise InputError("--max-fpr and --min-accuracy are different goals; give one of them")
        if self.reject_rate is not None and self.min_accuracy == 1:
            raise InputError(
                "--reject-rate needs held-out rows, and --min-accuracy 1 fits them all"
            )


def _number(option: str, value: object) -> float:
    kind, least, most = _RANGES[option]
    if not isinstance(value, Integral if kind is int else Real):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{flag_of(option)} must be {wanted}, not {value!r}")
    number = kind(value)
    if not least <= number <= most:
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{flag_of(option)} must be {allowed}, not {value}")
    return number


def _class_weight(given: object) -> str | dict[str, float] | None:
    if given is None or (isinstance(given, str) and given == "balanced"):
        return given
    if not isinstance(given, Mapping):
        raise InputError(f"--class-weight is balanced, or a weight for each label, not {given!r}")
    for label, weight in given.items():
        if not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
            raise InputError(f"--class-weight: {label} needs a number above 0, not {weight!r}")
    return {str(label): float(weight) for label, weight in given.items()}
