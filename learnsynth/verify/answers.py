"""The check made while training: a netlist against answers found without it."""

from collections.abc import Mapping

import numpy as np

from learnsynth.base.errors import MismatchError
from learnsynth.design.design import Design


def check_answers(
    design: Design,
    values: np.ndarray,
    answers: np.ndarray,
    ports: Mapping[str, np.ndarray],
    what: str,
) -> None:
    """`ports` has the values of those after `y`.

    `y` is compared as it leaves the circuit, since `Design.answers` gives a class for any code.
    """
    if design.schema.classes:
        differs = design.port_values("y", values) != np.array(design.class_codes)[answers]
    else:
        differs = (design.answers(values) != answers).any(axis=1)
    for name, expected in ports.items():
        differs |= design.port_values(name, values) != expected
    if differs.any():
        raise MismatchError(
            f"the {what} differs from the learner's own answers on {differs.sum():,} of "
            f"{len(values):,} rows; please report this"
        )
