"""What cells, columns and labels mean, and what a model keeps of that."""

import json
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import learnsynth
from learnsynth import InputError
from learnsynth.data.fields import parse_numbers
from learnsynth.data.inference import fit_schema
from learnsynth.data.sources import open_source

COUNT = 200
ROWS = np.arange(COUNT)
NOISE, DRAWS, KEYS = (np.random.default_rng(0).integers(0, top, COUNT) for top in (9, 256, 10**8))
SHUFFLE = np.random.default_rng(1).permutation(COUNT)
SORTED_LABELS = np.where(ROWS < COUNT // 2, "p", "q")
RISING = np.sort(np.random.default_rng(2).uniform(0, 50, COUNT))


def fitted(cells, labels=None, name="a", types=None):
    labels = ["xy"[row % 2] for row in range(len(cells))] if labels is None else labels
    table = {name: cells, "other": np.resize(NOISE, len(cells)), "label": labels}
    return fit_schema(open_source(table), types=types)


def read_as(schema, source):
    """The numbers of the first field's column."""
    return parse_numbers(
        schema.encoding.layout[0], open_source(source, schema.names)
    ).values.tolist()


@pytest.mark.parametrize(
    ("form", "unit", "sign"),
    [
        ("{}%", "%", 1),
        ("{} mm", "mm", 1),
        ("{}°C", "°C", 1),
        ("{}A", "A", 1),
        ("{} m/s²", "m/s²", 1),
        ("${}", "$", 1),
        ("-€{}", "€", -1),
        ("{}\N{NO-BREAK SPACE}€", "€", 1),
        ("USD {}", "USD", 1),
        ("T={}", "T=", 1),
        ("({})", "", -1),
        ("{}-", "", -1),
    ],
)
@pytest.mark.parametrize("mark", ".,")
def test_a_number_is_read_through_its_unit(form, unit, sign, mark):
    values = (DRAWS / 4).tolist()
    cells = [form.format(str(value).replace(".", mark)) for value in values]
    schema, left_out = fitted(cells)
    assert not left_out and schema.encoding.layout[0].unit == unit
    assert read_as(schema, {"a": cells}) == [sign * value for value in values]


@pytest.mark.parametrize(
    ("usual", "cells", "values"),
    [
        ("{}", ["<5", "> 100", "<0.5", "≤7", "~3"], [4, 101, 0.4, 7, 3]),
        ("{} V", ["1.1 kV", "570mV", "3", "NA"], [1100, 0.57, 3, 0]),
        ("{} s", ["2 min", "1500 ms", "1 hour"], [120, 1.5, 3600]),
        ("${}", ["$1,250.50", "$4.7k", "($3)"], [1250.5, 4700, -3]),
        ("{}", ["4.7k", "1 250"], [4700, 1250]),
    ],
)
def test_bounds_and_multiples_in_training_and_later(usual, cells, values):
    plain = [usual.format(value) for value in DRAWS]
    for training in (plain, plain + cells):
        assert read_as(fitted(training)[0], {"a": cells}) == values


def test_a_unit_that_does_not_convert_is_refused():
    weights = [f"{value} kg" for value in DRAWS]
    with pytest.raises(InputError, match="row 2: '3 lb' in column 'a' is not in 'kg'"):
        read_as(fitted(weights)[0], {"a": ["1 kg", "3 lb"]})
    with pytest.raises(InputError, match="'0 lb' in column 'a' is not in 'kg'"):
        fitted(weights + [f"{value} lb" for value in range(50)])
    with pytest.raises(InputError, match="'12a' in column 'a' is not a number"):
        fitted([*map(str, DRAWS), "12a"])
    with pytest.raises(InputError, match="'5%' in column 'a' is a percentage"):
        read_as(fitted(DRAWS / 256)[0], {"a": ["5%"]})


@pytest.mark.parametrize(
    "names",
    [
        ["1st", "2nd", "3rd"],
        ["3G", "4G"],
        ["<5", "5-9", ">9"],
        [f"A{n}" for n in range(40, 52)],
        [f"1.2.{n}" for n in range(12)],
    ],
)
def test_codes_stay_categories(names):
    assert set(fitted(names * 20)[0].encoding.layout[0].categories) == set(names)


@pytest.mark.parametrize("form", ["{:02x}", "{:X}", "{:02X}h"])
def test_hex_without_a_prefix(form):
    schema, _ = fitted([form.format(value) for value in DRAWS])
    assert read_as(schema, {"a": [form.format(value) for value in (0x10, 0x99)]}) == [0x10, 0x99]


def test_bytes_apart_are_one_word():
    cells = [f"{value:02x} {255 - value:02x}" for value in DRAWS]
    schema, _ = fitted(cells)
    (word,) = schema.encoding.port_values(
        schema.encode(open_source({"a": ["e8 01"], "other": [0]}))
    )
    assert word == 0xE801


COMMAS, GROUPS = '"3,811",x\n"0,5",y\n', '"3,811",x\n"1,250,000",y\n'


@pytest.mark.parametrize(
    ("training", "later", "values"),
    [
        (COMMAS, 'a,b\n"1,250",1\n', [1.25]),
        (COMMAS, 'a,b\n"1,250",2.5\n"0,500",1\n', [1.25, 0.5]),
        (COMMAS, "a,b\n1.250,1\n", [1.25]),
        (GROUPS, "a;b\n1,250;0,5\n", [1250]),
        ('"3.811,5",x\n2,y\n', "a,b\n1.250,1\n", [1250]),
        ("3.5,x\n2,y\n", "a;b\n1,250;1\n0,5;1\n", [1.25, 0.5]),
    ],
)
def test_a_later_file_is_read_by_the_marks_of_training(training, later, values, write):
    schema, _ = fit_schema(open_source(write("a.csv", "a,label\n" + training)))
    assert read_as(schema, write("b.csv", later)) == values


def test_a_later_column_that_contradicts_the_marks_of_training_is_refused(write):
    schema, _ = fit_schema(open_source(write("a.csv", "a,label\n" + GROUPS)))
    with pytest.raises(InputError, match=r"line 2: '1,250'.*group mark in training"):
        read_as(schema, write("b.csv", 'a,b\n"1,250",1\n"0,5",1\n'))


def test_durations_keep_their_unit(tmp_path):
    for unit in ("s", "us"):
        waits = pa.array(DRAWS, pa.duration("s")).cast(pa.duration(unit))
        parquet.write_table(pa.table({"a": waits, "label": DRAWS > 99}), tmp_path / unit)
    schema, _ = fit_schema(open_source(tmp_path / "s"))
    assert read_as(schema, tmp_path / "us") == DRAWS.tolist()


@pytest.mark.parametrize(
    ("name", "cells", "labels", "reason"),
    [
        ("X", ROWS + 1, SORTED_LABELS, "an identifier"),
        ("X", ROWS[::-1] * 10 + 5000, SORTED_LABELS, "an identifier"),
        ("X", SHUFFLE, SORTED_LABELS[SHUFFLE], "an identifier"),
        ("X", np.cumsum(NOISE + 1)[SHUFFLE], SORTED_LABELS[SHUFFLE], "an identifier"),
        ("customer_id", KEYS, None, "an identifier"),
        ("key", [f"k{n}" for n in SHUFFLE], SORTED_LABELS[SHUFFLE], "an identifier"),
        ("review", [f"it was {n} times as good" for n in KEYS], None, "free text"),
        ("X", ROWS / 8, None, "a time"),
        ("X", ROWS * 100 + NOISE, SORTED_LABELS, "a time"),
        ("timestamp", SHUFFLE / 8, SORTED_LABELS[SHUFFLE], "a time"),
        ("X", RISING, None, None),
        ("age at time of test", np.sort(DRAWS), None, None),
        ("X", 1_700_000_000 + ROWS // 3, SORTED_LABELS, "a time"),
        ("Time [s]", ROWS % 100 / 8, SORTED_LABELS, "a time"),
        ("date", 20240301 + ROWS % 3, None, "a time"),
        ("day", [f"{1 + n % 3}/3/2024 9:05 PM" for n in ROWS], None, "a time"),
        ("day", [f"0{1 + n % 3}.03.2024" for n in ROWS], None, "a time"),
        ("day", [date(2024, 3, 1 + n % 3) for n in range(COUNT)], None, "a time"),
        ("at", [f"9:{n // 60:02}:{n % 60:02}.5" for n in ROWS], SORTED_LABELS, "a time"),
        ("no", [""] * COUNT, None, "empty"),
        ("can_id", DRAWS, DRAWS & 4, None),
        ("can_id", KEYS, KEYS > 10**8 // 2, None),
        ("has_timestamp", DRAWS % 2, None, None),
        ("time", DRAWS, None, None),
        ("X", KEYS, None, None),
        ("Vin (mV)", ROWS, SORTED_LABELS, None),
        ("X", [f"{n} °C" for n in ROWS], SORTED_LABELS, None),
        ("X", [f"{n} ms" for n in ROWS], SORTED_LABELS, "an identifier"),
        ("X", SHUFFLE - 100, SORTED_LABELS[SHUFFLE], None),
        ("X", np.sort(DRAWS), SORTED_LABELS, None),
    ],
)
def test_what_only_names_a_row_is_left_out(name, cells, labels, reason):
    assert fitted(cells, labels, name)[1].get(name) == reason
    assert reason == "empty" or not fitted(cells, labels, name, {name: "category"})[1]


def test_a_swept_input_stays():
    table = {"id": ROWS, "temp": ROWS + 100, "rig": [7] * COUNT, "state": SORTED_LABELS}
    assert fit_schema(open_source(table))[1] == {"id": "an identifier"}
    assert fit_schema(open_source({"gain": ROWS * 7 % 13} | table))[1] == {"id": "an identifier"}
    assert set(fit_schema(open_source({"gain": NOISE} | table))[1]) == {"id", "temp"}


@pytest.mark.parametrize(
    ("cells", "labels", "remedy"),
    [
        (RISING, SORTED_LABELS, "--type 'a=number'"),
        (ROWS - 100, SORTED_LABELS, "--type 'a=number'"),
        ([f"about {n} or so" for n in KEYS], KEYS > 10**8 // 2, "plain numbers"),
        ([f"{n // 60}:{n % 60:02}" for n in DRAWS], DRAWS > 99, "--type 'a=number'"),
    ],
)
def test_a_doubtful_column_that_predicts_the_label_stops_the_run(cells, labels, remedy):
    with pytest.raises(InputError, match=f"column 'a'.*{remedy}"):
        fitted(cells, labels)


def test_a_time_of_day_as_a_number_counts_seconds():
    schema, _ = fitted(["9:30", "10:00:05"], types={"a": "number"})
    assert read_as(schema, {"a": ["0:01", "13:00:02.5"]}) == [60, 46802.5]


def test_the_default_label():
    def label(*names, **options):
        return fit_schema(open_source({name: [0, 1] for name in names}), **options)[
            0
        ].encoding.label

    assert label("Label", "a", "class") == "Label"
    assert label("class", "a", "target") == "target"
    assert label("class", "a", label="a") == label("b", "a") == "a"
    with pytest.raises(InputError, match=r"may be 'Target' or the last column, 'a'.*--label"):
        label("Target", "a")


@pytest.mark.parametrize(
    ("labels", "indices"),
    [
        (["FALSE", "TRUE", "true", "1", "0", "1.0", "No"], [0, 1, 1, 1, 0, 1, 0]),
        (["<=50K", ">50K", ">50K.", "<=50K."], [0, 1, 1, 0]),
        (["Hi", "lo", "hi", "Lo", "HI"], [0, 1, 0, 1, 0]),
        (["A", "a", "b"], [0, 1, 2]),
        (["MW", "Off", "mW", "off"], [0, 1, 2, 3]),
    ],
)
def test_spellings_of_a_label_are_one_class_in_training_and_later(labels, indices):
    data = open_source({"a": [1] * len(labels), "label": labels})
    for rows in (len(labels), max(indices) + 1):
        schema, _ = fit_schema(data.taking(np.arange(rows)))
        assert schema.encode_labelled(data)[1].tolist() == indices


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2"], ["001", "01", "2"], ["AA", "Aa", "aa"]])
def test_labels_that_may_differ_are_never_merged(labels):
    data = open_source({"a": [1, 2, 3], "label": labels})
    with pytest.raises(InputError, match=r"one class or several.*--type 'label=category'"):
        fit_schema(data)
    schema, _ = fit_schema(data, types={"label": "category"})
    assert [schema.classes[index] for index in schema.encode_labelled(data)[1]] == labels


PIXELS = np.random.default_rng(3).integers(0, 256, (60, 16), np.uint8)
FORMS = {
    "flat": lambda rows: rows,
    "images": lambda rows: rows.reshape(-1, 4, 4),
    "table": lambda rows: {f"c{index}": column for index, column in enumerate(rows.T)},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(("trained", "later"), [(PIXELS, PIXELS / 255), (PIXELS / 255, PIXELS)])
def test_another_scale_is_refused_but_outliers_and_blanks_are_not(form, trained, later):
    schema, _ = fit_schema(open_source((form(trained), np.arange(60) % 2)))
    with pytest.raises(InputError, match="scale"):
        schema.encode(open_source(form(later)))
    outliers = np.concatenate([trained, trained[:5] * 1000.0])
    for rows in (outliers, trained[:1], trained * 0, trained // 16, trained * 2.0):
        assert len(schema.encode(open_source(form(rows)))) == len(rows)


def test_one_column_in_another_unit_is_refused_but_a_sweep_or_a_rare_cluster_is_not():
    volts = np.where(ROWS < 8, RISING / 1000, RISING + 100)
    schema, _ = fitted(volts[SHUFFLE])
    with pytest.raises(InputError, match="values of 'a' are on another scale"):
        schema.encode(open_source({"a": volts * 1000, "other": NOISE}))
    for table in ({"a": volts * 1000, "other": ROWS * 0}, {"a": volts[:8], "other": NOISE[:8]}):
        assert len(schema.encode(open_source(table))) == len(table["a"])


def test_a_column_that_the_circuit_does_not_read_leaves_no_trace(tmp_path, caplog):
    ward, salary = [f"secret-{n}" for n in NOISE], 7_654_000 + DRAWS[::-1]
    gappy = [None if n > 200 else 31_337.5 + n % 7 for n in DRAWS]
    labels = np.where((DRAWS > 200) | (DRAWS < 64), "p", "q")
    table = {"ward": ward, "salary": salary, "dose": gappy, "rate": DRAWS.clip(max=127) // 64}
    model = learnsynth.train(table, labels, learner="id3", jobs=1)
    model.export(formats=["c", "instance"])
    model.save(tmp_path)
    fields = json.loads(model.file("model.json"))["fields"]
    assert [each.get("unread", False) for each in fields] == [True, True, True, False, False]
    for path in tmp_path.iterdir():
        assert not any(trace in path.read_bytes() for trace in (b"secret", b"76540", b"3133"))
    caplog.clear()
    odd = {"ward": ["new", ""], "salary": ["?", "much"], "dose": ["", "n/k"], "rate": [1, 1]}
    loaded = learnsynth.load(tmp_path)
    assert loaded.predict(odd).tolist() == ["p", "q"]
    assert loaded.predict({"dose": [2], "rate": [0]}).tolist() == ["p"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
