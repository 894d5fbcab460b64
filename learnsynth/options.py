"""What a user can ask of training. Light to import: the command line's help is made from it."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

from learnsynth._utils.errors import InputError
from learnsynth._utils.threads import available_cores
from learnsynth.hardware.targets import TARGETS, Goal, find_board, find_target
from learnsynth.learners.registry import LEARNERS

FILTER_LEARNER_NAMES = ("auto", *LEARNERS)
LEARNER_NAMES = ("auto", *(name for name, spec in LEARNERS.items() if not spec.filters_only))
CODES = ("hadamard", "one-hot", "binary")
OUTPUT_WEIGHTS = ("closed-form", "perceptron")
SPLITS = ("auto", "random", "blocks", "time")

_GOALS = ("max_luts", "max_gates", "max_ands", "min_accuracy")


def flag_of(option: str) -> str:
    return "--type" if option == "types" else f"--{option.replace('_', '-')}"


class FilterOptions:
    """The defaults of an image filter. The levels, the noise and the window are the paper's."""

    levels = 16
    noise = 0.05
    window = 5
    learner = "rank"


@dataclass(frozen=True)
class Options:
    """Each is the command-line option of the same name; docs/commands.md describes them.

    Values are made plain, as they go into model.json, and None stands for the default. If `label`
    is given as several columns, they are kept in `outputs` and `label` is None.
    """

    FOR_CLASSES: ClassVar = ("class_weight", "score", "max_fpr", "positive", "reject_rate")
    FOR_MARGINS: ClassVar = ("score", "max_fpr")

    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    specification: bool | None = None
    shape: tuple[int, ...] | None = None
    label: str | None = None
    outputs: tuple[str, ...] = ()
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
        assign = partial(object.__setattr__, self)
        for each in fields(self):
            value = getattr(self, each.name)
            if value is None:
                value = each.default_factory() if callable(each.default_factory) else each.default
            if value is not None:
                assign(each.name, _CONVERTERS[each.name](flag_of(each.name), plain(value)))
        assign("jobs", min(self.jobs, available_cores()))
        if isinstance(self.label, tuple):
            assign("outputs", self.label)
            assign("label", None)
        if self.shape and self.types.keys() - {self.label}:
            raise InputError("--shape makes every input a pixel, so --type is for the label alone")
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
        has_margin = self.learner == "auto" or LEARNERS[self.learner].has_margin
        if not has_margin and (flag := self.first_given(*self.FOR_MARGINS)):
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


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """A user's keyword arguments as plain values, which unlike a generator can be used again."""
    known = [option for option in _CONVERTERS if option != "outputs"]
    for option in given:
        if option not in known:
            hint = "".join(
                f"; did you mean {name!r}?" for name in get_close_matches(option, known, 1)
            )
            raise InputError(f"there is no option {option!r}{hint}")
    return {
        option: _CONVERTERS[option](flag_of(option), plain(value))
        for option, value in given.items()
        if value is not None
    }


def plain(value: Any) -> Any:
    """Python's own value for a NumPy scalar, without loading NumPy."""
    return value.item() if getattr(value, "shape", None) == () else value


def as_number(kind: type, least: float, most: float, flag: str, value: Any) -> Any:
    """`value` as an int or a float from `least` to `most`. True is no number."""
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{flag} must be {wanted}, not {value!r}")
    number = kind(value)
    if not least <= number <= most:
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{flag} must be {allowed}, not {value}")
    return number


def _switch(flag: str, value: object) -> bool:
    if not (isinstance(value, int) and value in (0, 1)):
        raise InputError(f"{flag} must be True or False, not {value!r}")
    return bool(value)


def _text(flag: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{flag} must be text, not {value!r}")
    return value


def _choice(choices: Sequence[str], flag: str, value: object) -> str:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{flag} must be one of {', '.join(choices)}")
    return value


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _column(flag: str, value: object) -> str:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{flag} takes a column's name, or its number from 1, not {value!r}")
    return str(value)


def _columns(flag: str, value: Any) -> tuple[str, ...]:
    names = [_column(flag, each) for each in (value if _is_collection(value) else [value])]
    # A set's order differs from run to run, and model.json must not.
    return tuple(sorted(names) if isinstance(value, set | frozenset) else names)


def _label(flag: str, value: object) -> str | tuple[str, ...] | None:
    names = _columns(flag, value)
    if len(names) > 1 and isinstance(value, set | frozenset):
        raise InputError(f"{flag}: a set does not tell the order of the outputs; give a list")
    return names if len(names) > 1 else next(iter(names), None)


def _types(flag: str, value: Any) -> dict[str, str]:
    if not hasattr(value, "items"):
        raise InputError(f"{flag} takes a dict from columns to their types, not {value!r}")
    return {_column(flag, name): _text(flag, plain(kind)) for name, kind in value.items()}


def _shape(flag: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str) and re.fullmatch(r"\d{1,9}([xX]\d{1,9})*", value):
        value = map(int, value.lower().split("x"))
    sides = tuple(value) if _is_collection(value) else ()
    if len(sides) not in (2, 3):
        raise InputError(f"{flag} is HxW or HxWxC, such as 28x28; in Python also (28, 28)")
    return tuple(_COUNT(f"a side of {flag}", side) for side in sides)


def _class(flag: str, value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        raise InputError(f"{flag} takes one label, not {value!r}")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _class_weight(flag: str, given: Any) -> str | dict[str, float]:
    if isinstance(given, str) and given == "balanced":
        return given
    if not hasattr(given, "items"):
        raise InputError(f"{flag} is balanced, or a weight for each label, not {given!r}")
    for label, weight in given.items():
        if isinstance(weight, bool) or not (
            isinstance(weight, Real) and 0 < float(weight) < math.inf
        ):
            raise InputError(f"{flag}: {label} needs a number above 0, not {weight!r}")
    return {_class(flag, label): float(weight) for label, weight in given.items()}


def _ports(flag: str, value: object) -> Any:
    if isinstance(value, str | os.PathLike):
        from learnsynth.data.ports import read_ports

        return read_ports(value)
    if not isinstance(value, Mapping):
        raise InputError(f"{flag} takes a TOML file's path, or its content as a dict: {value!r}")
    return _plain_throughout(flag, value)


def _plain_throughout(flag: str, value: Any) -> Any:
    value = plain(value)
    if isinstance(value, Mapping):
        return {plain(key): _plain_throughout(flag, each) for key, each in value.items()}
    if _is_collection(value) and not isinstance(value, set | frozenset):
        return [_plain_throughout(flag, each) for each in value]
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{flag} holds text, numbers, lists and dicts, not {value!r}")
    return value


_COUNT = partial(as_number, int, 1, math.inf)
_SHARE = partial(as_number, float, 0, 1)
# Each takes the flag and the value, and gives the plain value or refuses it.
_CONVERTERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("header", "specification", "augment", "score"), _switch),
    **dict.fromkeys(("delimiter", "encoding", "name", "target", "board"), _text),
    **dict.fromkeys(("weight", "group"), _column),
    **dict.fromkeys(("ignore", "outputs"), _columns),
    **dict.fromkeys(("jobs", "max_luts", "max_gates", "max_ands", "max_depth"), _COUNT),
    **dict.fromkeys(("min_accuracy", "max_fpr", "reject_rate"), _SHARE),
    "shape": _shape,
    "label": _label,
    "types": _types,
    "class_weight": _class_weight,
    "positive": _class,
    "ports": _ports,
    "learner": partial(_choice, FILTER_LEARNER_NAMES),
    "code": partial(_choice, CODES),
    "output_weights": partial(_choice, OUTPUT_WEIGHTS),
    "split": partial(_choice, SPLITS),
    "max_act": partial(as_number, int, 1, 64),
    "max_sup": partial(as_number, int, 2, 6),
    "effort": partial(as_number, float, 0.1, 10),
    "time_limit": partial(as_number, float, 0, math.inf),
    "seed": partial(as_number, int, 0, math.inf),
}
