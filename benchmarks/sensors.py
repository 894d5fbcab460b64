"""Made-up recordings of several kinds of sensor. Each function gives (samples, labels) of one.

The samples are (time, channels). The labels are one for the recording, or one for each sample.
"""

import numpy as np
from scipy.signal import lfilter

# What is the same in every recording.
_FIXED = np.random.default_rng(0)
_MUSCLES = _FIXED.lognormal(0, 0.5, (6, 8))
_STROKES = _FIXED.normal(size=(8, 5, 3))
_HARMONICS = _FIXED.uniform(0, 0.3, (6, 4)) * np.exp(2j * np.pi * _FIXED.random((6, 4)))
_FORMANTS = _FIXED.uniform([300, 900], [850, 2500], (5, 2))
_WORDS = _FIXED.integers(0, 5, (8, 3))


def ringing(excitation, frequency, radius):
    """`frequency` is in cycles a sample."""
    poles = [1, -2 * radius * np.cos(2 * np.pi * frequency), radius**2]
    return lfilter([1 - radius], poles, excitation)


def bearing(random):
    """At 12 kHz, a fault of the outer race, the inner race or a ball rings the same housing."""
    label, time = random.integers(4), np.arange(4096)
    turns = time * 29.5 / 12_000 * random.normal(1, 0.02) + random.random()
    hits = np.diff(np.floor(turns * (0, 3.58, 5.42, 4.71)[label]), prepend=0).clip(0, 1)
    hits *= (1, 1, 1 + 0.8 * np.cos(2 * np.pi * turns), 1 + 0.5 * np.cos(2.5 * turns))[label]
    excitation = hits * random.uniform(8, 20) + random.normal(0, 0.6, len(time))
    wave = 12 * ringing(excitation, random.normal(0.26, 0.01), 0.93) + np.sin(2 * np.pi * turns)
    return (wave + random.normal(0, 1, len(time)))[:, None] * random.lognormal(6, 0.2), label


def muscles(random):
    """Eight electrodes of an armband at 200 Hz, which sits a little differently each time."""
    labels = random.permutation(12).repeat(random.integers(300, 600, 12)) % 6
    levels = lfilter([0.1], [1, -0.9], _MUSCLES[labels], axis=0)
    levels += random.uniform(0, 0.4) * np.roll(levels, random.choice([-1, 1]), axis=1)
    effort = np.exp(lfilter([0.04], [1, -0.995], random.normal(size=len(labels))))[:, None]
    return 12 * random.normal(size=levels.shape) * levels * effort * random.lognormal(
        0, 0.2, 8
    ), labels


def gesture(random):
    """A stroke of a hand with three axes, at an uneven pace."""
    label, pace = random.integers(8), random.lognormal(0, 0.3, 4)
    time = np.cumsum(np.interp(np.linspace(0, 3, random.integers(70, 130)), range(4), pace))
    shape = _STROKES[label] + random.normal(0, 0.6, (5, 3))
    wave = np.sin(np.pi * np.outer(time / time[-1], range(1, 6))) @ shape
    return 100 * (wave * random.lognormal(0, 0.3) + random.normal(0, 0.3, wave.shape)), label


def current(random):
    """Appliances that differ in the odd harmonics of 50 Hz, at 2 kHz and at any load."""
    labels = random.permutation(6).repeat(1500)
    phase = 2 * np.pi * np.arange(len(labels)) / random.normal(40, 0.1) + random.uniform(0, 7)
    sizes = _HARMONICS + random.normal(0, 0.04, (6, 4, 2)) @ [1, 1j]
    wave = np.sin(phase) + (sizes[labels] * np.exp(1j * np.outer(phase, (3, 5, 7, 9)))).imag.sum(1)
    wave = wave * random.lognormal(0, 0.4, 6)[labels] + random.normal(0, 0.05, len(labels))
    return 400 * wave[:, None], labels


def keyword(random):
    """Three vowels in a row, by any voice, somewhere in a second of noise at 8 kHz."""
    label, voice, wave = random.integers(8), random.lognormal(0, 0.07), np.zeros(8000)
    start, period = random.integers(500, 2500), random.integers(35, 80)
    for vowel in _WORDS[label]:
        length = random.integers(900, 1600)
        sound = (np.arange(length) % period == 0) * np.hanning(length) ** 0.3
        for formant in _FORMANTS[vowel] * voice * random.lognormal(0, 0.04, 2):
            sound = ringing(sound, formant / 8000, 0.95)
        wave[start : start + length], start = sound / sound.std(), start + length
    return (wave * random.lognormal(0, 0.5) + random.normal(0, 0.15, 8000))[:, None] * 1000, label


def shapes(random):
    """Saito's cylinder, bell and funnel."""
    label, start, time = random.integers(3), random.integers(16, 33), np.arange(128)
    rise = (time - start) / random.integers(32, 97)
    wave = (6 + random.normal()) * (rise >= 0) * (rise <= 1) * (1, rise, 1 - rise)[label]
    return 100 * (wave + random.normal(size=128))[:, None], label


def speed(random):
    """A number: the drifting speed of a shaft, from its vibration at 1 kHz."""
    hertz = 60 + 25 * np.sin(np.arange(6000) / random.uniform(700, 1500) + random.uniform(0, 7))
    phase = 2 * np.pi * np.cumsum(hertz) / 1000
    wave = np.sin(phase) + 0.4 * np.sin(2 * phase + 1) + random.normal(0, 0.3, len(phase))
    return wave[:, None] * random.lognormal(6, 0.3), hertz.round(2)


# Each with its recordings for training and for the test, and the baseline's window.
SENSORS = {
    bearing: (240, 400, 4096),
    muscles: (16, 12, 64),
    gesture: (160, 800, None),
    current: (16, 16, 256),
    keyword: (640, 600, None),
    shapes: (45, 900, None),
    speed: (16, 8, 256),
}


def recordings_of(sensor):
    """Those for training and those for the test, in whole counts."""
    random = np.random.default_rng(1)
    made = [[sensor(random) for _ in range(count)] for count in SENSORS[sensor][:2]]
    return [[(np.rint(x).astype(np.int32), y) for x, y in part] for part in made]
