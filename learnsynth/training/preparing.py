"""From the training rows as given to the problem that learners solve."""

from dataclasses import dataclass

import numpy as np

from learnsynth.data.dataset import Dataset
from learnsynth.data.rows import Rows
from learnsynth.data.schema import Schema, fit_schema, group_numbers
from learnsynth.data.split import Split, split_rows
from learnsynth.training.options import Options


@dataclass(frozen=True)
class Prepared:
    """`patterns` is as in `Problem`. `left_out` says why each unused column is."""

    schema: Schema
    split: Split
    patterns: np.ndarray | None
    left_out: dict[str, str]


def prepare(
    data: Dataset, valid: Dataset | None, options: Options, *, exact: bool = False
) -> Prepared:
    """With `exact`, no row is held out."""
    group = None if options.group is None else data.column_named(options.group, "--group")
    ignore = [*options.ignore, *([] if group is None else [group])]
    schema, left_out = fit_schema(data, options.label, ignore, options.types)
    values, labels = schema.encode_labelled(data)
    valid_values, valid_labels = (
        (values[:0], labels[:0]) if valid is None else schema.encode_labelled(valid)
    )

    patterns = None
    if not schema.classes:
        patterns, indices = np.unique(
            np.concatenate([labels, valid_labels]), axis=0, return_inverse=True
        )
        labels, valid_labels = np.split(indices.ravel(), [len(labels)])
    rows = Rows(values, labels, np.ones(len(labels)))
    if exact:
        return Prepared(schema, Split(rows, rows, None, None), patterns, left_out)

    # A class that training lacks is wrong for every candidate, so it cannot choose among them.
    given = Rows(valid_values, valid_labels, np.ones(len(valid_labels)))[valid_labels >= 0]
    groups = None if group is None else group_numbers(data, group)
    split = split_rows(
        rows,
        schema.encoding,
        options.seed,
        by_time=options.split == "time",
        groups=groups,
        valid=given or None,
    )
    return Prepared(schema, split, patterns, left_out)
