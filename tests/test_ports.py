import itertools
import json
import math
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hardware_support import classifier_of
from support import evaluate

import learnsynth
from learnsynth import InputError
from learnsynth.data.fields import Field
from learnsynth.data.inference import fit_schema
from learnsynth.data.ports import Ports
from learnsynth.data.readers import read
from learnsynth.data.sources import open_source
from learnsynth.hardware.design import Port
from learnsynth.hardware.output_ports import fit_outputs, port_scores
from learnsynth.logic.builder import Builder
from learnsynth.options import Options

PORTS = """
[x]
width = 56

[fields.mode]
width = 32
position = 20
codes = { idle = 0, run = 0xDEAD0000, stop = 7 }

[fields.temp]
column = "Temp (C)"
width = 8
signed = true
fraction_bits = 2
position = 0

[fields.no_temp]
column = "Temp (C)"
type = "missing"

[fields.status]
type = "bits"
width = 4
position = 12

[y]
width = 5
codes = { ok = 16, cold = 1, fault = 6, unused = 9 }
"""
MODES = {"idle": 0, "run": 0xDEAD0000, "stop": 7}
CODES = {"ok": 16, "cold": 1, "fault": 6}


def plant():
    """The text of a table, and each row's label and value of x, as the design would pack it."""
    lines, labels, words = ["Temp (C),note,mode,status,state"], [], []
    for temp, mode, status in itertools.product([-32, -9.3, -0.1, 0, 31.9, ""], MODES, (0, 4, 11)):
        fault = temp == "" or (mode == "run" and status & 4)
        labels.append("fault" if fault else "cold" if temp < 0 else "ok")
        lines.append(f"{temp},x,{mode},{status:04b},{labels[-1]}")
        reading = 1 << 8 if temp == "" else math.floor(temp * 4) & 0xFF
        words.append(MODES[mode] << 20 | status << 12 | reading)
    return "\n".join(lines) + "\n", labels, words


def schema_with(ports, **columns):
    return fit_schema(open_source({**columns, "label": ["p", "q"]}), ports=Ports.of(ports))[0]


def words_of(schema, **columns):
    return schema.encoding.port_values(schema.encode(open_source(columns)))


def test_a_circuit_fits_the_design_that_the_ports_describe(cli, write):
    text, labels, words = plant()
    rows, ports = write("plant.csv", text), write("ports.toml", PORTS)
    arguments = ["--ports", ports, "--learner", "id3", "--min-accuracy", 1, "-o", "run"]
    messages = cli("train", rows, *arguments).err
    assert "'unused', so y never gives its code" in messages
    assert "not among the ports (1): 'note'" in messages
    assert cli("encode", "run", rows).out.split() == [f"{word:014x}" for word in words]
    assert cli("predict", "run", rows).out.split() == labels

    model = learnsynth.load("run")
    bits = np.array([[word >> bit & 1 for bit in range(56)] for word in words])
    y = evaluate(model.design.netlist, bits) @ (np.uint64(1) << np.arange(5, dtype=np.uint64))
    assert y.tolist() == [CODES[label] for label in labels]
    assert model.verify(rows)["cocotb"]["passed"]
    assert json.loads((rows.parent / "run/model.json").read_text())["format"] == 2


def test_a_signed_number_is_in_order_for_learners_and_twos_complement_in_x():
    ports = {"fields": {"a": {"width": 64, "signed": True}, "b": {"width": 1, "position": 70}}}
    a = [-(2**63), -1, 0, 2**63 - 1]
    schema = schema_with(ports, a=[0, 1], b=[0, 1])
    values = schema.encode(open_source({"a": a, "b": [1] * 4}))
    assert values[:, 0].tolist() == [0, 2**63 - 1, 2**63, 2**64 - 1]
    assert schema.encoding.port_values(values) == [1 << 70 | each % 2**64 for each in a]


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ({}, "16", "'16' in column 'a' does not fit .* whole numbers from 0 to 15"),
        ({}, "-1", "does not fit"),
        ({}, "1.5", "does not fit"),
        ({}, "inf", "does not fit"),
        ({"signed": True}, "8", "from -8 to 7"),
        ({"signed": True, "fraction_bits": 2}, "-2.01", "from -2 to below 2"),
        ({"type": "bits"}, "0x10", "does not fit its field of 4 bits"),
        ({"codes": {"0": 3, "1": 5}}, "2", "has no code in the field a"),
        ({}, "", "'a' is missing, and the ports have no fallback"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(keys, value, message):
    schema = schema_with({"fields": {"a": {"width": 4, **keys}}}, a=["0", "1"])
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
        words_of(schema, a=["1", value])


def test_a_field_may_saturate():
    fields = {
        "a": {"width": 4, "signed": True, "fraction_bits": 1, "saturate": True},
        "b": {"width": 4, "saturate": True},
    }
    schema = schema_with({"fields": fields}, a=[0, 99], b=[0, 99])
    a, b = [-math.inf, -4.5, -0.5, 3.5, 4], [-1, 0, 7.9, 16, 1e30]
    assert words_of(schema, a=a, b=b) == [0x08, 0x08, 0x7F, 0xF7, 0xF7]
    with pytest.raises(InputError, match="no fallback"):
        words_of(schema, a=[None, 1], b=[0, 0])


@pytest.mark.parametrize("width", [2, 4, 5, 6, 63])
@pytest.mark.parametrize(
    ("classes", "codes", "positive", "margin_signed", "signed"),
    [
        ("pq", "pq", None, True, True),
        ("pq", "pqr", 0, True, True),
        ("pq", "pqr", None, True, False),
        ("pqr", "pqr", None, False, False),
        ("pqr", "", None, False, True),
    ],
)
def test_a_score_is_extended_or_saturated(width, classes, codes, positive, margin_signed, signed):
    """The margin is `x` itself, so that every value of it occurs."""
    builder, y = Builder(5), Port("y", len(classes) - 1)
    design = replace(
        classifier_of([Field("a", "number", 5)], tuple(classes), nodes=0),
        ports=(y, Port("score", 5, margin_signed)),
        netlist=builder.finish([0] * y.width + [builder.input(bit) for bit in range(5)]),
    )
    given = {"width": 7, "codes": {name: ord(name) for name in codes}}
    fitted = fit_outputs(design, Ports.of({"y": given, "score": {"width": width}}), positive)
    assert fitted.ports == (Port("y", 7), Port("score", width, signed))

    margins = [x - 32 * (margin_signed and x >= 16) for x in range(32)]
    high = 2 ** (width - signed) - 1
    expected = [max(-high - 1, min(high, each if signed else abs(each))) for each in margins]
    assert fitted.scores(np.arange(32, dtype=np.uint8)[:, None]).tolist() == expected
    assert port_scores(fitted, np.array(margins)).tolist() == expected


@pytest.mark.parametrize(
    ("classes", "score", "width"), [(2, {"score": {"width": 2}}, 2), (3, {}, 16)]
)
def test_the_ports_do_not_depend_on_the_data(classes, score, width):
    fields = {name: {"width": 6} for name in "abc"}
    ports = {"fields": fields, "y": {"codes": {"0": 0, "1": 1, "2": 2}}, **score}
    rows = np.random.default_rng(classes).integers(0, 10 * classes, (200, 3))
    options = {"score": True, "reject_rate": 0.1, "effort": 0.1, "jobs": 1}
    model = learnsynth.train(rows, rows[:, 0] // 10, ports=ports, **options)
    assert model.design.netlist.inputs == 18
    assert model.design.ports == (Port("y", 2), Port("reject", 1), Port("score", width))
    assert model.scores(rows).max() > 0


def test_a_fallback_stands_for_what_is_missing_or_unseen():
    fields = {
        "a": {"width": 4, "signed": True, "fallback": -8},
        "b": {"width": 4, "codes": {"u": 1}, "fallback": 15},
    }
    schema = schema_with({"fields": fields}, a=[0, 1], b=["u", "u"])
    assert words_of(schema, a=[None, 2], b=["u", "new"]) == [0x18, 0xF2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("width: 4", "this is not TOML"),
        ("", r"no table \[fields.NAME\], nor \[y\]"),
        ("fields.a = {width = 4, sign = true}", "field 'a' has no key 'sign'"),
        ("fields.a = {width = '4'}", "'width' of field 'a' must be a whole number"),
        ("fields.a = {signed = true}", "needs a width"),
        ("fields.a = {width = 65}", "a width from 1 to 64"),
        ("fields.'a; b' = {width = 1}", "a name of letters"),
        ("fields = {a = {width = 4}, b = {width = 2, position = 3}}", "both have bit 3 of x"),
        ("fields.a = {width = 2, codes = {u = 4}}", "a code that does not fit its 2 bits"),
        ("fields.a = {type = 'missing'}", "flags a column that has no field"),
        ("fields.a = {width = 2, type = 'bits', signed = true}", "no sign"),
        ("x.width = 3\nfields.a.width = 4", "the width of x must be from 4"),
        ("y = {width = 2, codes = {p = 4}}", "fit 2 bits"),
        ("y.codes = {p = 1, q = 1}", "the same code"),
        ("score.width = 1", "the width of score must be from 2 to 63"),
        ("fields.a = {width = 2, type = 'bits', saturate = true}", "cannot saturate"),
    ],
)
def test_a_fault_in_the_ports_is_named_with_their_file(text, message, write):
    with pytest.raises(InputError, match=rf"ports\.toml: .*{message}"):
        Options(ports=write("ports.toml", text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fields.c.width = 1", "no column 'c' for the field c"),
        ("y.codes = {p = 0, r = 1}", "row 2: the label 'q' has no code"),
    ],
)
def test_ports_that_do_not_suit_the_rows(text, message):
    with pytest.raises(InputError, match=message):
        schema_with(tomllib.loads(text), a=[0, 1])


def test_an_array_goes_to_the_fields_in_order_and_codes_from_zero_cost_nothing():
    rows = np.array(list(itertools.product(range(-2, 2), range(2))))
    labels = np.where(rows[:, 0] < 0, "below", "zero or more")
    fields = {"a": {"width": 3, "signed": True, "position": 1}, "b": {"width": 1, "position": 0}}
    ports = {"fields": fields, "y": {"codes": {"zero or more": 0, "below": 1}}}
    model = learnsynth.train(rows, labels, ports=ports, learner="id3", min_accuracy=1)
    assert model.encode(rows) == [(a & 7) << 1 | b for a, b in rows.tolist()]
    assert model.predict(rows).tolist() == labels.tolist()
    assert (model.classes, model.report["gates"]) == (["zero or more", "below"], 0)


def test_the_named_inputs_of_a_pla_sample_go_to_their_fields(write):
    data = read(write("a.pla", ".i 2\n.o 1\n.ilb a b\n.type fr\n10 1\n01 0\n")).examples()
    ports = Ports.of({"fields": {"b": {"width": 1}, "a": {"width": 1}}})
    schema, _ = fit_schema(data, ports=ports)
    assert schema.encoding.port_values(schema.encode(data)) == [0b10, 0b01]


def test_the_example_in_the_manual():
    text = (Path(__file__).parents[1] / "docs/ports.md").read_text()
    ports = Ports.of(tomllib.loads(text.split("```toml")[1].split("```")[0]))
    for each in ports.fields:
        top = each.position + each.width - 1
        assert f"`{each.port}` is `x[{top}{f':{each.position}' * (each.width > 1)}]`" in text


def test_a_board_gives_the_target_and_the_budget():
    goal = Options(board="icebreaker").goal
    assert (goal.unit, goal.target.name) == ("luts", "ice40") and 0 < goal.limit < 5280
    assert Options(board="ulx3s", max_luts=99).goal.limit == 99
    for clash in ({"target": "ecp5"}, {"max_gates": 9}, {"max_luts": 5281}):
        with pytest.raises(InputError, match=r"--board|icebreaker"):
            Options(board="icebreaker", **clash)
