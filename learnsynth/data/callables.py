"""A Python function as a table, with a row for every input that the ports' fields can hold."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from learnsynth._utils.errors import InputError, check_limit
from learnsynth._utils.seeds import stream
from learnsynth.data.dataset import Dataset
from learnsynth.data.fields import Field
from learnsynth.data.ports import Ports

_INPUTS_COMPARED = 64
_REMEDY = "correct it there, or narrow the field's range with its keys min and max"


def table_of(function: Callable[..., Any], ports: Ports) -> Dataset:
    """The function takes a number for each field, and gives a number, a tuple or a dict of them."""
    source = f"the function {getattr(function, '__name__', '')}".replace(" <lambda>", "").strip()
    if not ports.fields or any(each.kind != "number" for each in ports.fields):
        raise InputError(
            f"{source}: ports must give a number's field for each argument, such as "
            "ports={'fields': {'x': {'width': 12, 'fraction_bits': 12}}}"
        )
    check_limit(source, "function bits", sum(each.width for each in ports.fields))
    levels = [_levels(each, ports.ranges[each.port], source) for each in ports.fields]
    arguments = [each.ravel() for each in np.meshgrid(*levels, indexing="ij")]

    def locate(row: int) -> str:
        pairs = zip(ports.fields, arguments, strict=True)
        return f"{source} at " + ", ".join(f"{each.port} = {at[row]}" for each, at in pairs)

    with np.errstate(all="ignore"):
        keys, values = _on_arrays(function, arguments) or _one_by_one(function, levels, locate)
    if not (is_finite := np.isfinite(values)).all():
        row = int(is_finite.all(axis=0).argmin())
        raise InputError(f"{locate(row)} gives {values[~is_finite[:, row], row][0]}; {_REMEDY}")
    inputs = [each.name for each in ports.fields]
    names = keys or [keys.get("column", port) for port, keys in ports.outputs.items()]
    if len(names) != len(values):
        stem = "f" if any(name.rstrip("0123456789") == "y" for name in inputs) else "y"
        names = [f"{stem}{at}" for at in range(len(values))] if len(values) > 1 else [stem]
    if len({*inputs, *names}) < len(inputs) + len(names):
        raise InputError(f"{source}: its fields and its outputs all need names of their own")
    pairs = zip([*inputs, *names], [*arguments, *values], strict=True)
    columns = {name: pa.chunked_array([column]) for name, column in pairs}
    several = tuple(names) if len(names) > 1 else ()
    return Dataset(source, locate, columns, has_header=True, output_names=several, is_computed=True)


def _levels(each: Field, ends: tuple[float, float], source: str) -> np.ndarray:
    """The values that a field holds: int64 if they are whole, and else float64."""
    levels = np.ldexp(np.arange(each.lowest, each.highest + 1), -each.fraction_bits)
    levels = levels[(ends[0] <= levels) & (levels <= ends[1])]
    if len(levels) < 2:
        raise InputError(f"{source}: the field {each.port} holds under two values from min to max")
    return levels.astype(np.int64) if -32 <= each.fraction_bits <= 0 else levels


def _parts(result: Any) -> tuple[list[str], list[Any]]:
    """The names, if there are any, and the values of a function's outputs."""
    if isinstance(result, Mapping):
        return list(map(str, result)), list(result.values())
    return [], list(result) if isinstance(result, tuple | list) else [result]


def _real(values: Any) -> np.ndarray:
    """Raises unless these are real numbers. NumPy alone would take text, None and complex ones."""
    array = np.asarray(values)
    if array.dtype.kind == "O":
        return np.array([math.ldexp(each, 0) for each in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "biuf" or not array.size:
        raise TypeError("the result is not a real number")
    return array.astype(np.float64)


def _on_arrays(
    function: Callable[..., Any], arguments: list[np.ndarray]
) -> tuple[list[str], np.ndarray] | None:
    """(outputs, rows) from one call. None if that fails, or differs from calls on single inputs."""
    rows = len(arguments[0])
    try:
        keys, parts = _parts(function(*(each.copy() for each in arguments)))
        values = _real(parts).reshape(-1, *np.shape(parts[0])[-1:])
    except Exception:
        return None
    if values.shape[1:] != (rows,):
        return None
    for row in (0, rows - 1, *stream(0, "inputs").integers(0, rows, _INPUTS_COMPARED)):
        with suppress(Exception):
            single = _real(_parts(function(*(each[row].item() for each in arguments)))[1]).ravel()
            if not np.allclose(single, values[:, row], rtol=1e-9, atol=0, equal_nan=True):
                return None
    return keys, values


def _one_by_one(
    function: Callable[..., Any], levels: list[np.ndarray], locate: Callable[[int], str]
) -> tuple[list[str], np.ndarray]:
    values: list[np.ndarray] = []
    for row, point in enumerate(product(*(each.tolist() for each in levels))):
        try:
            keys, parts = _parts(function(*point))
            values.append(_real(parts).ravel())
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise InputError(f"{locate(row)} fails with {cause}; {_REMEDY}") from error
        if not row:
            outputs = keys, len(values[0])
        elif (keys, len(values[-1])) != outputs:
            raise InputError(f"{locate(row)} gives other outputs than at the first input")
    return keys, np.stack(values, axis=1)
