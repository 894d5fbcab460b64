"""Writing one file outside a run."""

import os
from pathlib import Path

from learnsynth.base.errors import InputError


def write_file(path: Path, content: bytes, *, force: bool) -> None:
    """Whole or not at all. A file with other content is replaced only with `force`."""
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if path.exists() and not force and path.read_bytes() != content:
            raise InputError(f"{path}: another file has this name; choose another, or add --force")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(content)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
