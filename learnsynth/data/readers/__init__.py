"""Opening a data file. Its content decides the format, so any name will do."""

import re
from collections.abc import Collection
from pathlib import Path

from learnsynth.base.errors import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers import arrays, delimited, pla
from learnsynth.data.readers.files import as_text, read_bytes

# How each begins, and what to do with it.
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": (
        "a spreadsheet or a document; save the table as CSV"
    ),
    rb"PAR1\x15": "a Parquet file; save it as CSV",
    rb"\x93NUMPY": "a single array; save X and y together with numpy.savez",
    rb"(\s*+%[^\n]*+)*+\s*+(?i:@relation)\s": "an ARFF file; save it as CSV",
}


def read(path: Path, known_columns: Collection[str] = ()) -> Dataset | Cover:
    """`known_columns` are the names that a table's header would have, where a model knows them."""
    content = read_bytes(path)
    _refuse_other_formats(content, path)
    if content.startswith(b"PK\x03\x04"):
        return arrays.read_npz(content, str(path))
    if arrays.is_idx(content):
        return arrays.read_idx(content, path)
    text = as_text(content, path)
    del content
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    if ".pla" in path.name.lower().removesuffix(".gz")[-4:] or pla.looks_like_pla(text):
        return pla.read_pla(text, str(path))
    return delimited.read_table(text, str(path), known_columns)


def _refuse_other_formats(content: bytes, path: Path) -> None:
    for beginning, advice in _OTHER_FORMATS.items():
        if re.match(beginning, content, re.DOTALL):
            raise InputError(f"{path}: this is {advice}")
