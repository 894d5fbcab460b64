"""Opening a data file. Its content decides the format, so any name will do.

The readers that need a library of their own are imported when a file calls for them.
"""

import re
from collections.abc import Collection
from pathlib import Path

from learnsynth.base.errors import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers import arrays, columnar, delimited, pla, sheets, weka
from learnsynth.data.readers.files import as_utf8, read_bytes, zip_members
from learnsynth.data.readers.separators import SPACES, find_separator, squeezed
from learnsynth.data.reading import GUESSED, Reading

_XLS = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
_IMAGE = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|P[25-6]\n[#\d]"
# How each begins, and what to do with it.
_OTHER_FORMATS = {
    rb"\x93NUMPY": "a single array; save X and y together with numpy.savez",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "an archive; unpack it first",
    rb'\s*+(\[\s*+[\[{]|\{\s*+")': "JSON; save the table as CSV",
    rb"\s*+<(\?xml|(?i:!doctype|html|table))": "XML or a web page; save the table as CSV",
    rb"[-+.\d]++ (\d++:[-+.\deE]++ ){2}": "LIBSVM's sparse format; save the table as CSV",
}


def read(
    path: Path, known_columns: Collection[str] = (), reading: Reading = GUESSED
) -> Dataset | Cover:
    """`known_columns` are the names that a table's header would have, where a model knows them."""
    source = str(path)
    if path.is_dir():
        return _read_images(path)
    book, _, sheet = source.rpartition("#")
    if not path.exists() and Path(book).is_file():
        return sheets.read_workbook(read_bytes(Path(book)), book, sheet, known_columns)
    content = read_bytes(path)
    for beginning, advice in _OTHER_FORMATS.items():
        if re.match(beginning, content):
            raise InputError(f"{path}: this is {advice}")
    members = zip_members(content, path)
    if content.startswith(_XLS) or _WORKBOOK_MEMBERS.intersection(members):
        return sheets.read_workbook(content, source, None, known_columns)
    if any(name.endswith(".npy") for name in members):
        return arrays.read_npz(content, source)
    if members:
        raise InputError(f"{path}: this is an archive; unpack it first")
    if content.startswith(b"PAR1\x15"):
        return columnar.read_parquet(content, source)
    if arrays.is_idx(content):
        return arrays.read_idx(content, path)
    if re.match(_IMAGE, content, re.DOTALL):
        return _read_images(path)
    content = as_utf8(content, path)
    if not content or content.isspace():
        raise InputError(f"{path}: the file is empty")
    if weka.is_arff(content):
        return weka.read_arff(content, source)
    if path.name.lower().removesuffix(".gz").endswith(".pla") or pla.looks_like_pla(content):
        return pla.read_pla(content.decode(), source)
    # Each form of the text is let go before the next is made, so that at most two are held.
    separator = find_separator(content, source, known_columns)
    content = squeezed(content) if separator == SPACES else content
    cells = delimited.read_cells(content, separator, source, known_columns)
    del content
    return cells.with_plain_numbers()


def _read_images(path: Path) -> Dataset:
    from learnsynth.data.readers.folders import read_images

    return read_images(path)
