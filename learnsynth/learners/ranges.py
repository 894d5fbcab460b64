"""Each number's training range, and the tests on it that cannot tell one end from what lies beyond.

Learners read numbers through such tests alone. So any circuit of them gives a number beyond the
range the answer of that end, with no logic to clamp it.
"""

from dataclasses import dataclass

import numpy as np

from learnsynth.data.augmenting import Canvas
from learnsynth.data.encoding import Encoding


@dataclass(frozen=True)
class Range:
    """The least and the greatest code of a field of `width` bits."""

    least: int
    most: int
    width: int

    def has_cut(self, cut: int) -> bool:
        """Whether `code >= cut` differs between the ends."""
        return self.least < cut <= self.most

    def has_bit(self, place: int) -> bool:
        """Whether this bit is 0 from the lower end down, and 1 from the upper end up."""
        return self.least >> place == 0 and (self.most >> place) + 1 == 1 << self.width - place


def ranges_of(encoding: Encoding, values: np.ndarray) -> list[Range]:
    """For each field of `values` (rows, fields). The pixels of an image share one range."""
    least, most = values.min(axis=0), values.max(axis=0)
    if Canvas.of(encoding):
        least[:], most[:] = least.min(), most.max()
    flags = {each.name: at for at, each in enumerate(encoding.fields) if each.kind == "missing"}
    for index, each in enumerate(encoding.fields):
        if each.kind == "number" and each.name in flags:
            # The code that stands in for a missing value is no value.
            present = values[values[:, flags[each.name]] == 0, index]
            if len(present):
                least[index], most[index] = present.min(), present.max()
    ends = zip(least.tolist(), most.tolist(), encoding.fields, strict=True)
    return [Range(low, high, each.width) for low, high, each in ends]
