"""Arrays: from memory, from `.npy` and `.npz`, and from the IDX files that MNIST comes in."""

import io
import math
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from learnsynth._utils.errors import LIMITS, InputError, check_limit, check_table_size
from learnsynth.data.dataset import Dataset, by_row, listing
from learnsynth.data.readers.files import ZIP_FAULTS, read_bytes

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# The words in an array's name that tell what it holds, and which rows.
_INPUTS = ("x", "xs", "image", "images", "imgs", "input", "inputs", "features", "data", "samples")
_LABELS = ("y", "ys", "label", "labels", "target", "targets", "output", "outputs")
_PARTS = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation", "dev"),
    "test": ("test", "testing"),
}
_PART_WORD = re.compile("|".join(sorted(sum(_PARTS.values(), ()), key=len, reverse=True)))


def from_arrays(inputs: np.ndarray, labels: np.ndarray | None, source: str) -> Dataset:
    if inputs.dtype.kind not in "buif":
        raise InputError(f"{source}: X must hold numbers, and it holds {inputs.dtype}")
    if inputs.ndim < 2 or 0 in inputs.shape:
        raise InputError(f"{source}: X must have rows and columns, and has shape {inputs.shape}")
    check_table_size(source, len(inputs), math.prod(inputs.shape[1:]))
    # Arrow takes neither half floats nor the other byte order.
    native = np.float32 if inputs.dtype.char == "e" else inputs.dtype.newbyteorder("=")
    inputs = inputs.astype(native, copy=False)
    data = Dataset(source, by_row(source), array=inputs)
    return data if labels is None else with_labels(data, labels)


def without_padding(samples: np.ndarray, place: str) -> np.ndarray:
    """A recording (samples, channels), less the rows of NaN that make it as long as others."""
    if samples.dtype.kind != "f" or not np.isnan(samples[-1:]).all():
        return samples
    if not len(present := np.flatnonzero(~np.isnan(samples).all(axis=1))):
        raise InputError(f"{place}: the recording has no samples")
    return samples[: present[-1] + 1]


def with_labels(data: Dataset, labels: np.ndarray, *, may_lack: bool = False) -> Dataset:
    """`labels` is (rows,), or numbers as (rows, outputs). With `may_lack`, a row may be all NaN."""
    source = data.source
    if labels.ndim not in (1, 2) or len(labels) != len(data) or not labels.size:
        raise InputError(f"{source}: X has {len(data):,} rows, and y has shape {labels.shape}")
    if labels.size == len(labels):
        return replace(data, labels=as_labels(labels))
    if labels.dtype.kind not in "buif":
        raise InputError(f"{source}: y has several columns, so each must hold numbers")
    is_bad = ~np.isfinite(labels).all(axis=1) & ~(may_lack & np.isnan(labels).all(axis=1))
    if is_bad.any():
        place = data.place(is_bad)
        raise InputError(f"{place}: a label is missing or infinite; correct it or remove the row")
    check_limit(source, "outputs", labels.shape[1])
    names = tuple(f"y{index}" for index in range(labels.shape[1]))
    kind = np.int8 if np.isin(labels, (0, 1)).all() else np.float64
    return replace(data, labels=labels.astype(kind), output_names=names)


def as_labels(labels: np.ndarray) -> pa.ChunkedArray:
    flat = labels.ravel()
    if flat.dtype.kind == "O":
        flat = np.array(["" if _is_absent(label) else label for label in flat], object)
    if flat.dtype.kind == "f" and len(np.unique(flat[: 4 * LIMITS["classes"]])) > LIMITS["classes"]:
        # These cannot be the names of classes, and writing them out would be slow.
        return pa.chunked_array([flat.astype(np.float64)])
    texts = pa.array(np.strings.decode(flat) if flat.dtype.kind == "S" else flat.astype(str))
    # Arrow cuts a long array of text into chunks itself.
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def _is_absent(label: object) -> bool:
    """None, or one of pandas's marks. The text "nan" may be a class."""
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")


def read_npz(content: bytes, source: str, part: str = "train") -> Dataset:
    """Where the arrays are named for parts, as x_train and x_test are, those of `part`."""
    with _reading(source, ".npz"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        shapes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as stream:
                    shapes[member.removesuffix(".npy")] = _shape(stream)
        names = _chosen_arrays(shapes, source, part)
        arrays = []
        for name in names:
            with archive.open(f"{name}.npy") as stream:
                arrays.append(_array(stream, source))
    data = from_arrays(arrays[0], arrays[1] if len(arrays) > 1 else None, source)
    if set(shapes) <= {"X", "y"}:
        return data
    others = [name for name in shapes if name not in names]
    remark = f"arrays {listing(names)}" + (f", and not {listing(others, 6)}" if others else "")
    if part == "train" and any(_part_of(name) == "test" for name in others):
        remark += "; --test with this file scores its test rows"
    return data.noting(remark)


def _chosen_arrays(shapes: dict[str, tuple[int, ...]], source: str, part: str) -> list[str]:
    """The inputs, and the labels if there are any: by their names, or else by their shapes."""
    if {"X", "y"} <= set(shapes):
        return ["X", "y"]
    parts = {_part_of(name) for name, shape in shapes.items() if len(shape) > 1}
    wanted = part if part in parts else next(iter(parts)) if len(parts) == 1 else None
    names = [name for name, shape in shapes.items() if shape and _part_of(name) == wanted]
    labels = [name for name in names if _has_word(name, _LABELS)]
    inputs = [name for name in names if name not in labels and len(shapes[name]) > 1]
    inputs = [name for name in inputs if _has_word(name, _INPUTS)] or inputs
    if names == ["arr_0", "arr_1"] and len(inputs) == 2:
        inputs = names[:1]
    if len(inputs) == 1:
        rows = shapes[inputs[0]][0]
        as_long = [name for name in names if name != inputs[0] and shapes[name][0] == rows]
        labels = [name for name in labels if name in as_long] or labels or as_long
        if len(labels) <= 1:
            return inputs + labels
    raise InputError(
        f"{source}: its arrays {listing(list(shapes))} do not tell which are the inputs and the "
        f"labels; name them 'X' and 'y', or 'x_{part}' and 'y_{part}'"
    )


def _words(name: str) -> list[str]:
    """x_train, trainX and Xtrain all have x and train."""
    return re.findall(r"[a-z]+|(?<!idx)\d+", _PART_WORD.sub(r" \g<0> ", name.lower()))


def _has_word(name: str, words: Sequence[str]) -> bool:
    return not set(_words(name)).isdisjoint(words)


def _part_of(name: str) -> str | None:
    return next((part for part, words in _PARTS.items() if _has_word(name, words)), None)


def read_array(content: bytes, path: Path) -> Dataset:
    """The inputs, with the labels beside them if there are any: y_test.npy for X_test.npy."""
    inputs = _file_array(content, path)
    if inputs.ndim < 2:
        raise InputError(f"{path}: it has one value a row, as labels do; name the images file or X")

    def rest(file: Path, words: Sequence[str]) -> list[str]:
        return [word for word in _words(file.name) if word not in (*words, "gz")]

    data, wanted = from_arrays(inputs, None, str(path)), rest(path, _INPUTS)
    beside = {
        file.name.removesuffix(".gz"): file
        for file in sorted(path.parent.glob("*"), reverse=True)
        if file != path
        and _has_word(file.name, _LABELS)
        and rest(file, _INPUTS + _LABELS) == wanted
    }
    if len(beside) != 1:
        return data
    (file,) = beside.values()
    # Rows that are only to be answered must not be refused for a file that was not named.
    try:
        data = with_labels(data, _file_array(read_bytes(file), file))
    except InputError as error:
        return data.noting(f"no labels from {file.name}: {error}")
    return data.noting(f"labels from {file.name}")


def read_pair(sources: Sequence[object]) -> Dataset | None:
    """The rows of two `.npy` files that hold inputs and labels. None for any other sources."""
    paths = [Path(each) for each in sources if isinstance(each, str | os.PathLike)]
    if not len(sources) == len(paths) == 2 or not all(".npy" in each.suffixes for each in paths):
        return None
    inputs, labels = (_file_array(read_bytes(path), path) for path in paths)
    named = [_has_word(path.name, _LABELS) for path in paths]
    if inputs.ndim == 1 or (named == [True, False] and labels.ndim > 1):
        inputs, labels, paths = labels, inputs, paths[::-1]
    if inputs.shape[1:] == labels.shape[1:] and not any(named):
        return None
    return from_arrays(inputs, labels, f"{paths[0]} + {paths[1]}")


def _file_array(content: bytes, path: Path) -> np.ndarray:
    if not content.startswith(b"\x93NUMPY"):
        return _idx_array(content, path)
    with _reading(str(path), ".npy"):
        return _array(io.BytesIO(content), str(path))


@contextmanager
def _reading(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ZIP_FAULTS as error:
        cause = (
            "it holds Python objects; save numbers or strings" if "pickle" in str(error) else error
        )
        raise InputError(f"{source}: cannot be read as {kind}: {cause}") from None


def _shape(stream: IO[bytes]) -> tuple[int, ...]:
    is_first = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)[0]


def _array(stream: IO[bytes], source: str) -> np.ndarray:
    """Its header is held against the limits before the array is unpacked."""
    shape = _shape(stream)
    check_table_size(source, math.prod(shape[:1]), math.prod(shape[1:]))
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def is_array(content: bytes) -> bool:
    """Whether it is an .npy or an IDX file."""
    return bool(re.match(rb"\x93NUMPY|\0\0[\x08\x09\x0b-\x0e]", content))


def _idx_array(content: bytes, path: Path) -> np.ndarray:
    if not is_array(content) or len(content) < 4 + 4 * sum(content[3:4]):
        raise InputError(f"{path}: not an .npy or IDX file")
    dtype, start = np.dtype(_IDX_TYPES[content[2]]), 4 + 4 * content[3]
    shape = np.frombuffer(content, ">u4", content[3], 4).tolist()
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise InputError(f"{path}: the header promises {expected:,} bytes; it has {len(content):,}")
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
