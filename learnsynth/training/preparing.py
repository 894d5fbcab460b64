"""From the training rows as given to the problem that learners solve."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from learnsynth._utils.cancel import Stop
from learnsynth._utils.errors import InputError
from learnsynth.data.dataset import Dataset
from learnsynth.data.inference import fit_schema, group_numbers
from learnsynth.data.labels import class_named
from learnsynth.data.ports import Ports
from learnsynth.data.rows import Rows
from learnsynth.data.schema import Schema
from learnsynth.data.split import Holdout, Split, split_rows
from learnsynth.data.weights import (
    balancing_weights,
    checked_weights,
    column_weights,
    named_class_weights,
)
from learnsynth.hardware.design import Design
from learnsynth.hardware.output_ports import fit_outputs
from learnsynth.learners.problem import Problem
from learnsynth.training.options import Options


@dataclass(frozen=True)
class Prepared:
    """`patterns` and `positive` are as in `Problem`. `left_out` says why each unused column is.

    `weighted` is true if some rows as given count for more than others.
    """

    schema: Schema
    split: Split
    patterns: np.ndarray | None
    left_out: dict[str, str]
    positive: int | None
    weighted: bool
    ports: Ports

    def at_ports(self, design: Design) -> Design:
        """From a design whose `y` is the class index, to one that gives what the ports fix."""
        return fit_outputs(design, self.ports, self.positive)

    @property
    def calibration(self) -> Holdout:
        """The rows that set a threshold, each counted once: the estimate's, or else all."""
        rows = self.split.all_fitted
        return (self.split.estimate or Holdout(rows, np.arange(len(rows)), "row")).unweighted()

    def problem(self, options: Options, stop: Stop) -> Problem:
        return Problem(
            self.schema.encoding,
            len(self.schema.classes),
            self.split.train,
            self.split.valid,
            self.patterns,
            exact=self.split.valid is self.split.train,
            goal=options.goal,
            augment=options.augment,
            score=options.score,
            positive=self.positive,
            rejects=options.reject_rate is not None,
            is_race=options.learner == "auto",
            code=options.code,
            output_weights=options.output_weights,
            max_act=options.max_act,
            max_sup=options.max_sup,
            effort=options.effort,
            seed=options.seed,
            jobs=options.jobs,
            stop=stop,
        )


@dataclass(frozen=True)
class Encoded:
    """`Prepared` before the split. It needs no cell of the files, which can thus be freed first."""

    schema: Schema
    rows: Rows
    valid: Rows
    groups: np.ndarray | None
    patterns: np.ndarray | None
    left_out: dict[str, str]
    positive: int | None
    ports: Ports

    def prepared(self, options: Options, *, exact: bool = False) -> Prepared:
        """With `exact`, no row is held out, and those of `valid` are to be fitted too."""
        pa.default_memory_pool().release_unused()
        if exact:
            rows = self.rows + self.valid
            split = Split(rows.values, rows, rows)
        else:
            split = split_rows(
                self.rows,
                self.schema.encoding,
                options.seed,
                method=options.split,
                has_classes=self.patterns is None,
                groups=self.groups,
                valid=self.valid or None,
                calibrating=options.first_given("max_fpr", "reject_rate") is not None,
            )
        weighted = bool(np.ptp(self.rows.weights))
        return Prepared(
            self.schema, split, self.patterns, self.left_out, self.positive, weighted, self.ports
        )


def prepare(
    data: Dataset,
    valid: Dataset | None,
    options: Options,
    sample_weight: object = None,
    *,
    exact: bool = False,
) -> Prepared:
    return encode_rows(data, valid, options, sample_weight).prepared(options, exact=exact)


def encode_rows(
    data: Dataset, valid: Dataset | None, options: Options, sample_weight: object = None
) -> Encoded:
    group = None if options.group is None else data.column_named(options.group, "--group")
    weight = None if options.weight is None else data.column_named(options.weight, "--weight")
    data, weights = _weighed(data, weight, sample_weight)
    ignore = [*options.ignore, *(name for name in (group, weight) if name is not None)]
    ports = Ports.of(options.ports)
    schema, left_out = fit_schema(data, options.label, ignore, options.types, ports, options.shape)
    if weight is not None and weight == schema.encoding.label:
        raise InputError(f"--weight: {weight!r} is the label column")
    positive = _positive(schema, options)

    values, labels = schema.encode_labelled(data)
    valid_values, valid_labels, valid_weights = values[:0], labels[:0], weights[:0]
    if valid is not None:
        columns = schema.aligned(valid)
        valid, valid_weights = _weighed(columns, weight if weight in columns.columns else None)
        valid_values, valid_labels = schema.encode_labelled(valid)

    patterns = None
    if not schema.classes:
        patterns, indices = np.unique(
            np.concatenate([labels, valid_labels]), axis=0, return_inverse=True
        )
        labels, valid_labels = np.split(indices.ravel(), [len(labels)])
    rows = Rows(values, labels, weights)
    # A class that training lacks is wrong for every candidate, so it cannot choose among them.
    given = Rows(valid_values, valid_labels, valid_weights)[valid_labels >= 0]
    by_class = _class_weights(rows, schema, options, positive)
    rows, given = _with_mean_one(rows, by_class), _with_mean_one(given, by_class)
    groups = None if group is None else group_numbers(data, group)
    return Encoded(schema, rows, given, groups, patterns, left_out, positive, ports)


def _weighed(
    data: Dataset, column: str | None, sample_weight: object = None
) -> tuple[Dataset, np.ndarray]:
    """The rows whose weight is not 0, and their weights."""
    if column is not None and sample_weight is not None:
        raise InputError("give either a weight column or sample_weight, not both")
    if column is None and sample_weight is None:
        sample_weight = data.weights
    if column is None and sample_weight is None:
        return data, np.ones(len(data))
    weights = (
        checked_weights(sample_weight, data) if column is None else column_weights(data, column)
    )
    kept = np.flatnonzero(weights)
    return (data if weights.all() else data.taking(kept)), weights[kept]


def _positive(schema: Schema, options: Options) -> int | None:
    if not schema.classes and (flag := options.first_given(*Options.FOR_CLASSES)):
        raise InputError(f"{flag} needs classes, and these rows have many outputs")
    if not schema.classes and options.learner == "vote":
        raise InputError(
            "--learner vote learns classes, and these rows have many outputs; use another learner"
        )
    if options.positive is None:
        return None
    return class_named(options.positive, schema.classes, "--positive")


def _class_weights(
    rows: Rows, schema: Schema, options: Options, positive: int | None
) -> np.ndarray | None:
    classes = np.arange(len(schema.classes))
    if isinstance(options.class_weight, dict):
        return named_class_weights(options.class_weight, schema.classes)
    if options.class_weight == "balanced":
        return balancing_weights(classes, rows.labels, rows.weights)
    if options.max_fpr is not None:
        # A rare positive class must be learned before any shift can find it.
        return balancing_weights((classes == positive).astype(int), rows.labels, rows.weights)
    return None


def _with_mean_one(rows: Rows, by_class: np.ndarray | None) -> Rows:
    """Learners take a weight of 1 for the evidence of one row."""
    weights = rows.weights if by_class is None else rows.weights * by_class[rows.labels]
    return Rows(rows.values, rows.labels, weights / weights.mean()) if len(rows) else rows
