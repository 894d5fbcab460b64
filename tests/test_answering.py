"""Rows of fields through a netlist, against the same bits one by one."""

import numpy as np
import pytest
from support import evaluate, random_netlist

from learnsynth._utils import threads
from learnsynth.data.encoding import Encoding, Field
from learnsynth.hardware.batch_simulation import Answerer


@pytest.mark.parametrize("rows", [0, 1, 65, 4096, 9001])
@pytest.mark.parametrize(("fields", "widest"), [(1, 7), (3, 8), (5, 13), (7, 64), (300, 3)])
def test_fields_of_any_width_give_the_netlists_answers(rows, fields, widest, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 4000)
    random = np.random.default_rng(rows + fields)
    widths = [widest, *random.integers(1, widest + 1, fields - 1).tolist()]
    # The port has them in another order than the rows do.
    places = np.cumsum([0, *widths[::-1]])[-2::-1].tolist()
    layout = [
        Field(f"x{index}", "number", width, place, signed=index % 2 == 1)
        for index, (width, place) in enumerate(zip(widths, places, strict=True))
    ]
    encoding = Encoding(tuple(layout))
    columns = [random.integers(0, 1 << width, rows, encoding.dtype) for width in widths]
    values = np.asfortranarray(np.column_stack(columns))
    netlist = random_netlist(rows, encoding.width, 150, 9)
    expected = evaluate(netlist, encoding.input_bits(values))
    bits = encoding.input_bits(values[:70]).tolist()
    words = [sum(bit << place for place, bit in enumerate(row)) for row in bits]
    assert encoding.port_values(values[:70]) == words
    assert (expected == Answerer(netlist, encoding)(values).T).all()
