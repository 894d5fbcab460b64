import numpy as np
import pytest
from support import all_rows, evaluate, pla_text, random_bits, rows_of_cube

import learnsynth
from learnsynth.data.readers import read
from learnsynth.hardware.minimize.specifications import from_cubes, from_espresso
from learnsynth.hardware.verify.proofs import meets_specification
from learnsynth.logic.builder import Builder

TYPES = ["f", "fd", "fr", "fdr", "r", "dr"]


def random_cubes(seed):
    """The cubes differ in their first four inputs, so no two can contradict each other."""
    random = np.random.default_rng(seed)
    return [
        (f"{n:04b}" + "".join(random.choice([*"01-"], 2)), "".join(random.choice([*"01-~"], 3)))
        for n in random.choice(16, 13, replace=False)
    ]


def specified(kind, cubes):
    """Espresso's table of types: 0, 1, or -1 for a don't-care, as (rows, outputs)."""
    uncovered = {"f": 0, "fd": 0, "fr": -1, "fdr": -1, "r": 1, "dr": 1}[kind]
    table = np.full((64, 3), uncovered)
    for cube, symbols in cubes:
        for output, symbol in enumerate(symbols):
            letter, value = {"1": ("f", 1), "0": ("r", 0), "-": ("d", -1), "~": ("~", 0)}[symbol]
            if letter in kind:
                table[rows_of_cube(cube), output] = value
    return table


def agrees(answers, table):
    return ((answers == table) | (table < 0)).all()


@pytest.mark.parametrize("kind", TYPES)
def test_every_type_means_what_espresso_says(kind, write):
    cubes = random_cubes(0)
    cover, table = read(write("a.pla", pla_text(kind, cubes))), specified(kind, cubes)
    assert (cover.truth_table().labels == table).all()
    for netlist in (from_cubes(cover), from_espresso(cover)):
        assert agrees(evaluate(netlist, all_rows(6)), table)


@pytest.mark.parametrize("kind", TYPES)
def test_the_proof_against_cubes_sees_one_wrong_row_and_allows_a_free_one(kind, write):
    cubes = random_cubes(1)
    cover, table = read(write("a.pla", pla_text(kind, cubes))), specified(kind, cubes)
    for value in np.unique(table[:, 0]):
        row, builder = int(np.argmax(table[:, 0] == value)), Builder(6)
        first, *others = builder.include(from_cubes(cover))
        at_row = builder.all(builder.input(index) ^ (~row >> index & 1) for index in range(6))
        changed = builder.finish([builder.xor(first, at_row), *others])
        assert meets_specification(changed, cover) == (value < 0)


@pytest.mark.parametrize(("kind", "learner"), [("fd", "auto"), ("fr", "muesli"), ("fdr", "id3")])
def test_training_gives_exactly_the_function(kind, learner, write):
    cubes = random_cubes(2)
    model = learnsynth.train(write("a.pla", pla_text(kind, cubes)), learner=learner)
    assert agrees(model.predict(all_rows(6)), specified(kind, cubes))
    assert model.report["specification_proved"]


def test_a_specification_too_wide_to_enumerate(write):
    cubes = [("10" + "-" * 92, "1"), ("-" * 92 + "11", "1")]
    model = learnsynth.train(write("a.pla", pla_text("fd", cubes)))
    x = random_bits(200, 94)
    assert model.classes == ["0", "1"]
    assert (model.predict(x).astype(int) == (x[:, 0] > x[:, 1]) | x[:, 92] & x[:, 93]).all()
    assert model.report["gates"] == 3


@pytest.mark.parametrize(
    ("kind", "rows", "is_sample"),
    [("fr", "00 11", True), ("fd", "00 11", False), ("fr", "0- 11", False), ("fr", "0 1", False)],
)
def test_only_an_fr_pla_of_some_full_rows_is_a_sample(kind, rows, is_sample, write):
    cubes = list(zip(rows.split(), "01", strict=True))
    assert read(write("a.pla", pla_text(kind, cubes))).is_sample == is_sample


def test_a_contradiction_is_refused_with_both_lines(write):
    with pytest.raises(learnsynth.InputError, match=r"line 4: .* is 0 at .*line 5"):
        learnsynth.train(write("a.pla", pla_text("fr", [("1-", "1"), ("-1", "0")])))
