"""A folder with a table for each class, or with a folder of tables for each class."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from learnsynth._utils.errors import InputError
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import LABEL_NAME, Dataset, join, listing

_TABLE = re.compile(
    r"(?i)(?![._~]|readme|licen[sc]e)(.+)\.(csv|tsv|txt|dat|data|log|arff|xlsx?|ods|parquet)(\.gz)?"
)
_IMAGE = re.compile(r"(?i)[^.].*\.(png|jpe?g|bmp|gif|tiff?|p[bgp]m|webp)")
_PART = re.compile(r"(?i)(.*[_.-])?(train(ing)?|test(ing)?|val(id(ation)?)?)")


def class_files(folder: Path) -> dict[Path, str]:
    """Each table with its class, in the order of their paths. A folder of images has none."""
    nested = [file for file in folder.glob("*/*") if not file.parent.name.startswith((".", "__"))]
    for files in (nested, list(folder.iterdir())):
        found = {file: match for file in sorted(files) if (match := _TABLE.fullmatch(file.name))}
        if sum(bool(_IMAGE.fullmatch(file.name)) for file in files) >= max(2, len(found)):
            return {}
        if found:
            # Notes beside the tables are known by their other suffix.
            usual = Counter(match[2].lower() for match in found.values()).most_common(1)[0][0]
            return {
                file: file.parent.name if files is nested else match[1]
                for file, match in found.items()
                if match[2].lower() == usual or match[2].lower() not in ("txt", "log")
            }
    return {}


def read_class_tables(
    folder: Path, files: dict[Path, str], read: Callable[[Path], Dataset | Cover], is_later: bool
) -> Dataset:
    """For training, the classes are a last column, `label`. A model may have another name."""
    classes = list(dict.fromkeys(files.values()))
    if not is_later and all(map(_PART.fullmatch, classes)):
        raise InputError(f"{folder}: {listing(classes)} are not classes; name the training file")
    parts = []
    for file in files:
        part = read(file)
        if not isinstance(part, Dataset) or not part.columns:
            raise InputError(f"{file}: this is not a table, as the other files of its folder are")
        if own := [name for name in part.columns if LABEL_NAME.fullmatch(name)]:
            raise InputError(
                f"{file}: it has a column {own[0]!r}, so its name is not its class; name the "
                "files, and not their folder"
            )
        parts.append(part)
    chunks = (pa.repeat(name, len(part)) for name, part in zip(files.values(), parts, strict=True))
    labels, data = pa.chunked_array(chunks), replace(join(parts), source=str(folder))
    data = data.noting(
        f"{len(files):,} tables, each of the class that it or its folder is named for"
    )
    if is_later:
        return replace(data, labels=labels)
    return replace(data, columns=data.columns | {"label": labels})
