import math
import subprocess
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hardware_support import STRICT_C, classifier_of, icarus, model_of, tool
from test_wrappers import CONSTANT, HOSTILE

import learnsynth
from learnsynth.data.fields import Field
from learnsynth.data.tasks import Classification
from learnsynth.hardware.design import Port
from learnsynth.hardware.hdl.c_source import c_files
from learnsynth.hardware.tools.abc import run_abc
from learnsynth.hardware.tools.runner import workspace
from learnsynth.hardware.tools.yosys import run_yosys

CHECKED_C = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
SHOW = """
    #include <math.h>
    #include <stdio.h>
    #include "circuit.h"
    static const circuit_row rows[] = { ROWS };
    int main(void) {
      for (size_t each = 0; each < sizeof rows / sizeof *rows; each++) {
        uint8_t x[circuit_X_BYTES];
        circuit_answer answer;
        if (circuit_encode(rows + each, x)) { puts("refused"); continue; }
        circuit_predict(rows + each, &answer);
        for (int byte = circuit_X_BYTES; byte--;) printf("%02x", x[byte]);
        printf(" ");
        for (const char *letter = answer.label; *letter; letter++) printf("%02x", *letter & 255);
        printf(MORE);
      }
      return 0;
    }"""


def literal(value):
    if isinstance(value, str):
        return '"' + "".join(f"\\x{octet:02x}" for octet in value.encode()) + '"'
    if isinstance(value, list):
        return "{" + ", ".join(map(literal, value)) + "}"
    if isinstance(value, float):
        return (
            value.hex() if math.isfinite(value) else str(value).upper().replace("INF", "INFINITY")
        )
    return "NULL" if value is None else f"{value:d}u" if value >= 0 else f"({value + 1} - 1)"


def c_says(folder, design, rows, more='"\\n"'):
    """For each row of the struct's members: x and the label, in hex."""
    for name, text in c_files(design).items():
        (folder / name).write_text(text)
    (folder / "main.c").write_text(SHOW.replace("MORE", more).replace("ROWS", literal(rows)[1:-1]))
    tool("cc", *STRICT_C, *CHECKED_C, "main.c", "circuit.c", "-lm", folder=folder)
    return subprocess.check_output(folder / "a.out", text=True).splitlines()


def python_says(model, row):
    try:
        (x,), (label,) = model.encode(row), model.predict(row)
    except learnsynth.InputError:
        return "refused"
    return f"{x:0{-(-model.design.netlist.inputs // 8) * 2}x} {label.encode().hex()}"


def reals_near(field, random):
    """On and beside the ends and the steps of a field."""
    inside = field.lowest + int(random.integers(2**62)) % (field.largest + 1)
    steps = [field.lowest, field.highest, field.highest + 1, inside, 0]
    points = [math.ldexp(step, -field.fraction_bits) for step in steps]
    beside = [math.nextafter(point, side) for point in points for side in (-math.inf, math.inf)]
    return [*points, *beside, math.nan, math.inf, -math.inf, 1e308, -0.0, -0.5]


def random_number(random, index):
    width = int(random.choice([1, 3, 8, 17, 40, 52, 53, 54, 64]))
    strict = bool(random.random() < 0.3)
    point = int(random.choice([-30, -3, 1, 7, 40] + [0] * 4 * (width < 53)))
    offset = (
        0 if strict else int(random.choice([0, -5, 1000, -(2**40)] + [2**70 + 1] * (point > 0)))
    )
    fallback = None if strict and random.random() < 0.5 else int(random.integers(2))
    return Field(
        f"n{index}",
        "number",
        width,
        0,
        bool(random.random() < 0.4),
        point,
        offset,
        fallback,
        strict=strict,
    )


def cases():
    """Each field, with values as Python takes them and as C does."""
    random = np.random.default_rng(0)
    for index in range(30):
        field = random_number(random, index)
        yield field, [(value, value) for value in reals_near(field, random)]
    for name, width, signed, offset, strict in [
        ("u", 64, False, 0, False),
        ("s", 64, True, 0, True),
        ("high", 8, False, 2**63 + 1, False),
        ("low", 60, False, -(2**62) - 1, False),
        ("tight", 60, True, 0, True),
    ]:
        field = Field(name, "number", width, 0, signed, 0, offset, 1, strict=strict)
        reach = np.iinfo(np.int64 if field.lowest < 0 else np.uint64)
        ends = (field.lowest, field.highest, reach.min, reach.max)
        whole = {min(max(end + step, reach.min), reach.max) for end in ends for step in (-1, 0, 1)}
        yield field, [(None, [0, True]), *((value, [value, False]) for value in sorted(whole))]
    yield (
        Field("word", "bits", 12),
        [(None, [0, True]), *((v, [v, False]) for v in (5, 4095, 4096))],
    )
    wide = [(str(v), [list(v.to_bytes(9, "little")), False]) for v in (2**69 + 5, 2**70, 1)]
    yield Field("wide", "bits", 70, fallback=3), [*wide, (None, [[0], True])]
    known = [*HOSTILE, "1.50", "0", "-200", "True", "null", "9007199254740993"]
    texts = [
        *known,
        None,
        "",
        "N/A",
        "other",
        "A B",
        "15e-1",
        "+1.5",
        "-0.0",
        "-2E2",
        "200",
        "0.15",
    ]
    texts += [
        "TRUE",
        "false",
        "gro\u0308ße",
        "9007199254740992",
        "9007199254740993.0",
        "1e",
        ".",
        "x" * 300,
    ]
    for name, fallback in (("open", 31), ("closed", None)):
        codes = {text: code for code, text in enumerate(known)}
        yield (
            Field(name, "category", 5, fallback=fallback, categories=codes),
            [(t, t) for t in texts],
        )


def test_c_encodes_every_kind_of_value_as_python_does(tmp_path):
    fields, values = zip(*cases(), strict=True)
    layout, position, alone = [], 0, []
    for index, field in enumerate(fields):
        own = [field, Field(field.name, "missing", 1, field.width + 1)][: 1 + index % 2]
        alone.append(model_of(classifier_of([*own, Field("pad", "number", 8, 80)], nodes=1)))
        layout += [replace(each, position=each.position + position) for each in own]
        position += field.width + 2

    def bits(index, value):
        """Python's x for this field alone, or None if it is refused."""
        if isinstance(value, int) or value is None:
            value = value if value is None else str(value)
        cell = pa.array([value], pa.float64() if isinstance(value, float) else pa.string())
        try:
            return alone[index].encode({fields[index].name: cell, "pad": [0]})[0]
        except learnsynth.InputError:
            return None

    coded = [
        [(bits(index, ours), theirs) for ours, theirs in own] for index, own in enumerate(values)
    ]
    usual = [next(pair for pair in own if pair[0] is not None) for own in coded]
    rows = [
        [*usual[:index], pair, *usual[index + 1 :]]
        for index, own in enumerate(coded)
        for pair in own
    ]
    starts = [each.position for each in layout if each.kind != "missing"]
    design = classifier_of(layout)
    printed = c_says(tmp_path, design, [[value for _, value in row] for row in rows])
    assert 30 < printed.count("refused") < len(rows) // 2
    for row, line in zip(rows, printed, strict=True):
        codes = [code for code, _ in row]
        x = None if None in codes else sum(map(int.__lshift__, codes, starts))
        assert (None if line == "refused" else int(line.split()[0], 16)) == x, row


@pytest.mark.parametrize(("shape", "kind"), [((3, 4), np.uint8), ((12,), np.float64)])
def test_c_takes_an_array_and_gives_the_labels_and_the_scores(shape, kind, tmp_path):
    layout = [Field(f"p{index}", "number", 3, 3 * (index ^ index // 8)) for index in range(12)]
    design = classifier_of(layout, tuple(HOSTILE[:16]), shape, nodes=200)
    ports = Port("y", 2), Port("score", 2, signed=True)
    schema = replace(design.schema, task=Classification(tuple(HOSTILE[3:7])))
    model = model_of(replace(design, ports=ports, schema=schema, class_codes=(2, 0, 3, 1)))
    rows = (np.random.default_rng(0).random((60, *shape)) * 10).astype(kind)
    more = '" %d\\n", (int)answer.score'
    printed = c_says(tmp_path, model.design, [[row.ravel().tolist()] for row in rows], more)
    scores = model.scores(rows)
    assert printed == [
        f"{python_says(model, row[None])} {score}" for row, score in zip(rows, scores, strict=True)
    ]
    assert scores.min() < 0 < len(set(model.predict(rows))) - 1


@pytest.mark.parametrize(("unread", "words"), [("ab", ["04", "03"]), ("abcd", ["00", "00"])])
def test_c_leaves_fields_that_are_not_read_at_zero(unread, words, tmp_path):
    layout = {
        "a": Field("size", "number", 3, 3),
        "b": Field("colour", "category", 2, 6),
        "c": Field("colour", "missing", 1, 2),
        "d": Field("count", "number", 2, 0),
    }
    design = classifier_of([replace(each, unread=key in unread) for key, each in layout.items()])
    printed = c_says(tmp_path, design, [[5.0, None, 0.0], [math.nan, "red", 9.0]])
    assert [line.split()[0] for line in printed] == words


def test_c_of_a_constant_with_many_outputs_compiles(tmp_path):
    for name, text in c_files(CONSTANT).items():
        (tmp_path / name).write_text(text)
    tool("cc", *STRICT_C, "-c", "wire.c", folder=tmp_path)
    assert (tmp_path / "wire.o").exists()


def test_every_exported_file_of_a_run_works(cli, orchard, run_copy, tmp_path):
    assert cli("export", run_copy).out.count("wrote") == 8
    model = learnsynth.load(run_copy)
    script = "read_rtlil circuit.il; techmap; aigmap; opt_clean; write_aiger -symbols again.aig"
    with workspace({name: model.file(name) for name in ("circuit.il", "circuit.aig")}) as folder:
        run_yosys(script, folder)
        assert "Networks are equivalent" in run_abc("cec again.aig circuit.aig", folder)
    tool("verilator", "--lint-only", "circuit.v", "circuit_instance.v", folder=run_copy)
    assert icarus(run_copy, "circuit_bench.v", "circuit.v").startswith("PASS")
    assert (
        "set_input_delay -clock virtual 0 [get_ports {x[*]}]" in model.file("circuit.sdc").decode()
    )

    cells = [line.split(",") for line in orchard.test.read_text().splitlines()[1:]]
    rows = [[float(size), colour, float(sugar or "nan")] for size, colour, sugar, _ in cells]
    labels = [
        bytes.fromhex(line.split()[1]).decode() for line in c_says(tmp_path, model.design, rows)
    ]
    assert labels == orchard.labels
