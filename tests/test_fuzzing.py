"""Seeded property tests of the readers. A damaged file is read or refused, and never crashes."""

import csv
import io
import json
import os
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from test_formats import ARFF, SPARSE
from test_ports import PORTS, plant
from test_readers import CLEAN, SAVED_AS, idx, npz, understood

from learnsynth import InputError
from learnsynth.data.inference import fit_schema
from learnsynth.data.ports import Ports, read_ports
from learnsynth.data.readers import read
from learnsynth.data.sources import open_examples, open_source
from learnsynth.hardware.model_json import from_json

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
PIECES = [
    *(bytes([octet]) for octet in b"\n\r\t ,;|\"'#%{}.-~?@=[]019e\\\0\xff"),
    *(b"0x", b"1e999", b"9" * 30, b"nan", b"inf", b".i 1\n", b"\xef\xbb\xbf", b"\xc2\xa0", b"true"),
]
IMAGES = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
SAMPLES = {
    "csv": CLEAN.encode(),
    "semicolons": SAVED_AS["grouped by points"].encode(),
    "spaces": SAVED_AS["runs of spaces"].encode(),
    "words": b"0x1F,0101,-3,a\n0xA0,1100,18446744073709551615,b\n",
    "arff": ARFF.encode(),
    "sparse arff": SPARSE.encode(),
    "pla": b".i 3\n.o 2\n.ilb a b c\n.type fr\n1-0 1~\n011 -0\n000 01\n.e\n",
    "npz": npz(X=IMAGES, y=[0, 1, 0, 1]),
    "idx": idx(IMAGES),
}


def damaged(content, random):
    for _ in range(random.randint(1, 4)):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 0, 1, 1, 5, 40])
        copied = content[random.randrange(len(content) + 1) :][:20]
        content = content[:start] + random.choice([*PIECES, b"", copied]) + content[end:]
    return content


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_damaged_file_is_read_or_refused(kind, write):
    random = Random(kind)
    write("labels", idx(np.uint8([0, 1, 0, 1])))
    clean, _ = fit_schema(open_examples(write("images", SAMPLES[kind]), ()))
    for _ in range(ROUNDS):
        path = write("images", damaged(SAMPLES[kind], random))
        with suppress(InputError):
            data = open_examples(path, ())
            schema, _ = fit_schema(data)
            assert len(schema.encode_labelled(data)[0]) == len(data) > 0
            assert data.locate(len(data) - 1).startswith(str(path))
        with suppress(InputError):
            data = open_examples(path, clean.names)
            assert clean.encode(data).shape == (len(data), len(clean.encoding.fields))


def test_damaged_ports_are_used_or_refused(write):
    random, data = Random(0), read(write("plant.csv", plant()[0]))
    for _ in range(3 * ROUNDS):
        with suppress(InputError):
            ports = Ports.of(read_ports(write("ports", damaged(PORTS.encode(), random))))
            schema, _ = fit_schema(data, ports=ports)
            words = schema.encoding.port_values(schema.encode(data))
            assert max(words) >> schema.encoding.width == 0


def test_a_damaged_model_answers_or_is_refused(write):
    random, rows = Random(0), read(write("plant.csv", plant()[0]))
    text = (Path(__file__).with_name("saved_runs") / "format-2/model.json").read_text()
    for _ in range(3 * ROUNDS):
        parent = document = json.loads(text)
        while True:
            key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.8):
                break
            parent = parent[key]
        parent[key] = random.choice([None, -1, 0, 1, 65, 10**30, 0.5, "", "y", True, [], [1], {}])
        with suppress(InputError):
            design = from_json(json.dumps(document).encode(), "model.json")
            assert len(design.answers(design.schema.encode(rows))) == len(rows)


def random_table(random):
    """Columns of values, the label last."""
    words = ["red", "a b", "x,y", "p;q", 'said "no"', "é", "7up", "#1", "a|b"]
    makers = [
        lambda: random.randint(-5, 10 ** random.randint(1, 18)),
        lambda: round(random.gauss(0, 900), 2),
        lambda: random.choice(words),
    ]
    count = random.randint(12, 19)
    chosen = [makers[0], *random.choices(makers, k=random.randint(1, 4))]
    columns = {
        f"in {n}": [
            make() if not (row and n) or random.random() < 0.9 else None for row in range(count)
        ]
        for n, make in enumerate(chosen)
    }
    return columns | {"label": [("no", "yes, sir")[row % 2] for row in range(count)]}


def as_someone_saves_it(columns, has_header, random):
    separator, mark = random.choice(
        [*zip(",;\t| ", ".....", strict=True), *zip(",;\t ", ",,,,", strict=True)]
    )
    gap = random.choice(["NA", "?", "null"] + [""] * (separator != " "))

    def spelt(cell):
        return gap if cell is None else str(cell).replace(".", mark)

    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = random.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    if has_header:
        writer.writerows([*random.choice([[], [["Survey"], []]]), list(columns)])
    for row in zip(*columns.values(), strict=True):
        writer.writerows([map(spelt, row)] + [[]] * (random.random() < 0.05))
    return text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_a_random_table_reads_the_same_however_it_is_saved(write):
    for seed in range(ROUNDS):
        random = Random(seed)
        columns = random_table(random)
        content = as_someone_saves_it(columns, random.random() < 0.7, random)
        data = open_source(columns)
        expected = fit_schema(data)[0].encode(data).tolist(), columns["label"]
        assert understood(write("table", content))[1:] == expected, content
