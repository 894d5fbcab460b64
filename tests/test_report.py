import io
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from scipy.stats import binomtest
from sklearn import metrics
from support import all_rows, design_around, evaluate, random_bits, random_netlist, rare_class

import learnsynth
from learnsynth._utils.statistics import wilson_interval
from learnsynth.logic.builder import Builder
from learnsynth.report.influence import influence
from learnsynth.report.metrics import score
from learnsynth.report.schematic import equations, gates_of, schematic_of
from learnsynth.report.terminal import evaluation_lines, training_lines

SAVED_RUNS = Path(__file__).with_name("saved_runs")
MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}</svg>&amp;"]

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# It opens the report in a frame of a desk's and of a phone's width, and notes what was drawn.
VIEWER = """<body><script>
const drawn = [];
for (const width of [1100, 380]) {
  const frame = Object.assign(document.createElement("iframe"), {width, src: "report.html"});
  frame.onload = () => {
    const page = frame.contentDocument, all = (kind) => [...page.querySelectorAll(kind)];
    drawn.push({
      text: page.body.innerText,
      tags: all("*").map((each) => each.localName),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      images: all("img").map((each) => each.naturalWidth),
      gates: all(".schematic use").map((each) => each.getBoundingClientRect().width),
    });
    document.body.dataset.drawn = JSON.stringify(drawn);
  };
  document.body.append(frame);
}
</script>"""


def in_chromium(run, folder):
    """What the browser makes of the report, away from its run."""
    names = ("chromium", "chromium-browser", "google-chrome")
    browser = next(filter(None, map(shutil.which, names)), None)
    assert browser, "Chromium is missing; `make test` installs it"
    shutil.copy(run / "report.html", folder)
    (folder / "viewer.html").write_text(VIEWER)
    flags = CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={folder / 'profile'}", folder / "viewer.html"]
    page = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout
    drawn = json.loads(BeautifulSoup(page, "html.parser").body["data-drawn"])
    assert [(each["overflow"], each["fetched"]) for each in drawn] == [(0, 0)] * 2
    return drawn[0]


def page_of(run):
    return BeautifulSoup((run / "report.html").read_bytes(), "html.parser")


def confusion_in(page):
    rows = page.select(".confusion > tr")[:-1]
    return [[int(cell.text.replace(",", "")) for cell in row("td")] for row in rows]


def test_the_page_shows_the_figures_of_the_run(orchard):
    page, report = page_of(orchard.run), learnsynth.load(orchard.run).report
    tiles = [each.text for each in page.select(".tiles b")]
    commonest = max(map(orchard.labels.count, orchard.labels))
    assert tiles == ["100.00%", f"{commonest}.00%", f"{report['gates']} gates", "verified"]
    assert "96.3% to 100.0%" in page.select_one(".tiles").text
    assert confusion_in(page) == metrics.confusion_matrix(orchard.labels, orchard.labels).tolist()
    fields = [[cell.text for cell in row("td")] for row in page.select(".fields tr")[1:]]
    assert fields[1] == [
        "x[6:5]",
        "colour",
        "0 = “green”, 1 = “pale yellow”, 2 = “red”; 3 for any other",
    ]
    assert fields[2][2].startswith("value + 3, clamped from 0 to 63")
    stages = [int(row("td")[1].text) for row in page.select(".stages tr")]
    assert sum(stages) == len(page.select(".schematic use")) > 0
    assert "mapped-asic.v against the model" in page.text and "cocotb" in page.text


def test_the_page_follows_the_run(cli, run_copy):
    verilog = run_copy / "circuit.v"
    verilog.write_text(re.sub(r"assign y = ", "assign y = ~", verilog.read_text()))
    cli("verify", run_copy, "--rows", 1, status=1)
    assert page_of(run_copy).select_one(".tiles .failed").text == "differs"


def test_the_users_text_stays_text_in_a_browser(tmp_path):
    kinds = np.random.default_rng(0).integers(0, 3, 200)
    texts = np.array(MARKUP)[kinds].tolist()
    long_name = "w" * 300
    columns = {MARKUP[0]: texts, long_name: [f"id {row}" for row in range(200)], MARKUP[1]: texts}
    model = learnsynth.train(columns, learner="id3")
    model.attach({"notes": [MARKUP[2] + "\x1b[2J"]}, {})
    model.save(tmp_path / "run")
    drawn = in_chromium(tmp_path / "run", tmp_path)
    assert all(text in drawn["text"] for text in MARKUP) and long_name in drawn["text"]
    assert not {"script", "img"} & set(drawn["tags"])
    assert drawn["gates"] and min(drawn["gates"]) > 10
    card = BeautifulSoup(model._repr_html_(), "html.parser")
    assert MARKUP[0] in card.text and not card(["script", "img"])
    assert f"{'note':<20}{MARKUP[2]}[2J" in training_lines(model.figures, "run")


def test_the_page_of_a_wide_table_lists_the_fields_that_are_read(tmp_path):
    bits = random_bits(60, 1001)
    columns = {f"c{place}": cells for place, cells in enumerate(bits.T)}
    learnsynth.train(columns, bits[:, -1], learner="id3").save(tmp_path)
    page = page_of(tmp_path)
    assert [row.td.text for row in page.select(".fields tr")[1:]] == ["x[1000]"]
    assert "model.json has all 1,001" in page.text


def test_a_heat_map_shows_the_pixels_that_decide(tmp_path):
    images = 255 * random_bits(400, 40).reshape(-1, 5, 8)
    learnsynth.train(images, images[:, 1, 6] & images[:, 3, 2], learner="id3").save(
        tmp_path / "run"
    )
    assert in_chromium(tmp_path / "run", tmp_path)["images"] == [8]
    page = page_of(tmp_path / "run")
    picture = np.array(Image.open(io.BytesIO(b64decode(page.img["src"].partition(",")[2]))))
    assert np.argwhere((picture != picture[0, 0]).any(axis=2)).tolist() == [[1, 6], [3, 2]]
    assert "x[8*i +: 8]" in page.text
    # With no test rows, the matrix is of the rows of the estimate.
    (right, wrong), _ = matrix = confusion_in(page)
    assert "estimated accuracy" in page.text and wrong == 0 < right < np.sum(matrix) < 60


def test_the_page_of_a_detector_has_its_curves(tmp_path):
    options = {"score": True, "positive": 1, "max_fpr": 0.2, "reject_rate": 0.1, "effort": 0.1}
    model = learnsynth.train(*rare_class(1500), test=rare_class(300, 1), max_ands=80, **options)
    model.save(tmp_path)
    page, test = page_of(tmp_path), model.report["test"]
    roc, _ = page.select("svg.chart")
    point = roc.select_one(".points .marked")
    assert float(point["cx"]) / 620 == pytest.approx(test["false_positive_rate"], abs=1e-3)
    assert 1 - float(point["cy"]) / 260 == pytest.approx(test["true_positive_rate"], abs=1e-3)
    assert "--score --positive 1 --max-fpr 0.2 --reject-rate 0.1" in page.text

    rows, labels = rare_class(300, 1)
    answers = model.predict(rows, reject=False).astype(int)
    recall, fpr = metrics.recall_score(labels, answers), answers[labels == 0].mean()
    rates = f"recall {recall:.2%} for '1' at a false-positive rate of {fpr:.2%}"
    auc = f"{metrics.roc_auc_score(labels, model.scores(rows)):.4f}"
    assert rates in page.text
    assert {f"operating point     {rates}", f"{'AUC':<20}{auc}"} <= set(evaluation_lines(test))


def test_the_page_gives_the_options_as_they_are_typed(tmp_path):
    columns = dict(zip("abcd", random_bits(60, 4).T, strict=True))
    learnsynth.train(columns, label=["c", "d"], specification=False, learner="id3").save(tmp_path)
    assert "--sample --label c --label d --learner id3" in page_of(tmp_path).text


def test_a_run_of_an_earlier_release_gets_a_page(tmp_path):
    model = learnsynth.load(SAVED_RUNS / "format-1")
    model.save(tmp_path)
    page = page_of(tmp_path)
    assert [each.text for each in page.select(".tiles b")] == ["100.00%", "6 gates", "not verified"]
    assert "random rows" in page.text and "6 gates, depth 3" in model._repr_html_()


@pytest.mark.parametrize("run", sorted(SAVED_RUNS.iterdir()), ids=lambda run: run.name)
def test_a_saved_report_gains_and_loses_no_key(run):
    later = {"of_a_later_release": {"figure": None}, "unknown": 1, "stated": []}
    saved = json.loads((run / "report.json").read_bytes()) | later
    model = learnsynth.load(run)
    model.attach(later, {})
    assert json.loads(model.figures.to_json()) == model.report == saved
    assert (model.figures.gates, model.figures.unknown) == (saved["gates"], later)


def test_a_damaged_report_costs_the_page_and_not_the_circuit(run_copy, caplog):
    model = learnsynth.load(run_copy)
    model.attach({"minimising": None}, {})
    model.save(run_copy)
    assert "report.html is left out" in caplog.text and not (run_copy / "report.html").exists()
    assert learnsynth.load(run_copy).classes == model.classes


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (1, 1), (83, 100), (9_999, 10_000)])
def test_the_interval_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert wilson_interval(right / rows, rows) == pytest.approx(list(expected))


def test_the_baseline_of_many_outputs_is_their_commonest_pattern():
    labels = np.array([[0] * 5] * 2 + [[1, 0, 0, 0, 1]] * 3 + [[1, -1, -1, 0, 1]], np.int8)
    figures = score(design_around(random_netlist(0)), random_bits(6, 7), labels)
    assert figures["majority_accuracy"] == 4 / 6


@pytest.mark.parametrize("work", [10**9, 1_000])
def test_influence_is_the_chance_that_an_input_changes_the_answer(work, monkeypatch):
    monkeypatch.setattr("learnsynth.report.influence._MAX_WORK", work)
    builder = Builder(5)
    a, b, c, _, e = map(builder.input, range(5))
    design = design_around(builder.finish([builder.xor(a, builder.and_(b, c)), e]))
    expected = {"x0": 1 / 2, "x1": 1 / 4, "x2": 1 / 4, "x4": 1 / 2}
    assert influence(design, None)["columns"] == pytest.approx(expected, abs=0.03)
    rows = all_rows(5)[all_rows(5)[:, 2] == 1]
    expected |= {"x1": 1 / 2, "x2": 0}
    assert influence(design, rows)["columns"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_equations_and_schematic_are_the_circuit(seed):
    netlist, rows = random_netlist(seed, nodes=2), all_rows(7)
    circuit, expected = gates_of(design_around(netlist)), evaluate(netlist, rows)
    # As 0 and -1, so that Python's ~ inverts them.
    signals = {"0": 0, **{f"x{index}": -bits.astype(int) for index, bits in enumerate(rows.T)}}
    for name, expression in equations(circuit):
        signals[name] = eval("-1" if expression == "1" else expression, {}, signals)

    parts, levels = schematic_of(circuit).parts, {}
    operators = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor}
    for part in parts:
        pins = [levels[source] ^ -inverted for source, inverted, _ in part.pins]
        pins = pins or [signals[part.label]]
        levels[part] = operators[part.kind](*pins) if part.stage else pins[0]
    drawn = {part.label: levels[part] for part in parts if part.kind == "output"}
    for bit, wanted in enumerate(-expected.T.astype(int)):
        assert (signals[f"y[{bit}]"] == wanted).all() and (drawn[f"y[{bit}]"] == wanted).all()
    for one, other in combinations(parts, 2):
        assert one.x != other.x or abs(one.y - other.y) >= (one.height + other.height) / 2 - 1
