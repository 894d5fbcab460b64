"""Training that leaves the outside tools until their results are asked for."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth._utils.progress import log
from learnsynth._utils.seeds import stream
from learnsynth._utils.threads import thread_limit
from learnsynth.api.assembling import model_of, without_unread
from learnsynth.api.model import Model
from learnsynth.data.dataset import Dataset
from learnsynth.data.schema import understanding
from learnsynth.hardware.design import Design, check_name
from learnsynth.report.figures import learning_figures
from learnsynth.report.page import summary_card
from learnsynth.report.summary import learning_rows
from learnsynth.training.freezing import DraftOptions, finished
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare
from learnsynth.training.sample import Outcome, learn_sample
from learnsynth.training.sizing import Draft

# Enough for the report and for cocotb, and few enough to pickle.
_MOST_ROWS_KEPT = 2048


@dataclass
class Drafted:
    """`design` gives the same answers as `model` will."""

    outcome: Outcome
    options: Options
    figures: dict[str, Any]
    _model: Model | None = None

    @property
    def design(self) -> Design:
        return self.outcome.frozen.emitted.design

    @property
    def model(self) -> Model:
        if self._model is None:
            outcome = self.outcome
            with thread_limit(self.options.jobs):
                if isinstance(outcome.frozen.emitted, Draft):
                    figures: dict[str, Any] = outcome.figures | {"measurements": []}
                    outcome = Outcome(finished(outcome.frozen, self.options), figures)
                self._model = model_of(outcome, self.options)
            self._model.attach(self.figures, {})
        return self._model

    def summary(self) -> str:
        """HTML, made without any outside tool."""
        emitted = self.outcome.frozen.emitted
        if self._model is not None or not isinstance(emitted, Draft):
            return self.model._repr_html_()
        size = ("size", f"about {emitted.size:,} gates, before minimising")
        return summary_card(self.design, [*learning_rows(learning_figures(self.outcome)), size])


def draft(rows: Dataset, weights: np.ndarray | None, **given: Any) -> Drafted:
    """A goal needs real sizes, so with one the tools run now.

    Ctrl-C aborts: within a search over parameters, a circuit cut short would pass for a whole one.
    """
    started, options = time.monotonic(), Options(**given)
    check_name(options.name)
    if not options.goal.is_bounded and options.min_accuracy is None:
        options = DraftOptions(**vars(options))
    with thread_limit(options.jobs):
        prepared = prepare(rows, None, options, weights, exact=options.min_accuracy == 1)
        log.info("%s", understanding(rows, prepared.schema, prepared.left_out))
        outcome = without_unread(learn_sample(prepared, options, Stop(options.time_limit)))
    values = outcome.frozen.values
    assert values is not None
    kept = stream(options.seed, "kept rows").permutation(len(values))[:_MOST_ROWS_KEPT]
    figures = {
        "left_out": prepared.left_out,
        "verification": {"rows_checked_in_training": len(values)},
        "seconds": round(time.monotonic() - started, 2),
    }
    frozen = replace(outcome.frozen, values=values[kept])
    return Drafted(replace(outcome, frozen=frozen), options, figures)
