"""From what training gives to a `Model`."""

import numpy as np

from learnsynth.api.model import Model, report_bytes
from learnsynth.base.progress import task
from learnsynth.design.files import AIGER, MODEL, REPORT, VERILOG
from learnsynth.design.storage import to_json
from learnsynth.report.figures import training_report
from learnsynth.report.scores import score
from learnsynth.training.options import Options
from learnsynth.training.sample import Outcome


def model_of(
    outcome: Outcome, options: Options, test_rows: tuple[np.ndarray, np.ndarray] | None = None
) -> Model:
    """`test_rows` is as `Schema.encode_labelled` gives them."""
    emitted = outcome.frozen.emitted
    with task("Counting"):
        scores = None if test_rows is None else score(emitted.design, *test_rows)
        report = training_report(outcome, options, scores)
    files = {
        MODEL: to_json(emitted.design).encode(),
        VERILOG: emitted.verilog,
        AIGER: emitted.aiger,
        REPORT: report_bytes(report),
    }
    model = Model(emitted.design, files)
    for target, synthesis in emitted.syntheses.items():
        model.record_synthesis(target, synthesis)
    model.sample_rows = outcome.frozen.values if test_rows is None else test_rows[0]
    return model
