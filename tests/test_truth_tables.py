import itertools

import numpy as np
import pandas as pd
import pytest
from support import all_rows, evaluate, pla_text

import learnsynth
from learnsynth import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.sources import read_inputs
from learnsynth.hardware.minimize.specifications import from_table, greedy_order
from learnsynth.hardware.synthesis import synthesize
from learnsynth.hardware.targets import TARGETS
from learnsynth.options import Options
from learnsynth.training.interpretation import interpreted

QUICK = {"learner": "id3", "jobs": 1}
# With `on` low both outputs are 0. Otherwise `gray` is the Gray code of `n`, but free for 3.
GRAY = [("0", "--", "00", "0"), ("1", "00", "00", "1"), ("1", "01", "01", "1")]
GRAY += [("1", "10", "11", "1"), ("1", "11", "--", "0")]


def taken(path, **options):
    settings = Options(**options)
    return interpreted(read_inputs(path, options=settings)[0], settings)


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])


def gray_table(header, form):
    return "\n".join([header, *(form.format(*row) for row in GRAY), ""])


def gray_outputs():
    """For each value of x, which is `on` below `n`: gray[0], gray[1] and `ok`."""
    words = [(0, 0, 1), (1, 0, 1), (1, 1, 1), (-1, -1, 0)]
    return [list(words[x >> 1]) if x & 1 else [0, 0, 0] for x in range(8)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (gray_table("on,n,,gray,ok", "{},{},,{},{}"), {}),
        (gray_table("on,n,,gray,ok", "{},{},,{},{}").replace("--", "X"), {}),
        (gray_table("on;n;|;gray;ok", "{};{};|;{};{}").replace("-", "x"), {}),
        (gray_table("on,n,gray,ok", "{},{},{},{}"), {"label": ["gray", 4]}),
        (gray_table("on,n,,gray,ok,why", "{},{},,{},{},so"), {"ignore": "why"}),
        (gray_table("on,n|gray,ok", "{},{}|{},{}"), {}),
        (gray_table("on n | gray ok\n-----+--------", "{} {} | {} {}"), {}),
        (gray_table("# Gray\n\non n[1..0] | gray[1..0] ok\n~~~~~~~~~", "{}  {} | {} {} # a"), {}),
        (
            gray_table(
                '"on","n[1..0]",,"|","gray[1..0]",,"ok"', '{0},{1[0]},{1[1]},"|",{2[0]},{2[1]},{3}'
            ),
            {},
        ),
        # As a spreadsheet saves it, without leading zeros.
        (table("on,n,,gray,ok", [(0, "X", "", 0, 0), (1, 0, "", 0, 1), (1, 1, "", 1, 1)])
         + "1,10,,11,1\n1,11,,X,0\n", {}),
    ],
)  # fmt: skip
def test_each_way_of_writing_a_table_gives_the_same_function(text, options, write):
    cover = taken(write("a.txt", text), **options)
    assert cover.truth_table().labels.tolist() == gray_outputs()
    assert cover.output_names == ("gray[0]", "gray[1]", "ok")


def test_logisims_hex_words(write):
    cover = taken(write("a.txt", "n[4..0] | y[7..0]\n~~~~~\n1x | C3\n0x | 0000111-\n"))
    assert cover.inputs.tolist() == [[2, 2, 2, 2, 1], [2, 2, 2, 2, 0]]
    assert cover.outputs.tolist() == [[1, 1, 0, 0, 0, 0, 1, 1], [2, 1, 1, 1, 0, 0, 0, 0]]


def test_a_run_answers_and_scores_its_own_table_by_names(write, tmp_path):
    path = write("a.csv", gray_table("on,n,,gray,ok", "{},{},,{},{}"))
    learnsynth.train(path, **QUICK).save(tmp_path / "run")
    model, wanted = learnsynth.load(tmp_path / "run"), np.array(gray_outputs())
    assert model.report["specification_proved"]
    assert ((evaluate(model.design.netlist, all_rows(3)) == wanted) | (wanted < 0)).all()
    answers = ["".join(map(str, row)) for row in model.predict(path)]
    assert answers[:4] == ["000", "001", "011", "111"] and len(answers) == 5
    assert model.encode(path) == [0, 1, 3, 5, 7]
    assert model.encode(write("b.csv", "n,on\n10,1\n01,0\n")) == [5, 2]
    scores = model.evaluate(path)
    assert (scores["rows"], scores["accuracy"]) == (8, 1)
    # Of the four inputs that this row stands for, only n = 01 gives these outputs.
    assert model.evaluate(write("c.csv", "ok,gray,n,on\n1,01,XX,1\n"))["accuracy"] == 0.25
    with pytest.raises(InputError, match=r"line 3: '012' in column 'n'"):
        model.predict(write("d.csv", "on,n\n1,01\n1,012\n"))
    with pytest.raises(InputError, match="one cell for each of 'on', 'n'"):
        model.predict(write("e.csv", "1,0,1\n1,1,0\n"))


def test_a_wide_table_with_one_output_is_scored_on_what_its_rows_cover(write):
    rows = [("1" + "-" * 39, "", 1), ("01" + "-" * 38, "", "x"), ("00" + "-" * 38, "", 0)]
    path = write("a.csv", table("op,,hit", rows))
    model = learnsynth.train(path, jobs=1)
    assert model.predict(path)[[0, 2]].tolist() == ["1", "0"]
    assert model.design.netlist.used_inputs.tolist() == [39]
    assert model.evaluate(path)["accuracy"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,,y\n1,X,,1\n0,0,,0\nX,1,,0\n", r"line 2: .* is 0 at .*line 4"),
        ("a,b,y\n1,X,1\n0,0,0\nX,1,0\n", r"line 2: .* is 0 at .*line 4"),
        ("a,b,,y\n1,X,,1\n0,O,,0\n0,1,,0\n", r"line 3: 'O' in column 'b'.*--sample"),
        ("a,b,s,c\n0,0,0,0\n0,1,1,0\n1,0,1,0\n1,1,0,1\n", "--label once for each output"),
        ("a,b,c,d,e,y\n1,X,0,0,1,1\n0,1,1,X,0,0\n", "--specification .* --sample"),
        (pla_text("fd", [("001", "0"), ("010", "0"), ("111", "1")]).replace(".type fd\n", ""),
         "--specification .* --sample"),
    ],
)  # fmt: skip
def test_faulty_or_ambiguous_tables_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        learnsynth.train(write("a.txt", text), **QUICK)


@pytest.mark.parametrize("odd", [None, "-", "X"])
@pytest.mark.parametrize(("rows", "columns"), [(40, 3), (300, 4), (300, 9), (2000, 12)])
def test_samples_of_bits_stay_samples(rows, columns, odd, write):
    random = np.random.default_rng(rows + columns)
    bits = random.integers(0, 2, (rows, columns))
    cells = np.where(random.random(bits.shape) < 0.1 * bool(odd), str(odd), bits.astype(str))
    header = ",".join([*(f"c{n}" for n in range(columns)), "y"])
    text = table(header, np.column_stack([cells, bits[:, 0] ^ bits[:, 1] & bits[:, 2]]))
    assert not isinstance(taken(write("a.csv", text)), Cover)


def test_the_options_settle_the_reading(write):
    whole = write("a.csv", table("a,b,c,y", [(*row, row.sum() % 2) for row in all_rows(3)]))
    assert isinstance(taken(whole), Cover)
    for options in ({"specification": False}, {"class_weight": "balanced"}):
        assert not isinstance(taken(whole, **options), Cover)
    some = [("001", "0"), ("010", "0"), ("111", "1")]
    assert isinstance(taken(write("a.pla", pla_text("fr", some)), specification=True), Cover)
    untyped = write("b.pla", pla_text("fd", some).replace(".type fd\n", ""))
    assert taken(untyped, specification=False).labels.to_pylist() == ["0", "0", "1"]
    assert taken(untyped, specification=True).truth_table().labels.sum() == 1


def test_several_labels_of_a_sample_are_outputs():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"u": random.integers(0, 20, 400), "v": random.integers(0, 20, 400)})
    frame.insert(0, "high", frame.u > 9)
    frame["low"] = (frame.v < 5).astype(int)
    model = learnsynth.train(frame, label=["low", "high"], **QUICK)
    assert model.design.schema.encoding.input_names == ("u", "v")
    assert (model.predict(frame[["v", "u"]]) == frame[["low", "high"]].to_numpy()).all()
    assert model.evaluate(frame)["accuracy"] == 1
    with pytest.raises(InputError, match="column 'u' is not 0 or 1"):
        learnsynth.train(frame, label=["low", "u"], task="classification", **QUICK)


@pytest.mark.parametrize("free", [0, 0.5])
def test_a_decision_diagram_meets_its_table_in_any_order(free):
    random = np.random.default_rng(1)
    wanted = np.where(random.random((32, 3)) < free, -1, random.integers(0, 2, (32, 3)))
    for order in itertools.islice(itertools.permutations(range(5)), 0, None, 17):
        answers = evaluate(from_table(wanted, order), all_rows(5))
        assert ((answers == wanted) | (wanted < 0)).all()


def test_the_greedy_order_keeps_the_inputs_of_a_product_together():
    x = all_rows(8)
    wanted = (x[:, :4] & x[:, 4:]).any(axis=1).astype(np.int8)[:, None]
    assert len(from_table(wanted, greedy_order(wanted))) < len(from_table(wanted, range(8))) / 2


def test_a_table_is_no_larger_than_a_plain_case_statement(write):
    words = np.random.default_rng(0).integers(0, 32, 64)
    rows = [(f"{n:06b}", f"{word:05b}") for n, word in enumerate(words)]
    model = learnsynth.train(write("a.csv", table("n,word", rows)), **QUICK)
    items = "".join(f"6'b{n}: y = 5'b{word};\n" for n, word in rows)
    ports = "input [5:0] x, output reg [4:0] y"
    case = f"module c({ports}); always @* case (x) {items} endcase endmodule"
    plain = synthesize(case.encode(), "c", TARGETS["generic"]).figures["gates"]
    assert model.report["gates"] <= plain
    assert model.report["ands"] <= 3 * model.report["gates"]
    assert (evaluate(model.design.netlist, all_rows(6)) @ (1 << np.arange(5)) == words).all()
