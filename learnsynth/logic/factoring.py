"""Algebraic factoring of a sum of products into multi-level gates."""

from collections import Counter
from collections.abc import Iterable, Sequence

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import TRUE

Cube = frozenset[int]


def cube_literals(cube: str, operands: Sequence[int]) -> list[int]:
    """The literals of a cube that has "0", "1" or "-" for each operand."""
    return [
        literal ^ (pin == "0") for pin, literal in zip(cube, operands, strict=True) if pin != "-"
    ]


def sum_of_products(builder: Builder, cubes: Iterable[Iterable[int]]) -> int:
    """The OR of ANDs of literals, with the commonest literals factored out."""
    # Each sum is a list of terms: the literals in common, and the index of the sum they multiply.
    covers: list[list[Cube]] = [list(dict.fromkeys(map(frozenset, cubes)))]
    sums: list[list[tuple[Cube, int | None]]] = []
    while len(sums) < len(covers):
        cover, covers[len(sums)] = covers[len(sums)], []
        terms: list[tuple[Cube, int | None]] = []
        if frozenset() in cover:
            cover = [frozenset()]
        counts = Counter(literal for cube in cover for literal in cube)
        while counts:
            literal = min(counts, key=lambda literal: (-counts[literal], literal))
            if counts[literal] < 2:
                break
            sharing = [cube for cube in cover if literal in cube]
            cover = [cube for cube in cover if literal not in cube]
            counts -= Counter(literal for cube in sharing for literal in cube)
            common = frozenset.intersection(*sharing)
            terms.append((common, len(covers)))
            covers.append([cube - common for cube in sharing])
        sums.append(terms + [(cube, None) for cube in cover])

    results = [TRUE] * len(sums)
    for index in reversed(range(len(sums))):
        results[index] = builder.any(
            builder.and_(builder.all(sorted(common)), TRUE if rest is None else results[rest])
            for common, rest in sums[index]
        )
    return results[0]
