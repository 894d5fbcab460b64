"""The check made while training: a netlist against answers found without it."""

import numpy as np

from learnsynth.base.errors import MismatchError
from learnsynth.design.design import Design


def check_answers(design: Design, values: np.ndarray, expected: np.ndarray, what: str) -> None:
    differs = (design.answers(values) != expected).reshape(len(values), -1).any(axis=1)
    if differs.any():
        raise MismatchError(
            f"the {what} differs from the learner's own answers on {differs.sum():,} of "
            f"{len(values):,} rows; please report this"
        )
