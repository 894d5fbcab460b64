"""Generated data, and plain oracles that share no code with the product."""

import itertools
from functools import cache

import numpy as np

from learnsynth._utils.jit import kernel
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.schema import Schema
from learnsynth.data.tasks import BitVector, Classification
from learnsynth.hardware.design import Design, Port
from learnsynth.hardware.targets import Goal
from learnsynth.learners.problem import Problem
from learnsynth.logic.netlist import Netlist, Node, Stage
from learnsynth.options import Options


def all_rows(inputs):
    """Row r has the bits of r, lowest first."""
    return (np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1).astype(np.uint8)


def random_bits(rows, inputs, seed=0):
    return np.random.default_rng(seed).integers(0, 2, (rows, inputs), np.uint8)


def as_integers(bits):
    return bits.astype(np.int64) @ (1 << np.arange(bits.shape[1]))


def evaluate(netlist, rows):
    """A netlist's outputs (rows, outputs), by looking up each node's table row by row."""
    nets = [np.zeros(len(rows), np.uint64), *rows.T.astype(np.uint64)]
    for _, (table, fanins, _) in netlist.nodes():
        index = sum(nets[fanin] << np.uint64(place) for place, fanin in enumerate(fanins))
        nets.append(np.uint64(table) >> index & np.uint64(1))
    return np.stack([nets[each >> 1] ^ np.uint64(each & 1) for each in netlist.outputs], axis=1)


def random_netlist(seed, inputs=7, nodes=25, outputs=5):
    random = np.random.default_rng(seed)
    made = []
    for net in range(inputs + 1, inputs + 1 + nodes):
        fanins = random.choice(np.arange(1, net), random.integers(1, 7), replace=False)
        table = int.from_bytes(random.bytes(8)) % (1 << (1 << len(fanins)))
        made.append(Node(table, tuple(fanins.tolist()), Stage.LOGIC))
    literals = random.integers(0, 2 * (inputs + nodes), outputs - 1).tolist()
    return Netlist.from_nodes(inputs, made, [*literals, 2 * (inputs + nodes) + 1])


def bit_encoding(inputs):
    fields = tuple(Field(f"x{index}", "number", 1, index) for index in range(inputs))
    return Encoding(fields, (inputs,))


def make_problem(encoding, classes, train, valid, goal=None, exact=False, **settings):
    """Of classes, on one thread. The other settings are options, or fields of the problem."""
    fields = {name: settings.pop(name) for name in ("positive", "stop") if name in settings}
    schema = Schema(encoding, Classification(tuple(map(str, range(classes)))))
    options = Options(**{"jobs": 1, "learner": "vote"} | settings)
    return Problem(
        schema, train, valid, np.arange(classes), options, goal or Goal(), exact, **fields
    )


def design_around(netlist, name="circuit"):
    names = tuple(f"y{index}" for index in range(len(netlist.outputs)))
    schema = Schema(bit_encoding(netlist.inputs), BitVector(names))
    return Design(name, schema, (Port("y", len(names)),), (), netlist)


def pla_text(kind, cubes):
    """`cubes` is pairs of input and output text."""
    head = f".i {len(cubes[0][0])}\n.o {len(cubes[0][1])}\n.type {kind}\n"
    return head + "".join(f"{inputs} {outputs}\n" for inputs, outputs in cubes) + ".e\n"


def pla_sample(rows, outputs):
    def text(bits):
        return "".join(map(str, bits))

    return pla_text("fr", [(text(x), text(y)) for x, y in zip(rows, outputs, strict=True)])


def rows_of_cube(cube):
    choices = ["01" if pin == "-" else pin for pin in cube]
    return [int("".join(bits)[::-1], 2) for bits in itertools.product(*choices)]


def orchard_csv(rows, seed):
    """Numbers, a category and gaps decide one of three labels. Gives the text and the labels."""
    random = np.random.default_rng(seed)
    lines, labels = ["size,colour,sugar,label"], []
    for _ in range(rows):
        size = random.choice([1.5, 2.25, 7.0, 9.75])
        colour = random.choice(["red", "green", "pale yellow"])
        sugar = random.choice(["", "-3", "10", "40"])
        ripe = colour == "red" or (size > 5 and sugar == "40")
        labels.append("untested" if not sugar else "mûr" if ripe else "not ripe")
        lines.append(f"{size},{colour},{sugar},{labels[-1]}")
    return "\n".join(lines) + "\n", labels


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def circuit_files(run):
    """Those that depend on neither the test rows nor the time that training took."""
    reports = ("report.json", "report.html", "manifest.json")
    return {name: content for name, content in files_in(run).items() if name not in reports}


def sums(rows, seed=0, classes=2):
    """Five numbers whose sum gives the class: the more logic, the more accuracy."""
    values = np.random.default_rng(seed).integers(0, 16, (rows, 5))
    cuts = {2: [38], 6: [27, 33, 38, 42, 48]}[classes]
    return values, np.digitize(values.sum(axis=1), cuts)


def rare_class(rows, seed=0):
    """One row in 20 is positive. Positives lie higher, but are a minority almost everywhere."""
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < 0.05).astype(int)
    values = random.normal(12 + 3 * labels[:, None], 4, (rows, 3))
    return values.clip(0, 31).astype(int), labels


def accuracy_on(model, rows, labels):
    return (model.predict(rows).astype(int) == labels).mean()


@cache
def compiled(routine):
    """As kernels call it. Called from Python, a routine runs uncompiled."""
    return kernel(routine.py_func)
