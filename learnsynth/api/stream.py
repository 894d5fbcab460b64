"""A signal's circuit, fed its samples in pieces."""

from typing import Any

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth.api.answers import predictions
from learnsynth.data.signal_encoding import encode_signal
from learnsynth.data.sources import Source, open_rows
from learnsynth.hardware.design import Design


class Stream:
    """Made by `Model.stream`. The pieces of a recording get the answers that the whole does."""

    def __init__(self, design: Design) -> None:
        if design.schema.encoding.signal is None:
            raise InputError("only the circuit of a signal has a stream; use predict")
        self._design, self._circuit = design, design.stream()
        self._previous: np.ndarray | None = None

    def feed(self, samples: Source, *, reject: bool = True, **reading: Any) -> np.ndarray:
        """The answer after each sample, as `Model.predict` gives it.

        `samples` is an array (samples, channels), a data frame or a file. A flat array is the
        samples of the one channel, or else one sample. Only `reset` starts another recording.
        """
        schema = self._design.schema
        channels = len(schema.encoding.input_names)
        if isinstance(samples, np.ndarray | list | tuple) or (
            np.isscalar(samples) and not isinstance(samples, str)
        ):
            samples = np.asarray(samples)
            if samples.ndim < 2:
                samples = samples.reshape(-1, 1) if channels == 1 else samples.reshape(1, -1)
        if (isinstance(samples, np.ndarray) and not samples.size) or getattr(
            samples, "empty", False
        ):
            values = np.zeros((0, channels), schema.encoding.dtype)
        else:
            data = schema.aligned(open_rows(samples, schema.names, schema.reading(**reading)))
            signal = encode_signal(schema.encoding, data, self._previous)
            if len(signal.starts) > 1:
                raise InputError(f"{data.source}: a piece is of one recording; reset between two")
            values = signal.samples
            self._previous = values[-1].copy()
        return predictions(self._design, self._circuit.feed(values), reject)

    def reset(self) -> None:
        """As `rst` does, before another recording."""
        self._circuit.reset()
        self._previous = None
