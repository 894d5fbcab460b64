"""From a path to bytes and text."""

import codecs
import gzip
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit

ZIP_FAULTS = (
    ValueError,
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_bytes(path: Path) -> bytes:
    """The content, unzipped if it is gzipped."""
    try:
        check_limit(str(path), "bytes", path.stat().st_size)
        content = path.read_bytes()
        return _unzipped(content, path) if content.startswith(b"\x1f\x8b") else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def zip_members(content: bytes, path: Path) -> list[str]:
    """The names in a zip file, as .npz, .xlsx and .ods are. Any other file has none."""
    if not content.startswith(b"PK\x03\x04"):
        return []
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.namelist()
    except ZIP_FAULTS:
        raise InputError(f"{path}: the file is damaged or cut short") from None


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """A reader of a copy that Arrow owns.

    Arrow's threads may let go of a buffer after the read has returned. To free one of Python's
    they take the GIL, which aborts the process if the interpreter is shutting down.
    """
    copy = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(copy).write(content)
    return pa.BufferReader(copy)


def as_utf8(content: bytes, path: Path) -> bytes:
    """Text as UTF-8 without a byte-order mark."""
    if b"\0" in content and not content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: it has NUL bytes, so it is not text, nor of a known format")
    if content.isascii() or _is_utf8(content):
        return content.removeprefix(codecs.BOM_UTF8)
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode(errors="replace")


def _is_utf8(content: bytes) -> bool:
    """Without decoding it: one emoji would make Python take four bytes for every letter."""
    ends = pa.py_buffer(np.array([0, len(content)], np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _unzipped(content: bytes, path: Path) -> bytes:
    whole = io.BytesIO()
    with gzip.open(io.BytesIO(content)) as stream:
        while whole.write(stream.read(1 << 24)):
            check_limit(str(path), "bytes", whole.tell())
    return whole.getvalue()
