import numpy as np
import pytest
from support import all_rows, bit_encoding

from learnsynth import MismatchError
from learnsynth.data.schema import Schema
from learnsynth.data.tasks import Classification
from learnsynth.hardware.design import Design, Port
from learnsynth.hardware.verify.checks import check_answers
from learnsynth.logic.builder import Builder


@pytest.mark.parametrize(
    ("codes", "answers"), [((0, 1, 2), [0, 1, 2, 2]), ((3, 0, 2), [1, 2, 2, 0])]
)
def test_a_code_of_no_class_does_not_pass_for_the_nearest(codes, answers):
    builder, rows, answers = Builder(2), all_rows(2), np.array(answers)
    wires = builder.finish([builder.input(0), builder.input(1)])
    design = Design(
        "c", Schema(bit_encoding(2), Classification(("a", "b", "c"))), (Port("y", 2),), codes, wires
    )
    check_answers(design, rows[list(codes)], np.arange(3), {}, "netlist")
    with pytest.raises(MismatchError, match="on 1 of 4 rows"):
        check_answers(design, rows, answers, {}, "netlist")
