"""Each number's training range, and tests on the number as if it were clipped to that range.

Learners read numbers through such tests alone, so any circuit of them gives a number beyond the
range the answer of that end. A threshold within the range needs no logic to clip; a bit may.
"""

from dataclasses import dataclass

import numpy as np

from learnsynth.data.augmenting import Canvas
from learnsynth.data.encoding import Encoding
from learnsynth.logic.arithmetic import at_least
from learnsynth.logic.builder import Builder


@dataclass(frozen=True)
class Range:
    """The least and the greatest code of a field of `width` bits."""

    least: int
    most: int
    width: int

    def has_cut(self, cut: int) -> bool:
        """Whether `code >= cut` differs between the ends."""
        return self.least < cut <= self.most

    def cuts_around(self, place: int) -> tuple[int, int]:
        """Below the first and from the second on, this bit of a clipped code is that of the end.

        The bit is free as it stands if they are 0 and `2**width`.
        """
        under, over = ((end >> place) + 1 >> 1 << place + 1 for end in (self.least, self.most))
        return under, over

    def build_bit(self, builder: Builder, number: list[int], place: int) -> int:
        """The literal of one bit of the clipped number."""
        is_inside, is_over = (at_least(builder, number, cut) for cut in self.cuts_around(place))
        bit = builder.mux(is_inside, self.least >> place & 1, number[place])
        return builder.mux(is_over, bit, self.most >> place & 1)

    def build_cut(self, builder: Builder, number: list[int], cut: int) -> int:
        """The literal of `clipped number >= cut`."""
        return at_least(builder, number, cut) if self.has_cut(cut) else int(cut <= self.least)


def ranges_of(encoding: Encoding, values: np.ndarray) -> list[Range]:
    """For each field of `values` (rows, fields). The pixels of an image share one range.

    Categories have no order, so theirs is the whole field.
    """
    least, most = values.min(axis=0), values.max(axis=0)
    if Canvas.of(encoding):
        least[:], most[:] = least.min(), most.max()
    flags = {each.name: at for at, each in enumerate(encoding.fields) if each.kind == "missing"}
    for index, each in enumerate(encoding.fields):
        if each.kind == "category":
            least[index], most[index] = 0, (1 << each.width) - 1
        elif each.kind == "number" and each.name in flags:
            # The code that stands in for a missing value is no value.
            present = values[values[:, flags[each.name]] == 0, index]
            if len(present):
                least[index], most[index] = present.min(), present.max()
    ends = zip(least.tolist(), most.tolist(), encoding.fields, strict=True)
    return [Range(low, high, each.width) for low, high, each in ends]
