"""Filling in the text files of `hdl_templates/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import jinja2

from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import Field
from learnsynth.hardware.design import Design, Port
from learnsynth.hardware.export_options import Wrapper
from learnsynth.hardware.hdl.interface import Interface, beats_of
from learnsynth.hardware.hdl.names import c_string, field_names, quoted, verilog_name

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


_INTEGER_BITS = 32


class Slice(NamedTuple):
    """The `width` bits of TDATA from `position`, in beat number `beat`, and what they carry."""

    beat: int
    position: int
    width: int
    content: str


@dataclass(frozen=True)
class Wire:
    """The input from which a field is made. `flag` is the input that says its value is missing."""

    field: Field
    port: Port
    flag: str | None

    @property
    def is_clamped(self) -> bool:
        return self.port.width > self.field.width


def instance_template(design: Design, wrapper: Wrapper, interface: Interface) -> str:
    encoding = design.schema.encoding
    takes_a_row = wrapper.kind not in ("axi", "pixels") and not is_uniform_array(encoding)
    data_inputs = set(interface.inputs)
    others = [(port, is_input) for port, is_input in interface.ports() if port not in data_inputs]
    taken = {"x", "learned__circuit", f"{interface.module}_clamped", *(p.name for p, _ in others)}
    wires = _wires(encoding, taken) if takes_a_row else []
    return render(
        "instance.v",
        design=design,
        wrapper=wrapper,
        interface=interface,
        wires=wires if any(each.is_clamped or each.flag for each in wires) else [],
        others=others,
        gaps=list(_gaps(encoding.layout, encoding.width)),
        tdata=_tdata(design, wrapper.axi_width) if wrapper.kind == "axi" else None,
    )


def _wires(encoding: Encoding, taken: set[str]) -> list[Wire]:
    named = list(zip(encoding.layout, field_names(encoding.layout, taken), strict=True))
    flags = {field.name: name for field, name in named if field.kind == "missing"}
    return [
        Wire(field, _input(field, name), None if field.kind == "missing" else flags.get(field.name))
        for field, name in named
    ]


def _input(field: Field, name: str) -> Port:
    """A number that saturates comes in as a signed integer that reaches beyond both of its ends."""
    is_bit = (field.width, field.lowest, field.fraction_bits, field.port) == (1, 0, 0, "")
    if field.kind != "number" or field.strict or field.unread or is_bit:
        return Port(name, field.width, field.signed)
    needed = 2 + max(field.highest, -field.lowest).bit_length()
    return Port(name, needed + -needed % _INTEGER_BITS, signed=True)


def _gaps(layout: Sequence[Field], width: int) -> Iterator[tuple[int, int]]:
    """The position and the width of each run of bits, below `width`, that is in no field."""
    ends = sorted((each.position, each.position + each.width) for each in layout)
    covered = 0
    for start, end in [*ends, (width, width)]:
        if start > covered:
            yield covered, start - covered
        covered = end


def _tdata(design: Design, width: int) -> dict[str, list[Slice]]:
    """Every bit of every beat of a row and of its answer, by port."""
    encoding, (row_beats, answer_beats) = design.schema.encoding, beats_of(design, width)
    row = []
    if not is_uniform_array(encoding):
        for field in encoding.layout:
            name = "the flag of " * (field.kind == "missing") + quoted(field.name)
            for part, low in _cut(field.position, field.width, width):
                bits = f"x[{field.position + low} +: {part.width}]"
                row.append(part._replace(content=f"{bits}, of {name}"))
        for gap in _gaps(encoding.layout, row_beats * width):
            row += [part._replace(content="ignored") for part, _ in _cut(*gap, width)]
    answer = [
        part._replace(content=f"{port.name}[{low} +: {part.width}]")
        for port in design.ports
        for part, low in _cut(design.port_bits(port.name).start, port.width, width)
    ]
    used, last = len(design.netlist.outputs), design.ports[-1]
    filling = f"copies of the sign of {last.name}" if last.signed else "0"
    answer += [
        part._replace(content=filling) for part, _ in _cut(used, answer_beats * width - used, width)
    ]
    return {"s_axis_tdata": sorted(row), "m_axis_tdata": answer}


def _cut(start: int, bits: int, width: int) -> Iterator[tuple[Slice, int]]:
    """A run of bits in beats of `width`: each part, and how many bits of the run lie below it."""
    low = 0
    while low < bits:
        beat, position = divmod(start + low, width)
        part = Slice(beat, position, min(width - position, bits - low), "")
        yield part, low
        low += part.width
