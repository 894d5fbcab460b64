"""From a circuit's output bits to what `predict` gives."""

import numpy as np

from learnsynth.hardware.design import REJECT, Design


def predictions(design: Design, bits: np.ndarray, reject: bool) -> np.ndarray:
    """`bits` is as `Design.output_bits` gives them. With `reject`, a rejected row gets `?`."""
    schema = design.schema
    answers = schema.task.decode(bits[design.port_bits("y")], design.class_codes)
    labels = schema.task.predictions(answers, schema.encoding.columns)
    if reject and design.has_reject:
        return np.where(bits[design.port_bits(REJECT)][0], "?", labels)
    return labels
