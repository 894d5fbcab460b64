"""Sums and tables of fields: their values, their logic and their price."""

import numpy as np
import pytest
from support import all_rows, as_integers, evaluate

from learnsynth.learners.terms import FieldTerm, SumTerm, TableTerm, price_of
from learnsynth.logic.builder import Builder


def random_table(random, index, width):
    """A table of a field with a random range, and its value for each code of the field."""
    least, most = np.sort(random.integers(1 << width, size=2) >> random.integers(3)).tolist()
    field, shift = FieldTerm(width, least, most, index), int(random.integers(width))
    steps = (np.arange(1 << width).clip(least, most) >> shift) - (least >> shift)
    entries = random.integers(8, size=steps[-1] + 1)
    if random.random() < 0.5:
        entries.sort()
    return TableTerm.of(field, shift, entries), entries[steps]


def built(term, widths, arity):
    builder = Builder(sum(widths))
    fields = np.split(builder.input_literals(), np.cumsum(widths)[:-1])
    return builder.finish(term.build(builder, [each.tolist() for each in fields], arity))


@pytest.mark.parametrize("arity", [2, 4, 6])
def test_a_table_is_the_same_in_numbers_and_in_logic_and_keeps_the_ends(arity):
    random = np.random.default_rng(arity)
    for width in random.integers(1, 10, 60).tolist():
        table, expected = random_table(random, 0, width)
        netlist = built(table, [width], arity)
        assert (table.values(np.arange(1 << width, dtype=np.uint16)[:, None]) == expected).all()
        assert (as_integers(evaluate(netlist, all_rows(width))) == expected).all()
        assert table.price(arity) == len(netlist)


@pytest.mark.parametrize("arity", [2, 4, 6])
def test_a_sum_is_the_same_in_numbers_and_in_logic(arity):
    random, codes = np.random.default_rng(arity), np.arange(1 << 12)
    fields = np.stack([codes & 15, codes >> 4 & 15, codes >> 8], axis=1).astype(np.uint8)
    for _ in range(20):
        tables, columns = zip(*(random_table(random, at, 4) for at in range(3)), strict=True)
        weights = random.choice([-32, -2, -1, 1, 2, 4], 3).tolist()
        term = SumTerm.of(tables, weights)
        signed = sum(w * column[f] for w, column, f in zip(weights, columns, fields.T, strict=True))
        offset = sum(-w * table.most for w, table in zip(weights, tables, strict=True) if w < 0)
        netlist = built(term, [4] * 3, arity)
        assert (term.values(fields) == signed + offset).all()
        assert (as_integers(evaluate(netlist, all_rows(12))) == signed + offset).all()


def test_the_top_bits_of_a_full_field_are_free_and_a_shared_part_is_priced_once():
    assert TableTerm.top_bits(FieldTerm(16, 5, 65_000, 0), 12).price(2) == 0
    first, second, third = (TableTerm.top_bits(FieldTerm(6, 0, 40, at), 2) for at in range(3))
    sums = [SumTerm.of([first, other], [1, -1]) for other in (second, third)]
    builder = Builder(18)
    fields = np.reshape(builder.input_literals(), (3, 6)).tolist()
    netlist = builder.finish([bit for term in sums for bit in term.build(builder, fields)])
    assert price_of(sums, 2) == len(netlist) < sum(price_of([term], 2) for term in sums)
