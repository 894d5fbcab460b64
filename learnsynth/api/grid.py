"""The jobs of a sweep: every budget with every learner and every seed."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import is_dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from learnsynth.api.swept import GOAL_OPTIONS, SWEPT_OPTIONS
from learnsynth.api.workers import Job, versions
from learnsynth.base.errors import InputError
from learnsynth.design.design import check_name
from learnsynth.training.options import Options, checked, flag_of, plain

_MOST_RUNS = 10_000
_USUAL_BUDGETS = {"gates": (30, 100, 300, 1000, 3000), "luts": (10, 30, 100, 300, 1000)}


def grid(options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each run's name and options, all checked. With one point and no budget, the usual budgets."""
    lists = {
        key: _listed(key, options[key]) for key in SWEPT_OPTIONS if options.get(key) is not None
    }
    runs = math.prod(map(len, lists.values()))
    if runs > _MOST_RUNS:
        raise InputError(f"a sweep of {runs:,} runs is over the limit of {_MOST_RUNS:,}")
    # A worker cannot open the ports file, so it gets the content.
    shared = checked({key: value for key, value in options.items() if key not in lists})
    first = Options(**shared | {key: values[0] for key, values in lists.items()})
    check_name(first.name)
    if runs == 1 and not any(key in lists for key in GOAL_OPTIONS):
        lists = {f"max_{first.goal.unit}": _USUAL_BUDGETS[first.goal.unit], **lists}
    points = {}
    for values in product(*lists.values()):
        point = shared | dict(zip(lists, values, strict=True))
        settings = Options(**point)
        goal = [f"{key[4:]}{getattr(settings, key)}" for key in GOAL_OPTIONS if key in lists]
        points["-".join([*goal, settings.learner, f"seed{settings.seed}"])] = point
    return points


def _listed(option: str, given: Any) -> tuple[Any, ...]:
    is_list = isinstance(plain(given), Iterable) and not isinstance(plain(given), str)
    values: tuple[Any, ...] = tuple(
        checked({option: each}).get(option) for each in (given if is_list else [given])
    )
    if None in values:
        raise InputError(f"{flag_of(option)}: the list holds None")
    if isinstance(given, set | frozenset):
        values = tuple(sorted(values))
    if not values:
        raise InputError(f"{flag_of(option)}: the list is empty")
    return values


def jobs_of(points: dict[str, dict[str, Any]], inputs: dict[str, Any]) -> list[Job]:
    """A job's key stands for all that decides its circuit: rows, options and tool versions."""
    shared, tools = hashlib.sha256(), versions()
    _feed(shared, inputs)
    jobs = []
    for name, options in points.items():
        digest = shared.copy()
        _feed(digest, [tools, vars(Options(**options)) | {"jobs": None}])
        jobs.append(Job(name, digest.hexdigest(), options, tools))
    return jobs


def _feed(digest: Any, value: Any) -> None:
    """By content: neither a file's name nor how its columns lie in memory counts."""
    if is_dataclass(value):
        parts = vars(value).items()
        value = {key: part for key, part in parts if key != "source" and not callable(part)}
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, pa.ChunkedArray):
        texts = value.cast(pa.large_string()).fill_null("\0").combine_chunks()
        _, ends, content = texts.buffers()
        ends = np.frombuffer(ends, np.int64)[texts.offset :][: len(texts) + 1]
        content = np.frombuffer(content, np.uint8)[ends[0] : ends[-1]]
        value = [str(value.type), np.diff(ends), content]
    if isinstance(value, np.ndarray):
        digest.update(f"{value.dtype}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value))
    elif isinstance(value, list | tuple):
        digest.update(b"[%d" % len(value))
        for each in value:
            _feed(digest, each)
    else:
        digest.update(json.dumps(value, default=str).encode() + b",")
