"""Training rows from images: noisy windows, each labelled with its clean centre.

Each image gives an equal share of the rows, as far as it can, so a large one does not drown others.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from learnsynth.data.dataset import Dataset, by_row
from learnsynth.data.windows import Window

_MOST_DRAWS_A_PIXEL = 8
_MOST_HALVINGS_OF_CONTRAST = 6


def paired_windows(
    window: Window,
    pairs: Sequence[tuple[np.ndarray, np.ndarray]],
    count: int,
    generator: np.random.Generator,
) -> Dataset:
    """From pairs of clean and noisy levels. A pixel serves once at most."""
    inputs, labels = [], []
    for clean, noisy in pairs:
        places = _places(clean, min(count // len(pairs), clean.size), generator)
        inputs.append(window.around_each(noisy)[places])
        labels.append(clean[places])
    return _dataset(window, np.concatenate(inputs), np.concatenate(labels))


def corrupted_windows(
    window: Window,
    images: Sequence[np.ndarray],
    count: int,
    chance: float,
    faded_share: float,
    generator: np.random.Generator,
) -> Dataset:
    """From 8-bit grey, with fresh noise in each window. A share get less contrast first."""
    parts = []
    for image in images:
        most = min(count // len(images), _MOST_DRAWS_A_PIXEL * image.size)
        parts.append(window.around_each(image)[_places(image, most, generator)])
    grey, middle = np.concatenate(parts), window.side // 2
    is_faded = generator.random(len(grey)) < faded_share
    grey[is_faded] = _faded(grey[is_faded], generator)
    clean = window.levels_of(grey)
    return _dataset(window, window.corrupted(clean, chance, generator), clean[:, middle, middle])


def _faded(windows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each squeezed into a random part of the grey scale."""
    gain, place = generator.random((2, len(windows), 1, 1), np.float32)
    gain = 0.5 ** (_MOST_HALVINGS_OF_CONTRAST * gain)
    return (gain * windows + (1 - gain) * 255 * place).astype(np.uint8)


def _places(
    image: np.ndarray, count: int, generator: np.random.Generator
) -> tuple[np.ndarray, ...]:
    drawn = generator.choice(image.size, max(1, count), replace=count > image.size)
    return np.unravel_index(drawn, image.shape)


def _dataset(window: Window, inputs: np.ndarray, labels: np.ndarray) -> Dataset:
    return Dataset(
        "the images",
        by_row("the images"),
        array=inputs,
        labels=pa.chunked_array([pa.array(labels).cast(pa.string())]),
        fixed_classes=tuple(map(str, range(window.levels))),
        fixed_width=window.bits,
    )
