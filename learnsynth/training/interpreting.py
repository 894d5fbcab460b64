"""What training rows are: a specification or a sample, of classes or of several outputs."""

from learnsynth._utils.errors import InputError, check_limit
from learnsynth.data.cover import Cover
from learnsynth.data.dataset import Dataset
from learnsynth.data.labels import is_one_hot, one_hot_classes, with_output_columns
from learnsynth.data.truth_tables import EITHER_READING, find_truth_table
from learnsynth.training.options import Options

_FOR_SAMPLES = ("weight", "group", "ports", "shape", *Options.FOR_CLASSES)


def interpreted(
    rows: Dataset | Cover, options: Options, valid: object = None, sample_weight: object = None
) -> Dataset | Cover:
    """A `Cover` only for a specification. It may be applied again to what it gives."""
    for_sample = options.first_given(*_FOR_SAMPLES)
    if valid is not None or sample_weight is not None:
        for_sample = "sample_weight" if valid is None else "--valid"
    if isinstance(rows, Cover):
        rows = _pla(rows, options, for_sample is not None)
    elif rows.array is None and rows.labels is None:
        rows = _table(rows, options, for_sample is not None)
    elif options.specification:
        raise InputError(
            f"{rows.source}: --specification takes a PLA, or a table that holds its outputs; "
            "--min-accuracy 1 fits every row of other data"
        )
    elif options.outputs and not set(rows.output_names) & set(rows.columns):
        raise InputError(f"{rows.source}: these rows have their labels, so they take no --label")
    elif is_one_hot(rows) and not (rows.input_names or options.outputs):
        rows = one_hot_classes(rows)
    if isinstance(rows, Cover):
        check_limit(rows.source, "cubes", len(rows.inputs))
        if for_sample:
            raise InputError(
                f"{rows.source}: this is a specification, which is met exactly, so it takes no "
                f"{for_sample}; --sample learns from its rows instead"
            )
    return rows


def _pla(cover: Cover, options: Options, suits_sample: bool) -> Dataset | Cover:
    if cover.encoding is not None:
        return cover
    if options.label or options.outputs or options.ignore or options.types:
        raise InputError(
            f"{cover.source}: a PLA fixes its inputs and outputs, so it takes no --label, "
            "--ignore or --type"
        )
    if options.specification is not None:
        return cover if options.specification else cover.examples()
    if cover.may_be_sample and not suits_sample:
        raise InputError(
            f"{cover.source}: it has no .type, which makes every row that it leaves out 0, yet it "
            f"lists rows of 0 as a sample does; {EITHER_READING}"
        )
    if not (cover.is_sample or cover.may_be_sample):
        return cover
    return cover.examples().noting(
        "a sample, as it leaves rows out; --specification fits every row that it lists instead"
    )


def _table(data: Dataset, options: Options, suits_sample: bool) -> Dataset | Cover:
    is_typed = bool(set(options.types.values()) - {"bits"}) or options.shape is not None
    if options.specification or (options.specification is None and not is_typed):
        is_inexact = options.learner == "vote" or options.min_accuracy not in (None, 1)
        cover = find_truth_table(
            data,
            options.outputs or ([] if options.label is None else [options.label]),
            [*options.ignore, *filter(None, (options.weight, options.group))],
            sure=bool(options.specification),
            plain=not (suits_sample or is_inexact),
        )
        if cover is not None:
            return cover
    return with_output_columns(data, options.outputs) if options.outputs else data
