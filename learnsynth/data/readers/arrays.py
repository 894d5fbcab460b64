"""Arrays: from memory, from `.npz`, and from the IDX files that MNIST comes in."""

import io
import math
import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit, check_table_size
from learnsynth.data.dataset import Dataset, by_row, listing
from learnsynth.data.readers.files import ZIP_FAULTS, read_bytes

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def from_arrays(inputs: np.ndarray, labels: np.ndarray | None, source: str) -> Dataset:
    if inputs.dtype.kind not in "buif":
        raise InputError(f"{source}: X must hold numbers, and it holds {inputs.dtype}")
    if inputs.ndim < 2 or 0 in inputs.shape:
        raise InputError(f"{source}: X must have rows and columns, and has shape {inputs.shape}")
    check_table_size(source, len(inputs), math.prod(inputs.shape[1:]))
    # Arrow takes neither half floats nor the other byte order.
    native = np.float32 if inputs.dtype.char == "e" else inputs.dtype.newbyteorder("=")
    inputs = inputs.astype(native, copy=False)
    if labels is None:
        return Dataset(source, by_row(source), array=inputs)
    if labels.ndim not in (1, 2) or len(labels) != len(inputs) or not labels.size:
        raise InputError(f"{source}: X has {len(inputs):,} rows, and y has shape {labels.shape}")
    if labels.size == len(labels):
        return Dataset(source, by_row(source), array=inputs, labels=as_labels(labels))
    if labels.dtype.kind not in "buif" or not np.isin(labels, (0, 1)).all():
        raise InputError(f"{source}: y has several columns, so each must be an output of 0 and 1")
    check_limit(source, "outputs", labels.shape[1])
    names = tuple(f"y{index}" for index in range(labels.shape[1]))
    outputs = labels.astype(np.int8)
    return Dataset(source, by_row(source), array=inputs, labels=outputs, output_names=names)


def as_labels(labels: np.ndarray) -> pa.ChunkedArray:
    flat = labels.ravel()
    if flat.dtype.kind == "O":
        flat = np.array(["" if _is_absent(label) else label for label in flat], object)
    return pa.chunked_array(
        [np.strings.decode(flat) if flat.dtype.kind == "S" else flat.astype(str)]
    )


def _is_absent(label: object) -> bool:
    """None, or one of pandas's marks. The text "nan" may be a class."""
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")


def read_npz(content: bytes, source: str) -> Dataset:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            arrays = {name: _member(archive, name, source) for name in ("X", "y") if name in names}
    except InputError:
        raise
    except ZIP_FAULTS as error:
        cause = (
            "it holds Python objects; save numbers or strings" if "pickle" in str(error) else error
        )
        raise InputError(f"{source}: cannot be read as .npz: {cause}") from None
    if "X" not in arrays:
        raise InputError(f"{source}: an .npz needs arrays 'X' and 'y'; this has {listing(names)}")
    return from_arrays(arrays["X"], arrays.get("y"), source)


def _member(archive: zipfile.ZipFile, name: str, source: str) -> np.ndarray:
    """Its header is held against the limits before the array is unpacked."""
    with archive.open(f"{name}.npy") as stream:
        is_first = npy.read_magic(stream) == (1, 0)
        shape, *_ = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)
        check_table_size(source, math.prod(shape[:1]), math.prod(shape[1:]))
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def is_idx(content: bytes) -> bool:
    return len(content) >= 4 and content[:2] == b"\0\0" and content[2] in _IDX_TYPES


def read_idx(content: bytes, path: Path) -> Dataset:
    """The images, with the labels from the file beside them if there is one."""
    images = _idx_array(content, path)
    if images.ndim < 2:
        raise InputError(f"{path}: this is a file of labels; name the images file")
    name = re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")).removesuffix(".gz")
    for beside in (path.with_name(name), path.with_name(f"{name}.gz")):
        if name != path.name.removesuffix(".gz") and beside.exists():
            labels = _idx_array(read_bytes(beside), beside)
            if labels.shape != images.shape[:1]:
                raise InputError(f"{beside}: {labels.size:,} labels for {len(images):,} images")
            return from_arrays(images, labels, str(path))
    return from_arrays(images, None, str(path))


def _idx_array(content: bytes, path: Path) -> np.ndarray:
    if not is_idx(content) or len(content) < 4 + 4 * content[3]:
        raise InputError(f"{path}: not an IDX file")
    dtype, start = np.dtype(_IDX_TYPES[content[2]]), 4 + 4 * content[3]
    shape = np.frombuffer(content, ">u4", content[3], 4).tolist()
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise InputError(f"{path}: the header promises {expected:,} bytes; it has {len(content):,}")
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
