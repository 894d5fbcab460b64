"""`model.json`. Every released format must go on loading: docs/formats.md defines them."""

import json
import re
from dataclasses import MISSING, asdict, fields
from typing import Any

from learnsynth.base.errors import InputError
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.schema import Schema
from learnsynth.design.design import Design, Port, check_name
from learnsynth.logic.netlist import Netlist, Node, Stage

FORMAT = 1


def describe_field(each: Field) -> dict[str, Any]:
    """A field as JSON, without the keys that are at their default."""
    always = {key.name for key in fields(Field) if key.default is MISSING} - {"categories"}
    return {
        key: value for key, value in vars(each).items() if value or key in {*always, "position"}
    }


def to_json(design: Design) -> str:
    schema, netlist = design.schema, design.netlist
    document = {
        "format": FORMAT,
        "name": design.name,
        "made_by": design.made_by,
        "classes": schema.classes,
        "class_codes": design.class_codes,
        **({} if design.positive is None else {"positive": design.positive}),
        "output_names": schema.output_names,
        "label": schema.encoding.label,
        "columns": schema.encoding.columns,
        "shape": schema.encoding.shape,
        "fields": [describe_field(each) for each in schema.encoding.fields],
        "ports": [asdict(port) for port in design.ports],
        "inputs": netlist.inputs,
        "nodes": [
            [node.stage.name.lower(), f"{node.table:x}", *node.fanins]
            for _, node in netlist.nodes()
        ],
        "outputs": netlist.outputs,
    }

    def render(value: object) -> str:
        # One field or node a line, so that models compare well as text.
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    return (
        "{\n"
        + ",\n".join(f' "{key}": {render(value)}' for key, value in document.items())
        + "\n}\n"
    )


def from_json(content: bytes, source: str) -> Design:
    try:
        document = json.loads(content)
        if document["format"] <= FORMAT:
            return _checked(_design(document))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{source}: the model is damaged ({cause}); train it again") from None
    raise InputError(
        f"{source}: format {document['format']} is from a later learnsynth; upgrade to open it"
    )


def _design(document: dict[str, Any]) -> Design:
    shape = document["shape"]
    encoding = Encoding(
        tuple(Field(**each) for each in document["fields"]),
        None if shape is None else tuple(shape),
        document["label"],
        tuple(document["columns"]),
    )
    nodes = [
        Node(int(table, 16), tuple(fanins), Stage[stage.upper()])
        for stage, table, *fanins in document["nodes"]
    ]
    return Design(
        check_name(document["name"]),
        Schema(encoding, tuple(document["classes"]), tuple(document["output_names"])),
        tuple(Port(**port) for port in document["ports"]),
        tuple(document["class_codes"]),
        Netlist.from_nodes(document["inputs"], nodes, document["outputs"]),
        document["made_by"],
        document.get("positive"),
    )


def _checked(design: Design) -> Design:
    schema, netlist = design.schema, design.netlist
    for each in schema.encoding.fields:
        known_kind = each.kind in ("number", "category", "missing")
        fits = 1 <= each.width <= 64 and max(each.largest, each.fallback) >> each.width == 0
        if not (known_kind and fits and each.position >= 0):
            raise ValueError(f"field {each.name!r} is not valid")
    if schema.encoding.width != netlist.inputs:
        raise ValueError("the fields do not fill the inputs")
    if sum(port.width for port in design.ports) != len(netlist.outputs) or not design.ports:
        raise ValueError("the ports do not fill the outputs")
    if design.ports[0].name != "y" or not all(
        re.fullmatch("[a-z_]+", p.name) for p in design.ports
    ):
        raise ValueError("a port has a wrong name")
    if len(design.class_codes) != len(schema.classes):
        raise ValueError("the classes and their codes differ in number")
    if design.positive is not None and design.positive not in range(len(schema.classes)):
        raise ValueError("the positive class is not among the classes")
    if design.ports[0].width < max(1, schema.answer_width):
        raise ValueError("port y is too narrow")
    return design
