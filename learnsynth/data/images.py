"""Images: files as pixels of 8 or 16 bits, and columns as pixels by `--shape`."""

import io
import warnings
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from learnsynth._utils.errors import LIMITS, InputError, check_table_size
from learnsynth._utils.progress import log
from learnsynth.data.dataset import Dataset, fits_shape, listing
from learnsynth.data.encoding import Encoding
from learnsynth.data.quantities import read_numbers
from learnsynth.data.readers.files import read_bytes

_LOSSY_FORMATS = ("JPEG", "AVIF")
# For each of Pillow's raw modes of 16-bit colour: one that gives the low bytes, and their channels.
_LOW_BYTES: dict[object, tuple[str, list[int]]] = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [1, 1, 1, 3]),
}
_LUMA = np.array([0.299, 0.587, 0.114])


def is_image(path: Path) -> bool:
    """Whether it is a file with a suffix that Pillow reads."""
    return Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN and path.is_file()


def read_image(path: Path) -> np.ndarray:
    """uint8 (height, width), upright. Colour becomes its luma, and transparency is ignored."""
    grey = _in_grey(_to_bytes(_read(path, LIMITS["rows"], as_seen=False), str(path))[None])
    return grey[0]


def read_as_seen(path: Path) -> np.ndarray:
    """uint8 or uint16 (height, width), upright and laid on white. Any colour adds 3 channels."""
    pixels = _read(path, LIMITS["columns"], as_seen=True)
    is_grey = pixels.ndim == 3 and (pixels == pixels[..., :1]).all()
    return pixels[..., 0] if is_grey else pixels


def read_stack(files: list[Path], source: str) -> np.ndarray:
    """(files, height, width), with 3 channels if any has colour, and of 16 bits if any has."""
    images: list[np.ndarray] = []
    for file in files:
        images.append(read_as_seen(file))
        check_table_size(source, len(files), images[-1].size)
        size, wanted = (f"{each.shape[1]} x {each.shape[0]}" for each in (images[-1], images[0]))
        if size != wanted:
            raise InputError(
                f"{file}: it has {size} pixels, and {files[0]} has {wanted}; a circuit takes "
                "images of one size"
            )
    if any(each.dtype == np.uint16 and each.max() > 0xFF for each in images):  # White stays white.
        images = [each * np.uint16(0x101 if each.dtype == np.uint8 else 1) for each in images]
    if any(each.ndim == 3 for each in images):
        images = [each if each.ndim == 3 else np.dstack([each] * 3) for each in images]
    return np.stack(images)


def _read(path: Path, most_pixels: int, *, as_seen: bool) -> np.ndarray:
    content = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content)) as opened:
            if prod(opened.size) > most_pixels:
                raise InputError(
                    f"{path}: {opened.width:,} x {opened.height:,} pixels is over the limit of "
                    f"{most_pixels:,}; make the image smaller"
                )
            # A camera's JPEG may hold previews as further frames.
            if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":
                log.warning("%s: only the first of its frames is read", path)
            is_deep = opened.format == "PNG" and opened.tile[0].args in _LOW_BYTES
            image = ImageOps.exif_transpose(opened)
            if image.mode[0] in "IF":
                pixels = np.asarray(image)
            elif is_deep:
                pixels = _with_low_bytes(np.asarray(image), content, on_white=as_seen)
            else:
                pixels = _as_seen(image) if as_seen else np.asarray(image.convert("L"))
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image file; PNG, TIFF, PGM, BMP and JPEG are") from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: the image cannot be read: {error}") from None
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() >= 1 << 16:
        raise InputError(f"{path}: its pixels have no fixed range; save it with 8 or 16 bits")
    return pixels.astype(np.uint16)


def _with_low_bytes(high: np.ndarray, content: bytes, *, on_white: bool) -> np.ndarray:
    """Of 16-bit colour Pillow gives the high bytes alone, so the PNG is decoded for the others."""
    with Image.open(io.BytesIO(content)) as opened:
        mode, channels = _LOW_BYTES[opened.tile[0].args]
        opened.tile = [opened.tile[0]._replace(args=mode)]
        low = np.asarray(ImageOps.exif_transpose(opened))[..., channels]
    pixels = high.astype(np.uint16) << 8 | low
    if pixels.shape[2] == 3 or not on_white:
        return pixels[..., :3]
    opacity = pixels[..., 3:] / 0xFFFF
    return np.rint(pixels[..., :3] * opacity + 0xFFFF * (1 - opacity)).astype(np.uint16)


def _as_seen(image: Image.Image) -> np.ndarray:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _to_bytes(pixels: np.ndarray, source: str) -> np.ndarray:
    """Levels that fit 8 bits stay as they are. Of others, the high 8 of 16 bits are taken."""
    if pixels.max() <= 0xFF:
        return pixels.astype(np.uint8, copy=False)
    if pixels.max() < 1 << 12:
        message = "%s: no pixel is above %d of 65,535, so in 8 bits it is nearly black"
        log.warning(message, source, pixels.max())
    return (pixels >> 8).astype(np.uint8)


def _in_grey(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images
    if images.dtype == np.uint16:
        return np.rint(images @ _LUMA).astype(np.uint16)
    strip = Image.fromarray(images.reshape(-1, *images.shape[2:]))
    return np.asarray(strip.convert("L")).reshape(images.shape[:3])


def as_trained(data: Dataset, encoding: Encoding) -> Dataset:
    """Image files in colour or in grey, and of 8 or 16 bits, as the model's were."""
    images = data.array
    assert images is not None
    if encoding.layout[0].width <= 8:
        images = _to_bytes(images, data.source)
    if len(encoding.input_names) != 3 * prod(images.shape[1:3]):
        images = _in_grey(images)
    elif images.ndim == 3:
        images = np.repeat(images[..., None], 3, axis=3)
    return replace(data, array=images)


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


def as_images(data: Dataset, shape: tuple[int, ...]) -> Dataset:
    """With an `array` (rows, *shape). A table holds inputs alone, which keep their names."""
    wanted = f"--shape {'x'.join(map(str, shape))}"
    if data.array is not None:
        given = data.array.shape[1:]
        if not fits_shape(given, shape):
            raise InputError(f"{data.source}: a row has shape {given}, which is not {wanted}")
        return replace(data, array=data.array.reshape(len(data), *shape))
    if len(data.columns) == prod(shape) + 1:
        data = data.without_index()
    if len(data.columns) != prod(shape):
        raise InputError(
            f"{data.source}: {wanted} needs {prod(shape):,} inputs, and there are "
            f"{len(data.columns):,}: {listing(list(data.columns), 3)}; --ignore leaves one out"
        )
    pixels = np.stack([_pixels(data, name) for name in data.columns], axis=1)
    array = pixels.reshape(len(data), *shape)
    return replace(data, columns={}, array=array, input_names=tuple(data.columns))


def _pixels(data: Dataset, name: str) -> np.ndarray:
    """In the narrowest type, as 64 bits a pixel would take eight times the memory."""
    parsed, _ = read_numbers(data, name)
    values = parsed.values
    if parsed.missing.any() or values.dtype.kind not in "iu":
        return np.where(parsed.missing, np.nan, values.astype(np.float64))
    ends = (np.min_scalar_type(end) for end in (values.min(), values.max()))
    return values.astype(np.result_type(*ends))
