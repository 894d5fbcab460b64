"""The check made while training: a netlist against answers found without it."""

import numpy as np

from learnsynth.base.errors import MismatchError
from learnsynth.design.design import Design


def check_answers(
    design: Design, values: np.ndarray, answers: np.ndarray, scores: np.ndarray | None, what: str
) -> None:
    differs = (design.answers(values) != answers).reshape(len(values), -1).any(axis=1)
    if scores is not None:
        differs |= design.scores(values) != scores
    if differs.any():
        raise MismatchError(
            f"the {what} differs from the learner's own answers on {differs.sum():,} of "
            f"{len(values):,} rows; please report this"
        )
