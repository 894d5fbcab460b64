"""What a user can ask of training. Light to import: the command line's help is made from it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from learnsynth.base.errors import InputError

LEARNER_NAMES = ("auto", "muesli", "fulfringe", "dcfringe", "fringe", "id3")
CODES = ("hadamard", "one-hot", "binary")
SPLITS = ("random", "time")


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    label: str | None = None
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    group: str | None = None
    split: str = "random"
    learner: str = "auto"
    code: str = "hadamard"
    max_act: int = 12
    max_sup: int = 3
    effort: float = 1.0
    time_limit: float | None = None
    seed: int = 0
    jobs: int = field(default_factory=available_cores)
    name: str = "circuit"

    def __post_init__(self) -> None:
        for option, choices in (("learner", LEARNER_NAMES), ("code", CODES), ("split", SPLITS)):
            if getattr(self, option) not in choices:
                raise InputError(f"--{option} must be one of {', '.join(choices)}")
        ranges = {
            "max_act": (1, 64),
            "max_sup": (2, 6),
            "effort": (0.1, 10),
            "time_limit": (0, math.inf),
            "seed": (0, math.inf),
            "jobs": (1, math.inf),
        }
        for option, (least, most) in ranges.items():
            value = getattr(self, option)
            if value is not None and not least <= value <= most:
                allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise InputError(f"--{option.replace('_', '-')} must be {allowed}, not {value}")
