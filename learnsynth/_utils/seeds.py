"""Independent random streams from the one seed that the user gives."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """A generator that depends on its arguments alone, so never on the order of threads."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *indices])
