"""A bit times a constant, as a term for an adder."""

from learnsynth.logic.netlist import FALSE


def times(literal: int, factor: int) -> list[int]:
    """The number that is `factor` where the literal is 1, and 0 elsewhere."""
    factor = int(factor)
    return [literal if factor >> place & 1 else FALSE for place in range(factor.bit_length())]
