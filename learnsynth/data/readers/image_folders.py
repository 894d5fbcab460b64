"""Image files as rows: a folder for each class, or images without labels."""

import re
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from PIL import Image

from learnsynth._utils.errors import InputError, check_limit, check_table_size
from learnsynth.data.dataset import Dataset, listing
from learnsynth.data.images import read_as_seen
from learnsynth.data.readers.arrays import as_labels

# What file managers leave behind.
_CLUTTER = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini")


def read_images(path: Path) -> Dataset:
    """In the order of their names. Rows are (height, width), with 3 channels if any has colour."""
    folders, files, others = _contents(path) if path.is_dir() else ([], [path], [])
    if folders and files:
        raise InputError(
            f"{files[0]}: this image lies beside the folders of the classes; move it into one"
        )
    check_limit(str(path), "classes", len(folders))
    for folder in folders:
        deeper, images, more = _contents(folder)
        if deeper:
            raise InputError(
                f"{folder}: it holds folders, where the images of one class should be; name the "
                "folder that has one folder for each class"
            )
        files += images
        others += more
    if not files:
        raise InputError(f"{path}: this is a folder without images; name a file of rows")
    stack = _stacked(files, str(path))
    width = 16 if stack.dtype == np.uint16 else None
    data = Dataset(str(path), lambda row: str(files[row]), array=stack, fixed_width=width)
    labels = as_labels(np.array([file.parent.name for file in files])) if folders else None
    remarks = [f"not images: {listing([file.name for file in others], 3)}"] if others else []
    return replace(data, labels=labels, remarks=tuple(remarks), from_images=True)


def _contents(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Folders, images and other files."""
    try:
        entries = [entry for entry in folder.iterdir() if not _CLUTTER.fullmatch(entry.name)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    suffixes = {
        suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN
    }
    kinds: tuple[list[Path], list[Path], list[Path]] = [], [], []
    for entry in sorted(entries, key=lambda entry: entry.name):
        kinds[0 if entry.is_dir() else 1 if entry.suffix.lower() in suffixes else 2].append(entry)
    return kinds


def _stacked(files: list[Path], source: str) -> np.ndarray:
    stack, is_shallow = np.zeros((0, 0, 0), np.uint8), np.zeros(len(files), bool)
    for row, file in enumerate(files):
        pixels = read_as_seen(file)
        if row and pixels.shape[:2] != stack.shape[1:3]:
            sizes = [
                f"{width} x {height}" for height, width in (pixels.shape[:2], stack.shape[1:3])
            ]
            raise InputError(
                f"{file}: it has {sizes[0]} pixels, and {files[0]} has {sizes[1]}; a circuit takes "
                "images of one size"
            )
        if not row or pixels.ndim == stack.ndim:  # The first image, or the first in colour.
            check_table_size(source, len(files), prod(pixels.shape))
            earlier, stack = stack[:row], np.empty((len(files), *pixels.shape), stack.dtype)
            if row:
                stack[:row] = earlier[..., None]
        is_shallow[row] = pixels.dtype == np.uint8
        stack = stack.astype(np.result_type(stack, pixels), copy=False)
        stack[row] = pixels if stack.ndim == 3 else np.atleast_3d(pixels)
    if stack.dtype == np.uint16 and stack.max() > 0xFF:
        stack[is_shallow] *= 0x101  # White stays white among images of 16 bits.
    return stack
