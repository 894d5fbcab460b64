"""Opening a data file. Its content decides the format, so any name will do."""

from collections.abc import Collection
from pathlib import Path

from learnsynth.base.errors import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers import arrays, delimited, pla
from learnsynth.data.readers.files import as_text, read_bytes


def read(path: Path, known_columns: Collection[str] = ()) -> Dataset | Cover:
    """`known_columns` are the names that a table's header would have, where a model knows them."""
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        return arrays.read_npz(content, str(path))
    if arrays.is_idx(content):
        return arrays.read_idx(content, path)
    text = as_text(content)
    del content
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    if "\0" in text:
        raise InputError(f"{path}: not a CSV, PLA, .npz or IDX file")
    if ".pla" in path.name.lower().removesuffix(".gz")[-4:] or pla.looks_like_pla(text):
        return pla.read_pla(text, str(path))
    return delimited.read_table(text, str(path), known_columns)
