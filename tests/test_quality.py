"""Test accuracy and Yosys's size under the defaults, each held to a narrow band.

A change that leaves a band on purpose moves that band, in the same commit.
"""

import numpy as np
import pytest
from scipy import ndimage
from support import as_integers, random_bits

import learnsynth
from learnsynth.api.examples import write_example

# The least and the most: of the test accuracy in percent, and of the gates.
BANDS = {
    "digits": ((96.2, 98.6), (1050, 2200)),
    "wine": ((94.4, 100), (150, 720)),
    "cancer": ((93.0, 98.3), (100, 480)),
    "noisy table": ((84.2, 86.2), (500, 2400)),
    "small images": ((97.6, 99.3), (1500, 3900)),
    "adder": ((99.9, 100), (38, 48)),
    "filter": ((92.6, 93.3), (2500, 3050)),
}


def noisy_table(rows, seed):
    """A curved boundary through four of six numbers. Noise leaves about 87% to be had."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 6)).round(2)
    return x, x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + random.normal(0, 0.6, rows) > 0


def small_images(rows, seed):
    """A bar in one of three directions, anywhere on 10 x 10 noisy pixels."""
    random = np.random.default_rng(seed)
    labels, images = random.integers(0, 3, rows), random.normal(60, 40, (rows, 10, 10))
    for image, label in zip(images, labels, strict=True):
        top, left = random.integers(0, 5, 2)
        down, across = np.array([(0, 1), (1, 0), (1, 1)])[label, :, None] * np.arange(6)
        image[top + down, left + across] += 130
    return images.clip(0, 255).astype(np.uint8), labels


def adder(rows, seed):
    """The top bit of the sum of two 12-bit numbers."""
    bits = random_bits(rows, 24, seed)
    return bits, (as_integers(bits[:, :12]) + as_integers(bits[:, 12:])) >> 11 & 1


def scene(seed):
    fields = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(2, 150, 150)), 4, axes=(1, 2)
    )
    return np.clip(100 + 700 * fields[0] + 70 * (fields[1] > 0), 0, 255).astype(np.uint8)


def trained(name, folder):
    if name == "filter":
        return learnsynth.train_filter(scene(0), test=scene(1), windows=60_000)
    if name in ("digits", "wine", "cancer"):
        training, test = write_example(name, folder)
        return learnsynth.train(training, test=test)
    source, rows = {
        "noisy table": (noisy_table, 2000),
        "small images": (small_images, 1000),
        "adder": (adder, 5000),
    }[name]
    return learnsynth.train(*source(rows, 0), test=source(5000, 1))


@pytest.mark.parametrize("name", BANDS)
def test_accuracy_and_size_stay_in_their_bands(name, tmp_path):
    report = trained(name, tmp_path).report
    (least, most), (smallest, largest) = BANDS[name]
    assert least <= 100 * report["test_accuracy"] <= most
    assert smallest <= report["gates"] <= largest


# The most RMSE in units of the noise, and the least and the most gates.
NUMBER_BANDS = {"sensor": (1.2, (1200, 3000)), "friedman": (1.22, (400, 1200))}


def numbers(name, rows, seed):
    """Inputs and labels, with noise of a standard deviation of 1."""
    random = np.random.default_rng(seed)
    if name == "sensor":
        x = random.integers([500, 0], [4000, 1024], (rows, 2))
        y = 30 * np.sqrt(x[:, 0]) * (1 + x[:, 1] / 9000)
    else:
        x = random.random((rows, 7)).round(3)
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    return x, y + random.normal(size=rows)


@pytest.mark.parametrize("name", NUMBER_BANDS)
def test_rmse_and_size_stay_in_their_bands(name):
    report = learnsynth.train(*numbers(name, 400, 0), test=numbers(name, 3000, 1)).report
    most, (smallest, largest) = NUMBER_BANDS[name]
    assert 0.95 <= report["test_rmse"] <= most
    assert smallest <= report["gates"] <= largest


def hums(count, seed):
    """Clips of a low or a high tone in as much noise, which is steady or throbs, at any gain."""
    random = np.random.default_rng(seed)
    labels, time = np.arange(count) % 4, np.arange(256) + random.uniform(0, 999, (count, 1))
    periods = np.where(labels % 2, 7, 9)[:, None] * random.lognormal(0, 0.04, (count, 1))
    tones = np.sin(2 * np.pi * time / periods) * (
        1 + 0.8 * (labels[:, None] > 1) * np.sin(time / 9)
    )
    clips = (tones + random.normal(0, 0.7, tones.shape)) * random.lognormal(5, 0.4, (count, 1))
    return np.rint(clips)[:, :, None].astype(int), labels


def test_a_signal_stays_in_its_band():
    options = {"signal": True, "target": "ice40", "max_luts": 500, "effort": 0.3}
    report = learnsynth.train(*hums(240, 0), test=hums(1000, 1), **options).report
    assert report["test_accuracy"] >= 0.965
    assert 400 <= report["luts"] <= 500 and report["flip_flops"] <= 500
