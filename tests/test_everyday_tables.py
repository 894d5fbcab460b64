"""Tables that could be misread without a sign: each gives the right answers, or is refused."""

import numpy as np
import pandas as pd
import pytest

import learnsynth
from learnsynth import InputError
from learnsynth.data.fields import parse_numbers
from learnsynth.data.inference import fit_schema
from learnsynth.data.sources import open_rows, open_source
from learnsynth.options import Options
from learnsynth.training.interpretation import interpreted

COUNT = 120
ROWS = np.arange(COUNT)
VALUES = np.random.default_rng(0).uniform(2, 100, (COUNT, 3)).round(2) + 0.001
LEVELS = VALUES[:, 0].round(1)
LABELS = np.where(LEVELS > 50, "hi", "lo")
SORTED = np.sort(LABELS)


def schema_of(**columns):
    return fit_schema(open_source(columns))[0]


@pytest.mark.parametrize("classes", [("False", "True"), ("no", "yes"), ("L", "H")])
def test_a_complete_table_answers_with_its_own_labels(classes, write):
    labels = [classes[bit] for bit in (0, 1, 1, 0)]
    path = write("xor.csv", "p,q,r\n0,0,{}\n0,1,{}\n1,0,{}\n1,1,{}\n".format(*labels))
    model = learnsynth.train(path, learner="id3", jobs=1)
    assert model.predict(path).tolist() == labels and tuple(model.classes) == classes
    assert model.evaluate(path)["accuracy"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "p,q,,r\nL,X,,H\nH,L,,L\nH,H,,X\n",
        "p,q,r\n0,*,1\n1,0,0\n1,1,\N{MULTIPLICATION SIGN}\n",
        "p,q,r\n0,d,1\n1,0,0\n1,1,d\n",
        "p q -> r\n0 X -> 1\n1 0 -> 0\n1 1 -> -\n",
    ],
)
def test_other_symbols_of_truth_tables(text, write):
    cover = interpreted(open_source(write("a.csv", text)), Options())
    assert cover.inputs.tolist() == [[0, 2], [1, 0], [1, 1]]
    assert cover.outputs.tolist() == [[1], [0], [2]]


def test_letters_that_name_classes_are_no_bits():
    data = open_source({"p": [0, 0, 1, 1], "q": [0, 1, 0, 1], "r": list("dhhd")})
    assert fit_schema(interpreted(data, Options()))[0].classes == ("d", "h")


def test_outputs_after_a_decimal_input_are_not_taken_for_inputs(write):
    data = open_source(write("a.csv", "n,,p,q\n0,,1,0\n1,,0,1\n2,,1,1\n3,,0,0\n"))
    with pytest.raises(InputError, match="'2' in column 'n'"):
        interpreted(data, Options())


@pytest.mark.parametrize(
    ("name", "cells"),
    [("rpm", ROWS * 50), ("gap", ROWS + 10), ("response_time", np.sort(LEVELS))],
)
def test_a_sweep_that_decides_the_label_is_not_dropped(name, cells):
    with pytest.raises(InputError, match=f"--type '{name}=number'"):
        schema_of(**{name: cells}, noise=VALUES[:, 1], label=SORTED)


@pytest.mark.parametrize(("name", "cells"), [("q", ROWS + 1001), ("line no.", ROWS * 10)])
def test_a_counter_of_sorted_rows_is_dropped(name, cells):
    schema = schema_of(**{name: cells}, noise=VALUES[:, 1], label=SORTED)
    assert schema.encoding.input_names == ("noise",)


def test_durations_in_text_that_decide_the_label_are_not_dropped():
    waits = [str(pd.Timedelta(seconds=int(level * 2000))) for level in LEVELS]
    with pytest.raises(InputError, match=r"'wait'.*predict the label"):
        schema_of(wait=waits, noise=VALUES[:, 1], label=LABELS)


@pytest.mark.parametrize("form", ["Rs. {}", '{}"', "{} lbs.", "{} sq ft", "{} *C"])
def test_other_units(form):
    data = open_source({"a": list(map(form.format, LEVELS)), "label": LABELS})
    (field,) = fit_schema(data)[0].encoding.layout
    assert parse_numbers(field, data).values.tolist() == LEVELS.tolist()


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [("N yes no Y", "0101"), ("F T False True", "0101"), ("0 ON off 1", "0101"), ("F N T", "012")],
)
def test_initials_are_truth_values_only_beside_their_words(spellings, expected):
    data = open_source({"a": LEVELS, "label": np.resize(spellings.split(), COUNT)})
    targets = fit_schema(data)[0].encode_labelled(data)[1]
    assert "".join(map(str, targets[: len(expected)])) == expected


@pytest.mark.parametrize(("row", "name"), [(0, "Total"), (60, "North Total"), (119, "Std Dev")])
def test_a_row_of_totals_makes_no_class(row, name):
    names, labels = [f"p{n}" for n in ROWS], ROWS % 2
    names[row], labels[row] = name, 60
    with pytest.raises(InputError, match=f"row {row + 1}: a row of totals"):
        schema_of(name=names, a=LEVELS, label=labels)


def test_one_hot_columns_are_not_learned_from_each_other():
    dummies = pd.get_dummies(pd.DataFrame({"a": LEVELS, "kind": list("pqr") * 40}))
    with pytest.raises(InputError, match="'kind_p', 'kind_q', 'kind_r' are one-hot"):
        fit_schema(open_source(dummies))


def test_later_files_of_an_array_keep_their_columns_in_place(write):
    schema = fit_schema(open_source((VALUES, LABELS)))[0]
    expected = schema.encode(open_source(VALUES))

    def encoded(frame, **options):
        path = write("later.csv", frame.to_csv(**options))
        return schema.encode(open_rows(path, schema.names, schema.reading()))

    frame = pd.DataFrame(VALUES, index=ROWS[::-1] * 7, columns=list("abc"))
    assert np.array_equal(encoded(frame.rename_axis("id")), expected)
    assert np.array_equal(encoded(frame.reset_index(names="Unnamed: 0")), expected)
    assert np.array_equal(encoded(frame.set_axis([1, 2, 3], axis=1), index=False), expected)
    labelled = frame.assign(label=LABELS)[["label", *"abc"]]
    assert np.array_equal(encoded(labelled, index=False), expected)
    with pytest.raises(InputError, match="column 4 holds no labels"):
        encoded(frame, header=False)


@pytest.mark.parametrize("scaled", [VALUES / 101, (VALUES - 50) / 28])
def test_normalised_rows_are_refused_and_rows_beyond_the_range_are_not(scaled):
    schema = fit_schema(open_source((VALUES / 5 + 2, LABELS)))[0]
    with pytest.raises(InputError, match="another scale"):
        schema.encode(open_source(scaled))
    ends = [each.largest for each in schema.encoding.layout]
    assert (schema.encode(open_source(VALUES / 5 + 70)) == ends).all()


def test_zephyrs_log(write):
    lines = (f"[00:00:0{n}.123,456] <inf> app: a={n}, b={2 * n}\n" for n in range(3))
    columns = open_source(write("log.txt", "".join(lines))).columns
    assert {name: "".join(each.to_pylist()) for name, each in columns.items()} == {
        "a": "012",
        "b": "024",
    }


@pytest.mark.parametrize("rule", ["|---|---|", "|:-|--|"])
def test_markdowns_rule_gets_no_answer(rule, write):
    assert len(open_rows(write("a.md", f"|p|q|\n{rule}\n|0|X|\n|1|0|\n"), ["p", "q"])) == 2


def test_one_hot_columns_that_are_named_are_one_class_a_row():
    x = np.random.default_rng(0).integers(0, 90, 300)
    names = ["low", "mid", "high"]
    table = {"x": x} | {name: (x // 30 == index).astype(int) for index, name in enumerate(names)}
    model = learnsynth.train(table, label=names, test=table, learner="id3")
    assert model.predict({"x": [5, 45, 85]}).tolist() == names
    assert model.evaluate(table)["accuracy"] == model.report["test_accuracy"] > 0.98
    with pytest.raises(InputError, match="are not one-hot"):
        model.evaluate(table | {"low": np.ones(300, int)})
