"""Seeded random tables survive training, saving and loading."""

import csv
from datetime import datetime, timedelta
from random import Random

import pytest
from test_fuzzing import ROUNDS

import learnsynth

ODD_TEXTS = [
    *("a b", "x,y", 'said "no"', "é", "e\N{COMBINING GRAVE ACCENT}", "温度", "🍐", "module", "*/"),
    *("back\\slash", "<b>", "{{ 7 }}", "%s", "7up", "-x", "a=b", "\N{LINE SEPARATOR}".join("cd")),
]
# For each kind of column, its --type and how to make a cell.
KINDS = [
    (None, lambda random: random.randint(-99, 99)),
    (None, lambda random: random.getrandbits(64)),
    (None, lambda random: -random.getrandbits(63)),
    (None, lambda random: random.gauss(0, 1) * 10.0 ** random.choice([-9, 0, 12])),
    (None, lambda random: random.gauss(1e-200, 1e-201)),
    (None, lambda random: random.choice([0.25, -7.5, 1e30, "inf"])),
    (None, lambda random: random.choice(["true", "False", "TRUE"])),
    (None, lambda random: random.choice(ODD_TEXTS[:9])),
    (None, lambda random: f"{random.getrandbits(5):08b}"),
    (None, lambda random: f"0x{random.getrandbits(70):018x}"),
    (None, lambda random: f"id {random.getrandbits(40)}"),
    (None, lambda random: ""),
    ("category", lambda random: random.choice(["1", "01", "1.5", "-2"])),
    ("bits", lambda random: random.getrandbits(11)),
    ("number", lambda random: datetime(2020, 1, 1) + timedelta(seconds=random.getrandbits(25))),
]
LABELS = [ODD_TEXTS, ["-1", "0", "2.5", "10"], ["NA", "null", "yes"], ["True", "False"]]


def write_table(path, random):
    """Gives the columns' types and the labels. The first column tells all rows apart."""
    kinds = [("number", None), *random.sample(KINDS, random.randint(4, len(KINDS)))]
    *names, label = random.sample(ODD_TEXTS, len(kinds) + 1)
    classes = random.choice(LABELS)
    labels = [*classes[:2], *random.choices(classes, k=random.randint(20, 40))]
    gaps = [random.choice([0, 0.2]) for _ in kinds[1:]]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*names, label])
        for row, answer in enumerate(labels):
            cells = [
                random.choice(["", "NA"]) if random.random() < share else make(random)
                for (_, make), share in zip(kinds[1:], gaps, strict=True)
            ]
            writer.writerow([3 * row, *cells, answer])
    return {name: kind for name, (kind, _) in zip(names, kinds, strict=True) if kind}, labels


@pytest.mark.parametrize("seed", range(ROUNDS // 15))
def test_a_loaded_model_encodes_and_answers_as_the_trained_one(seed, tmp_path):
    table, run = tmp_path / "table.csv", tmp_path / "run"
    types, labels = write_table(table, Random(seed))
    trained = learnsynth.train(table, types=types, learner="id3", min_accuracy=1)
    trained.save(run)
    loaded = learnsynth.load(run)
    assert loaded.design.schema.encoding.layout == trained.design.schema.encoding.layout
    assert (loaded.classes, loaded.report) == (trained.classes, trained.report)
    assert loaded.predict(table).tolist() == trained.predict(table).tolist() == labels
    assert loaded.encode(table) == trained.encode(table)
    assert (run / "report.html").exists()
