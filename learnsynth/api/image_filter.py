"""Using an image filter: `learnsynth.apply_filter` and `learnsynth.corrupt`."""

from pathlib import Path

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.seeds import stream
from learnsynth.api.model import Model
from learnsynth.data.images import read_image
from learnsynth.data.input_spec import ImageWindow
from learnsynth.data.sources import Source, is_path
from learnsynth.data.windows import Window
from learnsynth.hardware.design import Design
from learnsynth.options import FilterOptions, Options


def apply_filter(model: Model, image: Source) -> np.ndarray:
    """The circuit's answer at each pixel, as 8-bit grey. `image` is a path or 8-bit grey."""
    schema = model.design.schema
    if not isinstance(schema.inputs, ImageWindow):
        raise InputError("this run is not an image filter; `learnsynth filter train` makes one")
    window = schema.inputs.window
    return window.grey_of(filtered(model.design, window, window.levels_of(open_image(image))))


def corrupt(
    image: Source,
    *,
    levels: int = FilterOptions.levels,
    noise: float = FilterOptions.noise,
    seed: int = 0,
) -> np.ndarray:
    """8-bit grey of so many levels, each bit of a level flipped with probability `noise`."""
    own, seed = FilterOptions(levels=levels, noise=noise), Options(seed=seed).seed
    window = Window(levels=own.levels)
    clean = window.levels_of(open_image(image))
    return window.grey_of(window.corrupted(clean, own.noise, stream(seed, "corrupt")))


def filtered(design: Design, window: Window, levels: np.ndarray) -> np.ndarray:
    """The circuit's level for each pixel of `levels`, which is (height, width)."""
    strips = [design.answers(strip).astype(np.uint8) for strip in window.strips(levels)]
    return np.concatenate(strips).reshape(levels.shape)


def open_image(source: Source) -> np.ndarray:
    if is_path(source):
        return read_image(Path(source))
    grey = np.asarray(source)
    if grey.ndim != 2 or grey.dtype != np.uint8 or not grey.size:
        raise InputError(
            f"an image must be a path, or uint8 of shape (height, width); this is {grey.dtype} "
            f"of shape {grey.shape}"
        )
    return grey
