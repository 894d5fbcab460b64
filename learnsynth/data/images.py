"""Image files, as 8-bit pixels."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from learnsynth.base.errors import InputError
from learnsynth.base.progress import log
from learnsynth.data.readers.files import read_bytes

_LOSSY_FORMATS = ("JPEG", "AVIF")


def read_image(path: Path, *, as_seen: bool = False) -> np.ndarray:
    """uint8 (height, width), upright. Colour becomes its luma, and transparency is ignored.

    `as_seen` keeps any colour, as (height, width, 3), and lays the image on white.
    """
    content = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as opened:
            # A camera's JPEG may hold previews as further frames.
            if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":
                log.warning("%s: only the first of its frames is read", path)
            image = ImageOps.exif_transpose(opened)
            if image.mode[0] in "IF":
                pixels = np.asarray(image)
            else:
                pixels = _as_seen(image) if as_seen else np.asarray(image.convert("L"))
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


def _as_seen(image: Image.Image) -> np.ndarray:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L"))
    pixels = np.asarray(image.convert("RGB"))
    return pixels if (pixels != pixels[..., :1]).any() else pixels[..., 0]


def with_channels(images: np.ndarray, coloured: bool) -> np.ndarray:
    """A stack of images in colour or in grey, whichever it was."""
    if coloured == (images.ndim == 4):
        return images
    if coloured:
        return np.repeat(images[..., None], 3, axis=3)
    strip = Image.fromarray(images.reshape(-1, *images.shape[2:]))
    return np.asarray(strip.convert("L")).reshape(images.shape[:3])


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
