"""Filling in the text files of `hdl_templates/`."""

from dataclasses import replace
from functools import cache
from typing import Any

import jinja2

from learnsynth.data.encoding import Encoding
from learnsynth.design.design import Port
from learnsynth.hdl.names import c_string, quoted, verilog_name

# Simulators limit the length of one number.
_LITERAL_BITS = 1024
_MAX_FIELDS_LISTED = 64


def render(name: str, **values: Any) -> str:
    return _environment().get_template(f"{name}.j2").render(values)


def is_uniform_array(encoding: Encoding) -> bool:
    """Whether a row is an array of many like numbers, side by side, that one line can describe."""
    layout, first = encoding.layout, min(encoding.layout, key=lambda each: each.unread)
    if not encoding.shape or len(layout) <= _MAX_FIELDS_LISTED or first.kind != "number":
        return False
    return all(
        (each.position, each.width) == (index * first.width, first.width)
        and (each.unread or first == replace(each, name=first.name, position=first.position))
        for index, each in enumerate(layout)
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("learnsynth.hdl_templates", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        c_string=c_string, quoted=quoted, escaped=verilog_name, declared=_declared, sized=_sized
    )
    environment.tests["uniform_array"] = is_uniform_array
    return environment


def _declared(port: Port) -> str:
    return "signed " * port.signed + f"[{port.width - 1}:0] " * (port.width > 1) + port.name


def _sized(value: int, width: int) -> str:
    parts = [
        f"{min(_LITERAL_BITS, width - start)}'h{(value >> start) % (1 << _LITERAL_BITS):x}"
        for start in reversed(range(0, width, _LITERAL_BITS))
    ]
    return parts[0] if len(parts) == 1 else "{" + ",\n      ".join(parts) + "}"
