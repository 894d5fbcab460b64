import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from support import rare_class, sums

import learnsynth


@pytest.mark.parametrize("learner", ["id3", "muesli", "vote"])
def test_balanced_weights_keep_a_rare_class(learner):
    unseen, labels = rare_class(6000, seed=1)

    def balanced_accuracy(**options):
        model = learnsynth.train(*rare_class(3000, seed=4), learner=learner, effort=0.3, **options)
        return balanced_accuracy_score(labels, model.predict(unseen).astype(int))

    # The best possible is 0.74.
    assert balanced_accuracy() < 0.58
    assert balanced_accuracy(class_weight="balanced") > 0.64


def test_three_ways_to_give_the_same_weights_give_one_circuit(cli, write):
    values, labels = rare_class(1000)
    weights = np.where(labels, 16, 1)
    rows = np.column_stack([values, labels, weights])
    table = write("t.csv", "a,b,c,label,w\n" + "\n".join(",".join(map(str, row)) for row in rows))
    cli("train", table, "--learner", "id3", "--weight", "w", "-o", "column")
    pairs = ["--class-weight", "0=0.5,1=8", "--ignore", "w"]
    cli("train", table, "--learner", "id3", *pairs, "-o", "pairs")
    models = [
        learnsynth.load("column"),
        learnsynth.load("pairs"),
        learnsynth.train(values, labels, learner="id3", sample_weight=weights),
        learnsynth.train(values, labels, learner="id3", class_weight={1: 16}),
    ]
    assert len({model.design.aiger() for model in models}) == 1
    assert models[0].report["weighted"] and models[0].report["gates"] > 0
    assert [field["name"] for field in models[0].report["fields"]] == ["a", "b", "c"]
    assert json.loads(cli("evaluate", "column", table, "--json").out)["rows"] == 1000


def test_a_row_of_weight_zero_is_as_if_it_were_not_there():
    values, labels = sums(400)
    values[300:], labels[300:] = 1000, 7
    dropped = learnsynth.train(values, labels, learner="id3", sample_weight=np.arange(400) < 300)
    absent = learnsynth.train(values[:300], labels[:300], learner="id3")
    assert dropped.classes == ["0", "1"] and dropped.design.aiger() == absent.design.aiger()


def test_the_validation_file_has_weights_too():
    number = np.arange(100)
    table = {"number": number, "w": np.ones(100), "label": number >= 64}
    valid = {"number": [1, 2, 99], "w": [6, 1, 1], "label": [False, True, True]}
    model = learnsynth.train(table, valid=valid, weight="w", learner="id3")
    assert model.report["validation_accuracy"] == pytest.approx(7 / 8)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("1", "-2"), "line 3: the weight is -2"),
        (("1", ""), "line 3: the weight is missing"),
        (("1", "inf"), "line 3: the weight is inf"),
        (("0", "0"), "every row has the weight 0"),
    ],
)
def test_a_bad_weight_is_named_with_its_line(cells, message, write):
    table = write("t.csv", "a,w,label\n1,{},x\n2,{},y\n".format(*cells))
    with pytest.raises(learnsynth.InputError, match=message):
        learnsynth.train(table, weight="w")


def test_sample_weight_needs_one_number_for_each_row():
    with pytest.raises(learnsynth.InputError, match=r"60 rows, and sample_weight has shape \(2,\)"):
        learnsynth.train(*sums(60), sample_weight=[1, 2])
