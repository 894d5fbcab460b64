"""`learnsynth.train`."""

from typing import Any

from learnsynth._utils.progress import log
from learnsynth._utils.threads import thread_limit
from learnsynth.api.model import Model, report_bytes
from learnsynth.data.sources import Source
from learnsynth.hardware.file_names import AIGER, MODEL, REPORT, VERILOG
from learnsynth.hardware.model_json import to_json
from learnsynth.hardware.targets import find_board
from learnsynth.options import Options, checked
from learnsynth.report.figures import training_report
from learnsynth.training import pipeline
from learnsynth.training.preparation import Inputs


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
    with thread_limit(settings.jobs):
        result = pipeline.train(Inputs(data, labels, valid, test, sample_weight), settings)
        _warn_if_over_board(result.circuit.measured.size, settings)
        return model_of(result)


def model_of(result: pipeline.Result) -> Model:
    measured = result.circuit.measured
    files = {
        MODEL: to_json(measured.design).encode(),
        VERILOG: measured.verilog,
        AIGER: measured.aiger,
        REPORT: report_bytes(training_report(result)),
    }
    model = Model(measured.design, files)
    for target, synthesis in measured.syntheses.items():
        model.record_synthesis(target, synthesis)
    model.sample_rows = result.circuit.values if result.test is None else result.test.values
    return model


def _warn_if_over_board(luts: int, settings: Options) -> None:
    """An accuracy that is asked for goes before the board's budget."""
    if settings.board is not None and settings.min_accuracy is not None:
        board = find_board(settings.board)
        if luts > board.max_luts:
            message = "that accuracy takes %d LUTs, and the budget of %s is %d; it may not route"
            log.warning(message, luts, board.name, board.max_luts)
