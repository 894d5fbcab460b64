"""From what training gives to a `Model`."""

from copy import copy
from dataclasses import replace

import numpy as np

from learnsynth._utils.progress import task
from learnsynth.api.model import Model, report_bytes
from learnsynth.hardware.file_names import AIGER, MODEL, REPORT, VERILOG
from learnsynth.hardware.model_json import to_json
from learnsynth.report.figures import training_report
from learnsynth.report.metrics import score
from learnsynth.training.options import Options
from learnsynth.training.sample import Outcome


def without_unread(outcome: Outcome) -> Outcome:
    """With nothing of the values of a column that the circuit does not read.

    The circuit and the places in `x` stay, and so do its Verilog and its syntheses.
    """
    emitted = copy(outcome.frozen.emitted)
    design = emitted.design
    encoding = design.schema.encoding.without_unread(design.netlist.used_inputs)
    emitted.design = replace(design, schema=replace(design.schema, encoding=encoding))
    return replace(outcome, frozen=replace(outcome.frozen, emitted=emitted))


def model_of(
    outcome: Outcome, options: Options, test_rows: tuple[np.ndarray, np.ndarray] | None = None
) -> Model:
    """`test_rows` is as `Schema.encode_labelled` gives them."""
    outcome = without_unread(outcome)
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
