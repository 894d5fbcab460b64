"""`learnsynth.train`."""

import time
from collections.abc import Sequence
from typing import Any

from learnsynth.api.model import Model, report_bytes
from learnsynth.api.sources import Source, is_path, open_examples, open_source
from learnsynth.base.cancel import Stop
from learnsynth.base.errors import InputError
from learnsynth.base.progress import log, task
from learnsynth.data.cover import Cover, join_covers
from learnsynth.data.dataset import Dataset, join
from learnsynth.design.design import check_name
from learnsynth.design.files import AIGER, MODEL, REPORT, VERILOG
from learnsynth.design.storage import to_json
from learnsynth.report.figures import training_report
from learnsynth.report.scores import score
from learnsynth.report.text import understanding
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare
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
    settings = Options(**options)
    check_name(settings.name)
    several = isinstance(data, list) and all(map(is_path, data))
    rows = _joined(data if several else [data if labels is None else (data, labels)])

    if isinstance(rows, Cover):
        by_column = settings.label or settings.ignore or settings.types or settings.group
        if valid is not None or by_column:
            raise InputError(
                f"{rows.source}: this PLA is a specification, so it takes no validation rows and "
                "no column options; a sample has `.type fr` and leaves some rows out"
            )
        flag = settings.first_given("weight", *Options.FOR_CLASSES)
        if flag or sample_weight is not None:
            raise InputError(
                f"{rows.source}: this PLA is a specification, which is met exactly, so it takes "
                f"no {flag or 'sample_weight'}"
            )
        schema, left_out = schema_of(rows), {}
        message = "%s: a specification of type %s, with %d cubes, %d inputs and %d outputs"
        log.info(message, rows.source, rows.type, *rows.inputs.shape, rows.outputs.shape[1])
    else:
        given = None if valid is None else open_examples(valid, rows.columns)
        prepared = prepare(rows, given, settings, sample_weight, exact=settings.min_accuracy == 1)
        schema, left_out = prepared.schema, prepared.left_out
        log.info("%s", understanding(rows.source, len(rows), schema, left_out))
    # Read now, so that a fault in it does not come after minutes of training.
    test_rows = None if test is None else schema.encode_labelled(open_examples(test, schema.names))

    stop = Stop(settings.time_limit)
    with stop.on_interrupt():
        if isinstance(rows, Cover):
            outcome = implement(rows, settings, stop)
        else:
            outcome = learn_sample(prepared, settings, stop)
        emitted = outcome.frozen.emitted
        with task("Counting"):
            scores = None if test_rows is None else score(emitted.design, *test_rows)
            report = training_report(outcome, settings, scores)
    report |= {"left_out": left_out, "seconds": round(time.monotonic() - started, 2)}
    files = {
        MODEL: to_json(emitted.design).encode(),
        VERILOG: emitted.verilog,
        AIGER: emitted.aiger,
    }
    model = Model(emitted.design, {**files, REPORT: report_bytes(report)})
    for target, synthesis in emitted.syntheses.items():
        model.record_synthesis(target, synthesis)
    model.sample_rows = outcome.frozen.values if test_rows is None else test_rows[0]
    return model


def _joined(sources: Sequence[Source]) -> Dataset | Cover:
    """A `Cover` only if it is a specification."""
    if not sources:
        raise InputError("no training file was given")
    first = open_source(sources[0])
    known = first.columns if isinstance(first, Dataset) and first.has_header else ()
    parts = [first, *(open_source(source, known) for source in sources[1:])]
    covers = [part for part in parts if isinstance(part, Cover)]
    if len(covers) == len(parts):
        cover = join_covers(covers)
        return cover.examples() if cover.is_sample else cover
    if covers:
        raise InputError(f"{covers[0].source}: a PLA can be joined only with other PLA files")
    return join([part for part in parts if isinstance(part, Dataset)])
