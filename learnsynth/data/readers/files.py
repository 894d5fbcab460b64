"""From a path to bytes and text."""

import codecs
import gzip
import zlib
from pathlib import Path

from bs4.dammit import UnicodeDammit

from learnsynth.base.errors import InputError


def read_bytes(path: Path) -> bytes:
    """The content, unzipped if it is gzipped."""
    try:
        content = path.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def as_text(content: bytes, path: Path) -> str:
    if b"\0" in content and not content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: it has NUL bytes, so it is not CSV or PLA, nor .npz or IDX")
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
