"""Labels that are numbers: telling them from classes, reading them, and the format of `y`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from test_formats import xlsx

from learnsynth._utils.errors import InputError
from learnsynth.data.labels import label_numbers
from learnsynth.data.output_formats import choose_output
from learnsynth.data.sources import open_source
from learnsynth.options import Options
from learnsynth.training.preparation import Inputs, prepare

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(1200, 4)), RANDOM.normal(size=1200)
SIGNAL = X[:, 0] + X[:, 1] / 2


def table(labels, inputs=X, name="t"):
    return {**{f"c{n}": each[: len(labels)] for n, each in enumerate(inputs.T)}, name: labels}


def clusters(names):
    random = np.random.default_rng(1)
    picks = random.integers(len(names), size=len(X))
    return table(np.array(names)[picks], X + 2 * random.normal(size=(len(names), 4))[picks])


def prepared(data, labels=None, valid=None, **options):
    return prepare(Inputs(data, labels, valid), Options(**options))


def task_of(data, labels=None, **options):
    return prepared(data, labels, **options).problem.schema.task


AGES = np.rint(45 + 10 * SIGNAL + 5 * NOISE)
GRADES = np.rint(6 + SIGNAL).clip(3, 9)
AMOUNTS = {
    "measured": table(SIGNAL),
    "ages": table(AGES),
    "ages that the inputs hardly tell": table(np.rint(45 + SIGNAL + 12 * NOISE)),
    "counts that are mostly 0": table(np.rint(20 * SIGNAL + 9 * NOISE).clip(0)),
    "squares": table(np.rint(8 * X[:, 0] ** 2)),
    "even percentiles": table(SIGNAL.argsort().argsort() // 12),
    "tens beside a constant": table(10 * np.rint(5 + 4 * SIGNAL).clip(0, 10), np.c_[X, 0 * NOISE]),
    "a few measurements": table(SIGNAL[:5]),
    "a few readings": table(np.rint(100 * SIGNAL[:12])),
    "with a unit": table([f"{each:.0f} mm" for each in AGES]),
}
CLASSES = {
    "grades": table(GRADES),
    "halves": table(np.digitize(SIGNAL, [-1, 0, 1]) + 0.5),
    "indices in a column named label": table(SIGNAL.argsort().argsort() // 40, name="label"),
    "indices": clusters(range(100)),
    "a few codes": clusters([101, 205, 317]),
    "codes in tens": clusters(range(10, 130, 10)),
    "many codes": clusters(range(700, 820, 3)),
    "padded codes": table([f"{each:03.0f}" for each in AGES]),
    "named as classes": table(AGES, name="part_id"),
    "declared": table(pa.array(AGES.astype(str)).dictionary_encode()),
}


@pytest.mark.parametrize("case", [*AMOUNTS, *CLASSES])
def test_a_label_is_taken_as_users_mean_it_unless_they_overrule(case):
    data = (AMOUNTS | CLASSES)[case]
    assert task_of(data).kind == ("numbers" if case in AMOUNTS else "classes")
    assert task_of(data, task="regression").kind == "numbers"
    if case != "measured":
        assert task_of(data, task="classification").kind == "classes"


def test_options_settle_a_doubt_and_the_opening_lines_tell_of_it(caplog):
    caplog.set_level("INFO", "learnsynth")
    assert task_of(table(AGES)).kind == "numbers"
    assert "taken as amounts; --task classification overrules" in caplog.text
    assert "'t' is y: 7 bits, unsigned, from 0 to 127 in steps of 1" in caplog.text
    for options in ({"learner": "id3"}, {"min_accuracy": 0.5}, {"types": {"t": "category"}}):
        assert task_of(table(AGES), **options).kind == "classes"
    for options in ({"max_rmse": 1}, {"max_error": 1}, {"types": {"t": "number"}}):
        assert task_of(table(GRADES), **options).kind == "numbers"


def test_several_labels_are_bits_or_else_numbers():
    data = table(AGES) | {"high": SIGNAL > 0, "far": (NOISE > 0) * 1}
    assert task_of(data, label=["high", "far"]).kind == "many outputs"
    assert task_of(data, label=["far", "t"]).output_names == ("far", "t")
    problem = prepared(X, np.c_[SIGNAL, AGES], valid=(X[:9], np.c_[NOISE, AGES][:9])).problem
    assert problem.targets[problem.valid.labels].tolist() == np.c_[NOISE, AGES][:9].tolist()
    # Shares that sum to 1 are no one-hot label.
    shares = np.rint(4 * SIGNAL).clip(0, 4) / 4
    assert task_of(X, np.c_[shares, 1 - shares]).kind == "numbers"


def test_a_long_array_of_labels_keeps_its_values():
    for labels in (np.tile(SIGNAL, 700).astype(np.float32), np.tile(GRADES + 1 / 3, 700)):
        data = open_source((np.zeros((len(labels), 1), np.uint8), labels))
        assert (label_numbers(replace(data, columns={"y": data.labels}), "y")[0] == labels).all()


def test_later_labels_are_read_as_the_training_file_wrote_them(write):
    cells = "".join(f"{n % 7};{n / 8:.3f} V\n".replace(".", ",") for n in range(60))
    schema = prepared(write("a.csv", "a;u\n" + cells)).problem.schema
    later = open_source(write("b.csv", 'a,u\n1,"1,250"\n2,500 mV\n'))
    assert schema.encode_labelled(later)[1].tolist() == [[1.25], [0.5]]


@pytest.mark.parametrize("label", ["t", ["t", "c1"]])
@pytest.mark.parametrize(
    "swept", [np.arange(1200), RANDOM.permutation(1200), np.linspace(0, 1, 1200)]
)
def test_a_swept_input_is_not_dropped_as_a_counter_or_a_clock(swept, label):
    data = table(np.sin(5 * swept / swept.max()) + NOISE / 9)
    with pytest.raises(InputError, match="--type 'code=number'"):
        prepared({"code": swept} | data, label=label)
    assert "id" in prepared({"id": np.arange(1200)} | table(SIGNAL), label=label).left_out


def test_an_index_without_a_header_is_not_taken_for_an_input(write):
    schema = prepared(table(SIGNAL)).problem.schema
    rows = "".join(f"{n},0.5,1.5,-1,0.25\n" for n in range(9))
    with pytest.raises(InputError, match="may only number the rows"):
        schema.encode(open_source(write("later.csv", rows)))


def test_a_last_number_is_not_taken_for_the_label_of_a_table_of_classes():
    *inputs, kinds = clusters(["oak", "ash", "elm"]).items()
    numbers, unrelated = dict(inputs), np.random.default_rng(2).permutation(kinds[1])
    for columns in ({"tree": kinds[1]} | numbers, {"z": NOISE, "species": kinds[1]} | numbers):
        with pytest.raises(InputError, match=r"classes in '\w+', or the number in the last column"):
            prepared(columns)
        for options in ({"label": "c3"}, {"task": "regression"}, {"max_rmse": 1}):
            assert task_of(columns, **options).kind == "numbers"
    assert task_of({"species": unrelated} | numbers).kind == "numbers"


def test_a_sheet_gives_its_numbers_in_full(write):
    rows = np.c_[X[:60, :2], SIGNAL[:60] * 1e-7].tolist()
    rows[3][2] = repr(rows[3][2])
    job = prepared(write("a.xlsx", xlsx(data=[["Bench 4"], [], ["a", "b", "amps"], *rows])))
    assert job.problem.targets[:, 0] == pytest.approx(np.sort(SIGNAL[:60]) * 1e-7, 1e-14, 0)


def test_folders_are_classes_and_a_total_is_no_row(write, tmp_path):
    (tmp_path / "ages").mkdir()
    for age in range(20, 90, 2):
        write(f"ages/{age}.csv", "a,b\n" + "".join(f"{age + n / 7},{n * n}\n" for n in range(5)))
    assert task_of(tmp_path / "ages").kind == "classes"
    assert task_of(tmp_path / "ages", task="regression").kind == "numbers"
    kinds = ["mean", "kind"] * 30
    assert task_of({"mood": kinds} | table(SIGNAL[:60])).kind == "numbers"
    with pytest.raises(InputError, match="row 61: a row of totals"):
        prepared({"mood": [*kinds, "Sum"]} | table(SIGNAL[:61]))


def spoilt(cell):
    return table([cell if row == 7 else f"{each:.3f}" for row, each in enumerate(SIGNAL)])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (spoilt("open"), {}, "row 8: 'open' in column 't' is not a number"),
        (spoilt("-inf"), {}, "row 8: '-inf' in column 't' is infinite"),
        (spoilt("9.9e37"), {}, "row 8: '9.9e37' in column 't' is far from the other labels"),
        (spoilt("NA"), {}, "row 8: the label is missing"),
        (table(np.where(NOISE > 1, "failed", SIGNAL.astype(str))), {}, "'failed' in column 't'"),
        (table(0 * SIGNAL + 2.5), {}, "'t' is 2.5 in every row"),
        (table(["a", "b"] * 30), {"task": "regression"}, "row 1: 'a' in column 't' is not a"),
        (table(["a", "b"] * 30), {"max_rmse": 1}, "--max-rmse needs numbers"),
        (table(AGES), {"max_error": 1, "task": "classification"}, "--max-error needs numbers"),
        (table(SIGNAL), {"score": True}, "--score needs classes, and these rows have numbers"),
        (table(SIGNAL), {"class_weight": "balanced"}, "--class-weight needs classes"),
        (table(SIGNAL), {"min_accuracy": 0.9}, "use --max-rmse or --max-error"),
        (table(SIGNAL), {"learner": "vote"}, "--learner vote learns classes"),
        (table(SIGNAL), {"max_rmse": 0}, "--max-rmse must be a number above 0"),
        (table(SIGNAL), {"max_error": -1}, "--max-error must be at least 0"),
        (table(SIGNAL), {"max_error": np.inf}, "--max-error must be a finite number"),
        (table(SIGNAL), {"max_error": 1, "max_rmse": 1}, "different goals"),
        (table(AGES), {"ports": {"y": {"width": 5, "fraction_bits": 0}}}, "labels lie outside y"),
        (table(SIGNAL / 99), {"ports": {"y": {"fraction_bits": 0}}}, "gives the same y"),
        (table(SIGNAL), {"ports": {"y": {"width": 60}}}, "needs a width from 1 to 53"),
        (table(SIGNAL), {"ports": {"outputs": {"u": {"width": 8}}}}, "the labels are 't'"),
        (table(["a", "b"] * 30), {"ports": {"y": {"signed": True}}}, "the format of a number"),
    ],
)
def test_bad_input_gets_one_clear_line(data, options, message):
    with pytest.raises(InputError, match=message):
        prepared(data, **options)


def test_a_chosen_format_holds_the_labels_finely_enough():
    random = np.random.default_rng(2)
    for _ in range(400):
        scale = 10.0 ** random.integers(-12, 13)
        shape = random.choice([SIGNAL, -np.abs(SIGNAL), np.exp(3 * SIGNAL), AGES])
        labels = scale * (shape + random.choice([0, 0, 30, -1e6]))
        bound = random.choice([None, scale * 1e-5])
        output = choose_output("t", labels, bound)
        values = (output.words(labels) + output.offset) / 2.0**output.fraction_bits
        quartiles = np.ptp(np.quantile(labels, [0.25, 0.75]))
        assert np.abs(values - labels).max() <= min(quartiles / 500, (bound or np.inf) / 30)
        assert output.width <= 32 or bound
        assert output.offset == 0 or np.abs(labels).max() > 4 * np.ptp(labels)


@pytest.mark.parametrize(
    ("labels", "bound", "wanted"),
    [
        (np.arange(4096.0), None, (12, False, 0, 0)),
        (np.arange(-2048, 2048) / 2048, 1e-3, (12, True, 11, 0)),
        (np.arange(1e6, 1e6 + 200), None, (8, False, 0, 10**6)),
        (np.linspace(2.3, 82.6), None, (16, False, 9, 0)),
        (np.linspace(-0.9999999, 0.9999999), None, (16, True, 14, 0)),
        (np.arange(8.0), 1, (3, False, 0, 0)),
        (np.arange(8.0), None, (5, False, 2, 0)),
    ],
)
def test_a_chosen_format_is_plain(labels, bound, wanted):
    output = choose_output("t", labels, bound)
    assert (output.width, output.signed, output.fraction_bits, output.offset) == wanted


def test_ports_fix_the_format_and_the_order(caplog):
    fixed = {"width": 6, "signed": True, "fraction_bits": 4, "offset": 1}
    ports = {"outputs": {"years": {"column": "t", "width": 8}, "s": fixed}}
    s, t = task_of(table(AGES) | {"s": SIGNAL}, label=["s", "t"], ports=ports).outputs[::-1]
    assert (t.name, t.port, t.width, t.signed, t.fraction_bits) == ("t", "years", 8, False, 0)
    assert {key: getattr(s, key) for key in fixed} == fixed
    assert "labels lie outside y" in caplog.text
    (output,) = task_of(table(SIGNAL), ports={"y": {"width": 10}}).outputs
    assert output.signed and output.ends[1] / 2 < np.abs(SIGNAL).max() < output.ends[1]
    assert "retraining may change" in caplog.text


@pytest.mark.parametrize(("split", "seed"), [("time", 0), *(("auto", seed) for seed in range(8))])
def test_rows_beyond_a_drifting_input_do_not_choose_the_size(split, seed):
    ramp = np.linspace(0, 100, len(X)) + X[:, 0] / 5
    job = prepared({"ramp": ramp, "b": X[:, 1], "t": ramp + NOISE}, split=split, seed=seed)
    known, held = job.problem.train.values[:, 0], job.problem.valid.values[:, 0]
    assert np.mean((held < known.min()) | (held > known.max())) <= 0.05
    assert split == "auto" or job.split.estimate.rows.values[:, 0].min() > known.max()


def test_an_option_of_other_learners_is_refused():
    with pytest.raises(InputError, match="--code is for learners of classes, and these rows"):
        prepared(table(SIGNAL), code="binary")


def test_the_split_suits_numbers():
    order = np.argsort(SIGNAL + NOISE / 3)
    split = prepared(table((SIGNAL + NOISE / 3)[order], X[order])).split
    assert split.method == "random"
    assert np.histogram(split.valid.labels, 4, (0, len(X)))[0].tolist() == pytest.approx(
        [45] * 4, abs=2
    )
    walk = X.cumsum(axis=0)
    assert prepared(table(walk[:, 0] + NOISE, walk)).split.method == "blocks"
    rising = prepared(table(np.arange(len(X)) + 0.5), split="time").split
    assert rising.train.labels.max() < rising.valid.labels.min()
    few = prepared(table(SIGNAL[:30])).problem
    assert few.valid is few.train and not few.exact
    assert prepared(table(SIGNAL), max_error=1).problem.exact
