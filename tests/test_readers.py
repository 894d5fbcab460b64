import gzip
import io
import struct
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import learnsynth
from learnsynth import InputError
from learnsynth._utils.errors import LIMITS
from learnsynth.data.cells import trimmed, without
from learnsynth.data.inference import fit_schema
from learnsynth.data.readers import read

CLEAN = (
    "income,weight,city,label\n"
    "12500,1.5,Zürich,yes\n900,,New York,no\n47000,-20.25,Oslo,no\n3100,8.75,Zürich,yes\n"
)
SEMICOLONS = CLEAN.replace(",", ";")
SPACED = CLEAN.replace(",,", ",NA,").replace(",", " ").replace("New York", '"New York"')
SAVED_AS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Survey of 2024\n\n" + CLEAN,
    "title with details": "Survey,,,\nExported by,Ann,,\nRows,4,,\n,,,\n" + CLEAN,
    "pasted together": CLEAN.replace("47000", CLEAN.partition("\n")[0] + "\n47000"),
    "spaces": SPACED,
    "runs of spaces": "".join(f"  {line} \n" for line in SPACED.replace(" ", " \t ").splitlines()),
    "runs of tabs": SPACED.replace(" ", "\t").replace("900\t", "900\t\t").replace("w\tY", "w Y"),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "header as a comment": "# " + SPACED,
    "comment with commas": "# made by x, rev 2, at noon, Monday\n" + CLEAN,
    "comment among the rows": CLEAN.replace("47000", "# second day\n47000"),
    "settings as wide as the table": "Model,MSO54,Serial,B01\nProbe,x10,Mode,Sample\n\n" + CLEAN,
    "units": CLEAN.replace("label\n", "label\nEUR,kg,,\n"),
    "units in words": CLEAN.replace("label\n", "label\neuros,kilos,name,answer\n"),
    "total as a label": CLEAN + "63500,-10,,Total\n",
    "no units": CLEAN.replace("label\n", "label\n-,-,,\n"),
    "units in brackets": CLEAN.replace("label\n", "label\n[EUR],[kg],[-],[-]\n"),
    "separator after the rows only": CLEAN.replace("s\n", "s,\n").replace("no\n", "no,\n"),
    "separator after some rows": CLEAN.replace("no\n", "no,\n"),
    "total": CLEAN + "Total,-10,,\n",
    "summary and notes": CLEAN + "\nSum:,-10,,\nMax,8.75,,\n,,,\nSource: a survey,,,\n(4 rows)\n",
    "time stamps": "".join(
        f"09:00:0{n}.120 -> {line}\n" for n, line in enumerate(CLEAN.split("\n"))
    ),
    "time stamps in brackets": "".join(
        f"[2024-01-31 09:00:00.120] {line}\r\n"
        for line in ["Booting", *CLEAN.replace("47000", "Sensor ready\n47000").splitlines(), "52,1"]
    ),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "many empty columns": CLEAN.replace("\n", ",,,,,,\n"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped by commas": CLEAN.replace("12500", '"12,500"'),
    "grouped by points": SEMICOLONS.replace(".", ",").replace("12500", "12.500"),
    "grouped by spaces": SEMICOLONS.replace(".", ",").replace("12500", "12\N{NO-BREAK SPACE}500"),
    "grouped by apostrophes": CLEAN.replace("47000", "47'000"),
    "one decomposed accent": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}", 1),
}


def understood(path):
    data = read(path)
    schema, _ = fit_schema(data)
    values, labels = schema.encode_labelled(data)
    return schema.encoding.input_names, values.tolist(), [schema.classes[i] for i in labels]


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def workbook():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    return buffer.getvalue()


def test_a_clean_table(write):
    names, values, labels = understood(write("a.csv", CLEAN))
    income, _, missing, city = np.array(values).T.tolist()
    assert names == ("income", "weight", "city")
    assert (income, missing, city) == ([12500, 900, 47000, 3100], [0, 1, 0, 0], [2, 0, 1, 2])
    assert labels == ["yes", "no", "no", "yes"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it(form, write):
    assert understood(write("a.csv", SAVED_AS[form])) == understood(write("clean.csv", CLEAN))


def test_a_table_without_a_header_keeps_its_first_row(write):
    names, *rows = understood(write("a.csv", CLEAN.partition("\n")[2]))
    assert names == ("column1", "column2", "column3")
    assert tuple(rows) == understood(write("clean.csv", CLEAN))[1:]


def test_a_later_file_keeps_every_row_and_its_only_column(write):
    assert len(read(write("a.csv", "red,,\nblue,1,2\nred,3,4\n"), {"a", "b", "c"})) == 3
    for cells in (["New York", "San Jose"], ["1,5", "2,25"]):
        assert len(read(write("a.csv", "\n".join(["a", *cells])), {"a", "label"}).columns["a"]) == 2


def test_a_model_without_names_takes_a_header_but_not_a_faulty_first_row(write):
    schema, _ = fit_schema(read(write("a.csv", "1,2,x\n3,4,y\n")))
    assert schema.encode(read(write("b.csv", "p,q\n3,2\n1,4\n"), schema.names)).shape == (2, 2)
    with pytest.raises(InputError, match="line 1: '#REF!' in column 'column1' is not a number"):
        schema.encode(read(write("c.csv", "#REF!,2\n3,2\n1,4\n"), schema.names))


def test_rows_are_dropped_and_cells_trimmed_across_chunks():
    cells = pa.chunked_array([["a b", "c"], [], ["d", " e\N{NO-BREAK SPACE}", ""], ["f"]])[1:]
    assert trimmed(cells).to_pylist() == ["c", "d", "e", "", "f"]
    assert without(cells, np.array([0, 0, 1, 1, 0], bool)).to_pylist() == ["c", "d", "f"]


def npz_promising(*shape):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open("X.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("what", "limit", "content"),
    [
        ("rows", 3, CLEAN),
        ("columns", 3, CLEAN),
        ("values", 15, CLEAN),
        ("bytes", 9, CLEAN),
        ("bytes", 999, gzip.compress(CLEAN.encode() * 50)),
        ("rows", LIMITS["rows"], npz_promising(10**12, 10)),
        ("outputs", LIMITS["outputs"], ".i 2\n.o 5000\n"),
        ("cubes", 1, ".i 2\n.o 1\n1- 1\n-1 1\n"),
    ],
)
def test_input_past_a_limit_is_refused(what, limit, content, write, monkeypatch):
    monkeypatch.setitem(LIMITS, what, limit)
    with pytest.raises(InputError, match=f"{what} is over the limit of {limit:,}"):
        learnsynth.train(write("large", content))


def test_row_names_from_r_are_a_column_of_their_own(write):
    data = read(write("a.csv", '"a","label"\n"1",5,"x"\n"2",6,"y"\n'))
    assert data.columns["a"].to_pylist() == ["5", "6"]


@pytest.mark.parametrize("squeeze", [bytes, gzip.compress])
def test_npz_and_idx_images(squeeze, write):
    images, labels = np.arange(24, dtype=np.uint8).reshape(4, 2, 3), np.uint8([7, 3, 3, 7])
    write("t-labels-idx1-ubyte.gz", gzip.compress(idx(labels)))
    for name, content in (("a.npz", npz(X=images, y=labels)), ("t-images-idx3-ubyte", idx(images))):
        _, values, classes = understood(write(name, squeeze(content)))
        assert (values, classes) == (images.reshape(4, 6).tolist(), ["7", "3", "3", "7"])


@pytest.mark.parametrize(
    "text",
    [
        ".i 3\n.o 2\n1-0 1~\n011 -0\n.e\n",
        "# note\r\n.i 3\r\n.o 2\r\n.p 99\r\n1-0|1~\r\n011|-0 # note\r\n",
        ".i 3\n.o 2\n4 2 0\n 1~\n011\n20\n.end\nnot read\n",
        ".i 3\n.o 2\n.phase 01\n.symbolic a b ; ;\n.symbolic-output f ; ;\n1-0 1~\n011 -0\n",
    ],
)
def test_spellings_of_one_pla(text, write):
    cover = read(write("any-name.txt", text))
    assert (cover.type, cover.is_sample) == ("fd", False)
    assert cover.inputs.tolist() == [[1, 2, 0], [0, 1, 1]]
    assert cover.outputs.tolist() == [[1, 3], [2, 0]]


NUMBERS = "a,label\n" + "1,x\n2,y\n" * 10
FAULTS = {
    "the file is empty": " \n",
    "a header and no rows": "a,b,label\n",
    "line 22: 3 cells, where other rows have 2": NUMBERS + "1,2,x\n",
    "line 22: '#DIV/0!' in column 'a' is not a number": NUMBERS + "#DIV/0!,x\n",
    "line 22: the label is missing": NUMBERS + "1,\n",
    "line 22: a quote is opened and not closed": NUMBERS + '1,"x\n2,y\n3,x\n',
    "2 columns of the header are named 'a'": "a,a,label\n1,2,x\n3,4,y\n",
    "may have a decimal comma or grouped digits": "a;label\n1,234;x\n5,678;y\n",
    "every row has the label 'x'": "a,label\n1,x\n2,x\n",
    "line 32: 'inf' in column 'label' is infinite": "a,label\n"
    + "".join(f"{n},{n}.5\n" for n in range(30))
    + "1,inf\n",
    "classes is over the limit of 1,024": "a,label\n" + "".join(f"1,c{n}\n" for n in range(1100)),
    "line 3: '1.250' in column 'a' may have a decimal point or grouped": "a;b\n900;x\n1.250;y\n",
    "line 25: 'x' in column 'a'": NUMBERS + "\n1,x\n,\nx,y\n",
    "only one column": "a\n1\n2\n",
    "gzip data is damaged": gzip.compress(NUMBERS.encode())[:-9],
    "NUL bytes": b"\x7fELF\0\0\0\x8d",
    "cannot be read as a spreadsheet": workbook(),
    "cannot be read as .npy": b"\x93NUMPY\x01\0",
    "an .npz needs an array 'y'": npz(images=np.ones((2, 2))),
    "it holds Python objects": npz(X=np.array([[None]]), y=[1]),
    r"X has 2 rows, and y has shape \(3,\)": npz(X=np.ones((2, 2)), y=[1, 2, 3]),
    "the file is damaged or cut short": npz(X=np.ones((2, 2)))[:-30],
    "cannot be read as .npz": npz(X=np.ones((2, 2))).replace(b"NUMPY", b"OTHER"),
    "the header promises 24 bytes; it has 23": idx(np.ones((2, 2, 2), np.uint8))[:-1],
    "name the images file": idx(np.ones(2, np.uint8)),
    "their labels file beside them": idx(np.ones((2, 2, 2), np.uint8)),
    "line 4: 'x' is not a PLA symbol": ".i 2\n.o 1\n00 1\n0x 1\n",
    "line 3: the row does not have 2 inputs and 1 outputs": ".i 2\n.o 1\n0 1\n01 1\n",
    "line 3: .type must be one of": ".i 2\n.o 1\n.type q\n",
    "line 1: .mv is for multiple-valued logic": ".mv 3 1 4 2\n",
    "needs the keywords .i and .o": ".i 2\n00 1\n",
    "columns is over the limit": ".i 999999999999\n.o 1\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file_and_place(message, write, caplog):
    with pytest.raises(InputError, match=rf"faulty\b.*{message}"):
        understood(write("faulty", FAULTS[message]))
    assert not caplog.records
