"""`learnsynth.train`."""

import time
from functools import partial
from typing import Any

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth._utils.progress import log
from learnsynth._utils.threads import thread_limit
from learnsynth.api.assembling import model_of
from learnsynth.api.model import Model
from learnsynth.api.sources import Source, read_inputs
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.schema import Schema, understanding
from learnsynth.hardware.design import check_name
from learnsynth.hardware.targets import find_board
from learnsynth.training.interpreting import interpreted
from learnsynth.training.options import Options, checked
from learnsynth.training.preparing import encode_rows
from learnsynth.training.sample import learn_sample
from learnsynth.training.specification import implement, schema_of, understanding_of


def train(
    data: Source,
    labels: Any = None,
    *,
    valid: Source = None,
    test: Source = None,
    sample_weight: Any = None,
    **options: Any,
) -> Model:
    """Learn, minimise and count a circuit.

    `data` is a path, a list of paths to join, an array or a data frame. `labels` goes with an
    array, or with a frame that has no label column. `valid` and `test` are paths, frames or pairs
    (inputs, labels). `sample_weight` has a weight for each row of `data`. The other options are
    those of the command line, with `_` for `-`.
    """
    settings = Options(**checked(options))
    check_name(settings.name)
    with thread_limit(settings.jobs):
        return _train(data, labels, valid, test, sample_weight, settings)


def _train(
    data: Source, labels: Any, valid: Source, test: Source, sample_weight: Any, settings: Options
) -> Model:
    started = time.monotonic()
    rows, valid, test = read_inputs(data, labels, valid, test, settings)
    rows = interpreted(rows, settings, valid, sample_weight)

    if isinstance(rows, Cover):
        log.info("%s", understanding_of(rows))
        test_rows = _test_rows(schema_of(rows), test)
        left_out, learn = {}, partial(implement, rows)
    else:
        encoded = encode_rows(rows, valid, settings, sample_weight)
        log.info("%s", understanding(rows, encoded.schema, encoded.left_out))
        test_rows = _test_rows(encoded.schema, test)
        del rows, valid, test  # As text, they take more memory than all that follows.
        prepared = encoded.prepared(settings, exact=settings.min_accuracy == 1)
        del encoded
        left_out, learn = prepared.left_out, partial(learn_sample, prepared)

    stop = Stop(settings.time_limit)
    with stop.on_interrupt():
        outcome = learn(settings, stop)
        model = model_of(outcome, settings, test_rows)
    model.attach({"left_out": left_out, "seconds": round(time.monotonic() - started, 2)}, {})
    _warn_if_over_board(outcome.frozen.emitted.size, settings)
    return model


def _test_rows(schema: Schema, test: Dataset | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Encoded before training, so that a fault in them does not come after minutes of it."""
    return None if test is None else schema.encode_labelled(test)


def _warn_if_over_board(luts: int, settings: Options) -> None:
    """An accuracy that is asked for goes before the board's budget."""
    if settings.board is not None and settings.min_accuracy is not None:
        board = find_board(settings.board)
        if luts > board.max_luts:
            message = "that accuracy takes %d LUTs, and the budget of %s is %d; it may not route"
            log.warning(message, luts, board.name, board.max_luts)
