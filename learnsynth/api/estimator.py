"""`learnsynth.CircuitClassifier`."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import cleandoc, signature
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

import numpy as np
import pyarrow as pa
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from learnsynth._utils.errors import InputError, check_limit
from learnsynth._utils.seeds import stream
from learnsynth._utils.threads import thread_limit
from learnsynth.api.model import Model
from learnsynth.api.training import model_of
from learnsynth.data.cells import look_up
from learnsynth.data.dataset import Dataset
from learnsynth.data.readers.arrays import as_labels
from learnsynth.data.sources import Source, open_rows
from learnsynth.data.weights import checked_weights
from learnsynth.logic.builder import to_gates
from learnsynth.option_types import Number
from learnsynth.options import Options, Scope
from learnsynth.report.page import summary_card
from learnsynth.report.summary import learning_rows
from learnsynth.training import pipeline
from learnsynth.training.preparation import Inputs

if TYPE_CHECKING:
    from amaranth.lib import wiring


# Enough for the report and for cocotb, and few enough to pickle.
_MAX_ROWS_KEPT = 2048
# The option for each of the estimator's parameters.
_OPTION_NAMES = {
    each.parameter or name: name
    for name, each in Options.declared().items()
    if Scope.FILES not in each.scope
}

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, kw_only=True)
class _Parameters(Options):
    """The parameters' types and defaults: the options', but where scikit-learn has its own."""

    random_state: int | np.random.RandomState | None = Options.seed
    n_jobs: int | None = -1
    score_port: bool = Options.score
    # An estimator keeps these as they were given, and its defaults must be immutable.
    shape: str | Sequence[int] | None = None  # type: ignore[assignment]
    types: Mapping[str, str] | None = None  # type: ignore[assignment]
    positive: Any = None


def _with_signature(
    record: Callable[Arguments, object],
) -> Callable[[Any], Callable[Concatenate[Any, Arguments], None]]:
    """Show the parameters of `record` to scikit-learn, `help` and type checkers as a method's."""

    def decorate(method: Any) -> Any:
        own, declared = signature(method), signature(record).parameters
        parameters = [own.parameters["self"], *(declared[name] for name in _OPTION_NAMES)]
        method.__signature__ = own.replace(parameters=parameters)
        return method

    return decorate


def _has_score_port(classifier: "CircuitClassifier") -> bool:
    if not classifier.score_port:
        raise AttributeError("decision_function needs CircuitClassifier(score_port=True)")
    return True


class CircuitClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose model is a logic circuit.

    Without a budget, `fit` starts no outside tool: the circuit is minimised and counted when
    `to_model` is first needed, and no answer changes.

    Attributes:
        classes_: The sorted labels. Port `y` is an index into them, unless `ports` has codes.

    Args:
    """

    __doc__ = cleandoc(__doc__ or "") + "".join(
        f"\n    {parameter}: {Options.help_of(name)}" for parameter, name in _OPTION_NAMES.items()
    )

    _model: Model | None

    @_with_signature(_Parameters)
    def __init__(self, **parameters: Any) -> None:
        bound = signature(CircuitClassifier).bind(**parameters)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            setattr(self, name, value)

    def fit(self, X: Source, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`X` is a data frame, or an array (rows, ...). NaN and None are missing values."""
        options = self._options()
        rows = self._rows(X, is_fit=True)
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(X, labels)
        weights = None
        if sample_weight is not None:
            weights = np.asarray(sample_weight)
            if not weights.any():
                raise InputError("every sample_weight is zero")
        counted = labels if weights is None else labels[checked_weights(weights, rows) > 0]
        classes = np.unique(counted)
        if len(classes) < 2:
            raise InputError("y has one class, and two classes are needed")
        check_limit("y", "classes", len(classes))
        # Named classes keep scikit-learn's order, and labels such as "1" and "01" stay apart.
        names = tuple(as_labels(classes).to_pylist())
        rows = replace(rows, labels=as_labels(labels), fixed_classes=names)
        self._result, self._model = _trained(rows, weights, options), None
        self._class_indices = look_up(self._result.circuit.design.schema.classes, names)
        self.classes_ = classes
        return self

    def predict(self, X: Source) -> np.ndarray:
        """The circuit's class for each row, also for one that it rejects."""
        values = self._values(X)
        return self.classes_[self._class_indices[self._result.circuit.design.answers(values)]]

    @available_if(_has_score_port)
    def decision_function(self, X: Source) -> np.ndarray:
        """For two classes, port `score` (rows,), signed so that above 0 is `classes_[1]`.

        For more, (rows, classes): `|score| + 1/2` for the circuit's class, and minus that for the
        others, as the circuit gives one margin and not one for each class.
        """
        values, design = self._values(X), self._result.circuit.design
        scores = design.scores(values).astype(np.float64)
        classes = len(self.classes_)
        if classes == 2 and design.positive is not None:
            # A score of 0 speaks against the positive class.
            return scores if self._class_indices[design.positive] == 1 else 1 - scores
        is_answer = self._class_indices[design.answers(values), None] == np.arange(classes)
        margins = np.where(is_answer, 1, -1) * (np.abs(scores[:, None]) + 0.5)
        return margins[:, 1] if classes == 2 else margins

    def rejected(self, X: Source) -> np.ndarray:
        """Whether port `reject` is 1 for each row. A circuit without it rejects none."""
        values = self._values(X)
        return self._result.circuit.design.rejected(values)

    def to_model(self) -> Model:
        """The minimised and counted circuit, with its report and all that leads to hardware."""
        check_is_fitted(self)
        if self._model is None:
            with thread_limit(self._result.options.jobs):
                self._model = model_of(pipeline.finish(self._result))
        return self._model

    def save(self, run: str | os.PathLike[str]) -> None:
        """Write the run folder, which `learnsynth.load` and every command can open."""
        self.to_model().save(run)

    def synthesize(
        self, target: str = "generic", liberty: str | os.PathLike[str] | None = None
    ) -> dict[str, Any]:
        """As `Model.synthesize`."""
        return self.to_model().synthesize(target, liberty)

    def verify(self, X: Source = None, most_rows: int | None = None) -> dict[str, Any]:
        """As `Model.verify`."""
        return self.to_model().verify(None if X is None else self._rows(X), most_rows)

    def to_amaranth(self, **options: Any) -> "wiring.Component":
        """As `Model.to_amaranth`."""
        return self.to_model().to_amaranth(**options)

    def _options(self) -> Options:
        options = {name: getattr(self, parameter) for parameter, name in _OPTION_NAMES.items()}
        for name, value in options.items():
            if isinstance(value, Iterator):
                raise InputError(f"{name} is an iterator, which one fit would use up; give a list")
        seed, jobs = self.random_state, self.n_jobs
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        jobs = effective_n_jobs(None if jobs is None else Number(int, -math.inf)("n_jobs", jobs))
        return Options(**options | {"seed": Number(int)("random_state", seed), "jobs": jobs})

    def _values(self, X: Source) -> np.ndarray:
        check_is_fitted(self)
        return self._result.circuit.design.schema.encode(self._rows(X))

    def _rows(self, X: Source, *, is_fit: bool = False) -> Dataset:
        """After `fit`, the columns get the names that they had there."""
        is_frame = hasattr(X, "columns")
        has_text = not is_frame and _has_text(X)
        if not is_frame:
            dtype = object if has_text else "numeric"
            X = check_array(X, dtype=dtype, ensure_all_finite=False, allow_nd=True, estimator=self)
        validate_data(self, X, reset=is_fit, skip_check_array=True)
        encoding = None if is_fit else self._result.circuit.design.schema.encoding
        if not is_frame and (has_text or (encoding and encoding.shape is None)):
            X = {f"x{place}": pa.array(cells, from_pandas=True) for place, cells in enumerate(X.T)}
        rows = open_rows(X, ())
        if encoding is None or rows.array is not None:
            return rows
        names = encoding.columns or encoding.input_names
        return replace(rows, columns=dict(zip(names, rows.columns.values(), strict=True)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _html_repr(self) -> str:
        """scikit-learn's diagram, and once fitted the circuit's figures."""
        if not self.__sklearn_is_fitted__():
            return super()._html_repr()
        circuit = self._result.circuit
        if self._model is not None or circuit.measurement is not None:
            return super()._html_repr() + self.to_model()._repr_html_()
        size = ("size", f"about {len(to_gates(circuit.design.netlist)):,} gates, before minimising")
        rows = [*learning_rows(self._result.report), size]
        return super()._html_repr() + summary_card(circuit.design, rows)


def _trained(rows: Dataset, weights: np.ndarray | None, options: Options) -> pipeline.Result:
    """A goal needs real sizes, so with one the tools run now.

    Ctrl-C aborts: within a search over parameters, a circuit cut short would pass for a whole one.
    """
    draft = not options.goal.is_bounded and options.min_accuracy is None
    with thread_limit(options.jobs):
        inputs = Inputs(rows, sample_weight=weights)
        result = pipeline.train(inputs, options, draft=draft, interruptible=False)
    values = result.circuit.values
    assert values is not None
    kept = values[stream(options.seed, "kept rows").permutation(len(values))[:_MAX_ROWS_KEPT]]
    return replace(result, circuit=replace(result.circuit, values=kept))


def _has_text(X: Source) -> bool:
    cells = np.asarray(X)
    if cells.dtype.kind == "O":
        return any(isinstance(cell, str) for cell in cells.flat)
    return cells.dtype.kind == "U"
