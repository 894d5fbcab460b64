"""Image files, as 8-bit grey."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from learnsynth.base.errors import InputError
from learnsynth.base.progress import log
from learnsynth.data.readers.files import read_bytes

_LOSSY_FORMATS = ("JPEG", "AVIF")


def read_image(path: Path) -> np.ndarray:
    """uint8 (height, width), upright. Colour becomes its luma, and transparency is ignored."""
    content = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as opened:
            # A camera's JPEG may hold previews as further frames.
            if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":
                log.warning("%s: only the first of its frames is read", path)
            image = ImageOps.exif_transpose(opened)
            pixels = np.asarray(image if image.mode[0] in "IF" else image.convert("L"))
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image file; PNG, TIFF, PGM, BMP and JPEG are") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: the image cannot be read: {error}") from None
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() >= 1 << 16:
        raise InputError(f"{path}: its pixels have no fixed range; save it with 8 or 16 bits")
    if 0 < pixels.max() < 1 << 12:
        log.warning("%s: no pixel is above %d of 65,535, so it is nearly black", path, pixels.max())
    return (pixels >> 8).astype(np.uint8)


def image_bytes(grey: np.ndarray, name: str | Path) -> bytes:
    """In the format that the name's extension stands for."""
    kind = Image.registered_extensions().get(Path(name).suffix.lower())
    content = io.BytesIO()
    try:
        Image.fromarray(grey).save(content, kind, lossless=True)
    except (OSError, ValueError, KeyError):
        raise InputError(f"{name}: not a kind of image that can be written; try .png") from None
    if kind in _LOSSY_FORMATS:
        log.warning("%s: %s does not keep pixels exactly; .png does", name, kind)
    return content.getvalue()
