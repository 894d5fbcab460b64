"""Each format gives what the same rows give as CSV, or as an array."""

import io
from datetime import datetime
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlwt
from PIL import Image
from pyarrow import parquet
from test_readers import CLEAN, understood

from learnsynth import InputError
from learnsynth.data.inference import fit_schema
from learnsynth.data.readers import read
from learnsynth.data.sources import read_inputs

HEADER = ["income", "weight", "city", "label"]
ROWS = [
    [12500, 1.5, "Zürich", "yes"],
    [900, None, "New York", "no"],
    [47000, -20.25, "Oslo", "no"],
    [3100, 8.75, "Zürich", "yes"],
]
COLUMNS = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
ARFF_HEAD = """% A survey
@RELATION survey
@ATTRIBUTE\tincome\tINTEGER [0, 99999]
@attribute 'weight' real % in kg
@attribute city{Oslo, 'New York', Zürich}
@attribute label {no,yes}

@data
"""
ARFF = ARFF_HEAD + "12500,1.5,Zürich,yes\n900, ?, 'New York', no\n% note\n47000,-20.25,Oslo,no\n"
ARFF += '3100,8.75,"Zürich",yes\n'
SPARSE = ARFF_HEAD + "{0 12500, 1 1.5, 2 Zürich, 3 yes}\n{0 900, 1 ?, 2 'New York'}\n"
SPARSE += "{0 47000, 1 -20.25}\n{0 3100,1 8.75,2 Zürich,3 yes}\n"


def saved(save):
    content = io.BytesIO()
    save(content)
    return content.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    return saved(book.save)


def ods():
    return saved(lambda file: pd.DataFrame(COLUMNS).to_excel(file, index=False, engine="odf"))


def zipped_again(content):
    """With its members in another order, as a general archiver leaves them."""

    def save(file):
        with ZipFile(io.BytesIO(content)) as old, ZipFile(file, "w") as new:
            for name in sorted(old.namelist()):
                new.writestr(name, old.read(name))

    return saved(save)


def as_parquet(**columns):
    return saved(lambda file: parquet.write_table(pa.table(columns), file))


SAVED_AS = {
    "arff": lambda: ARFF,
    "arff from Windows": lambda: ARFF.replace("\n", "\r\n").encode("cp1252"),
    "arff with tabs and comments": lambda: ARFF.replace("5,", "5\t").replace("no\n", "no%ok, 'y\n"),
    "arff with both kinds of row": lambda: ARFF.replace(
        "47000,-20.25,Oslo,no", "{0 47000, 1 -20.25} % sparse"
    ),
    "sparse arff": lambda: SPARSE,
    "xlsx": lambda: xlsx(data=[HEADER, *ROWS]),
    "xlsx with notes, a title and a margin": lambda: xlsx(
        notes=[["About"], ["this survey"]],
        data=[[], [None, "Survey"], [], *([None, *row] for row in [HEADER, *ROWS])],
    ),
    "xlsx with numbers as text": lambda: xlsx(
        data=[HEADER, *([str(cell or "#N/A") for cell in row] for row in ROWS)]
    ),
    "xls": lambda: xls([HEADER, *ROWS]),
    "ods": ods,
    "ods zipped again": lambda: zipped_again(ods()),
    "parquet": lambda: as_parquet(**COLUMNS),
    "parquet with decimals, bytes and lists": lambda: as_parquet(
        extra=[[1]] * 4,
        **COLUMNS
        | {
            "weight": [cell and Decimal(cell) for cell in COLUMNS["weight"]],
            "city": [cell.encode() for cell in COLUMNS["city"]],
        },
    ),
    "parquet from a filtered frame": lambda: (
        pd.DataFrame(COLUMNS, [7, 2, 9, 3]).astype({"city": "category"}).to_parquet()
    ),
    "parquet with a named index": lambda: pd.DataFrame(COLUMNS).set_index("income").to_parquet(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_in_another_format(form, write):
    assert understood(write("a", SAVED_AS[form]())) == understood(write("clean.csv", CLEAN))


def test_arff_keeps_long_integers_and_its_declared_types(write):
    head = "@relation r\n@attribute a integer\n@attribute b {1,2}\n@attribute c date 'yyyy-MM-dd'\n"
    rows = f"{2**63 + 1},1,2024-01-01,x\n0,2,2024-01-01,y\n"
    data = read(write("a.arff", f"{head}@attribute label string\n@data\n{rows}"))
    schema, left_out = fit_schema(data)
    assert schema.encode(data).tolist() == [[2**63 + 1, 0], [0, 1]]
    assert (schema.encoding.layout[1].kind, left_out) == ("category", {"c": "a time"})


def test_arff_rows_have_weights(write):
    rows = "1,2,'50% {sure}',no,{5}\n{0 2, 3 yes} {0.5} % note\n3,2,Oslo,no\n"
    data = read(write("a.arff", ARFF_HEAD + rows))
    assert data.weights.tolist() == [5, 0.5, 1]
    assert data.columns["city"].to_pylist() == ["50% {sure}", "Oslo", "Oslo"]


def test_a_sheet_is_named_after_its_file(write):
    path = write("a.xlsx", xlsx(train=[HEADER, *ROWS], test=[["when"], [datetime(2024, 1, 2, 3)]]))
    assert read(path.with_name("a.xlsx#test")).columns["when"][0].as_py() == "2024-01-02 03:00:00"
    with pytest.raises(InputError, match="no sheet 'Test'; it has 'train', 'test'"):
        read(path.with_name("a.xlsx#Test"))


FAULTS = {
    "line 10: expected 4 values": lambda: ARFF_HEAD + "1,2,Oslo,no\n1,2,New York,no\n",
    "line 10: 'x' in column 'income'": lambda: (
        ARFF_HEAD + "1,2,Oslo,no\nx,2,Oslo,yes\n" + 10 * "1,2,Oslo,no\n"
    ),
    "line 3: expected @attribute": lambda: ARFF.replace("INTEGER", "relational"),
    "no rows after @data": lambda: ARFF_HEAD,
    "sheets 'a', 'b' each hold a table": lambda: xlsx(a=[HEADER, *ROWS], b=[HEADER, *ROWS[:2]]),
    "row 15: '#DIV/0!' in column 'income'": lambda: xlsx(
        data=[[], HEADER, *ROWS * 3, ["#DIV/0!", *ROWS[0][1:]]]
    ),
    "has no rows": lambda: xlsx(data=[]),
    "the Parquet file is damaged": lambda: as_parquet(**COLUMNS)[:-20],
    "this is JSON": lambda: '[{"a": 1, "label": "x"},\n{"a": 2, "label": "y"}]',
    "this is LIBSVM": lambda: "+1 1:0.5 2:1 3:0\n-1 1:0.1 2:0 3:1\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file_and_place(message, write):
    with pytest.raises(InputError, match=rf"faulty\b.*{message}"):
        understood(write("faulty", FAULTS[message]()))


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_gap_among_the_labels_of_a_frame_is_no_class(gap):
    data, *_ = read_inputs(np.eye(3), pd.Series(["nan", "cat", gap], dtype=object))
    with pytest.raises(InputError, match="row 3: the label is missing"):
        fit_schema(data)


def test_files_of_several_formats_are_joined(write):
    files = [
        write("a", CLEAN),
        write("b", as_parquet(**COLUMNS)),
        write("c", CLEAN.split("\n", 1)[1]),
    ]
    data, _, _ = read_inputs(files)
    assert fit_schema(data)[0].encode(data).tolist() == understood(files[0])[1] * 3


GREY = np.random.default_rng(0).integers(0, 256, (4, 3, 5), np.uint8)
NAMES = ["cat/1.png", "cat/2.BMP", "dog/a.tif", "dog/b.pgm"]


@pytest.fixture
def pets(tmp_path):
    for name, pixels in zip(NAMES, GREY, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).convert("RGB" if "BMP" in name else "L").save(tmp_path / name)
    for clutter in ("README.txt", "cat/._1.png", "dog/Thumbs.db"):
        (tmp_path / clutter).write_text("not an image")
    return tmp_path


def test_a_folder_for_each_class(pets):
    _, values, labels = understood(pets)
    assert (values, labels) == (GREY.reshape(4, 15).tolist(), ["cat", "cat", "dog", "dog"])
    schema, _ = fit_schema(read(pets))
    assert schema.encode(read(pets / "dog")).tolist() == values[2:]
    assert schema.encode(read(pets / "cat/2.BMP")).tolist() == values[1:2]


def test_colour_is_kept_and_later_images_are_made_to_suit(pets):
    grey_schema, _ = fit_schema(read(pets))
    red_on_clear = np.zeros((3, 5, 4), np.uint8)
    red_on_clear[0, 0] = 255, 0, 0, 255
    Image.fromarray(red_on_clear).save(pets / "cat/3.png")
    assert grey_schema.encode(read(pets / "cat/3.png")).tolist() == [[76] + [255] * 14]
    schema, _ = fit_schema(read(pets))
    values, tripled = schema.encode(read(pets)).tolist(), GREY.reshape(4, 15).repeat(3, 1).tolist()
    assert values == [*tripled[:2], [255, 0, 0] + [255] * 42, *tripled[2:]]
    assert schema.encode(read(pets / "dog")).tolist() == tripled[2:]


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("dog/c.png", (3, 5), r"c\.png: it has 3 x 5 pixels, and .*1\.png has 5 x 3"),
        ("stray.png", (5, 3), "stray.png: this image lies beside the folders"),
        ("cat/more/c.png", (5, 3), "cat: it holds folders"),
    ],
)
def test_a_folder_that_could_be_misread_is_refused(name, size, message, pets):
    (pets / name).parent.mkdir(exist_ok=True)
    Image.new("L", size).save(pets / name)
    with pytest.raises(InputError, match=message):
        read(pets)
