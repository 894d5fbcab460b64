"""Small expressions that the wrappers share.

Amaranth trims the operands of `==` and of a shift, which Verilator then reports as a width fault.
"""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value


def equals(value: Value, number: int) -> Value:
    return ~(value ^ Const(number, len(value))).any()


def pick(index: Value, options: Sequence[Value]) -> Value:
    """`options[index]`. Past the last option, it is any of them."""
    for bit in index:
        chosen = [
            Mux(bit, high, low) for low, high in zip(options[::2], options[1::2], strict=False)
        ]
        options = [*chosen, *options[2 * len(chosen) :]]
    return options[0]


def words(value: Value, width: int, signed: bool = False) -> list[Value]:
    """`value` in words of `width` bits, lowest first, zero-extended or sign-extended to fit."""
    padded = Cat(value, (value[-1] if signed else Const(0, 1)).replicate(-len(value) % width))
    return [padded[start : start + width] for start in range(0, len(value), width)]


def counter_bits(count: int) -> int:
    """The width of a counter from 0 to `count - 1`; at least 1, as Verilog has no empty vector."""
    return max(1, (count - 1).bit_length())
