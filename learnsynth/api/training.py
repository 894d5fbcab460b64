"""`learnsynth.train`."""

import time
from functools import partial
from typing import Any

import numpy as np

from learnsynth.api.assembling import model_of
from learnsynth.api.model import Model
from learnsynth.api.sources import Source, read_inputs
from learnsynth.base.cancel import Stop
from learnsynth.base.errors import InputError
from learnsynth.base.limits import check_limit
from learnsynth.base.progress import log
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.describing import understanding
from learnsynth.data.schema import Schema
from learnsynth.design.design import check_name
from learnsynth.targets.boards import find_board
from learnsynth.training.options import Options, checked
from learnsynth.training.preparing import encode_rows
from learnsynth.training.sample import learn_sample
from learnsynth.training.specification import implement, schema_of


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
    started = time.monotonic()
    settings = Options(**checked(options))
    check_name(settings.name)
    rows, valid, test = read_inputs(data, labels, valid, test, settings)

    if isinstance(rows, Cover):
        _check_specification(rows, settings, valid, sample_weight)
        message = "%s: a specification of type %s, with %d cubes, %d inputs and %d outputs"
        log.info(message, rows.source, rows.type, *rows.inputs.shape, rows.outputs.shape[1])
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


def _check_specification(
    cover: Cover, settings: Options, valid: Dataset | None, sample_weight: Any
) -> None:
    check_limit(cover.source, "cubes", len(cover.inputs))
    if valid is not None or settings.label or settings.ignore or settings.types or settings.group:
        raise InputError(
            f"{cover.source}: this PLA is a specification, so it takes no validation rows and "
            "no column options; a sample has `.type fr` and leaves some rows out"
        )
    flag = settings.first_given("weight", "ports", *Options.FOR_CLASSES)
    if flag or sample_weight is not None:
        raise InputError(
            f"{cover.source}: this PLA is a specification, which is met exactly, so it takes "
            f"no {flag or 'sample_weight'}"
        )


def _warn_if_over_board(luts: int, settings: Options) -> None:
    """An accuracy that is asked for goes before the board's budget."""
    if settings.board is not None and settings.min_accuracy is not None:
        board = find_board(settings.board)
        if luts > board.max_luts:
            message = "that accuracy takes %d LUTs, and the budget of %s is %d; it may not route"
            log.warning(message, luts, board.name, board.max_luts)
