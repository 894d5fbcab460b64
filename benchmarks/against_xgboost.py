"""Accuracy on tables with no options, on a rare class, and speed on MNIST, beside XGBoost."""

import logging
import sys
import time

import numpy as np
import pandas as pd
from common import files_of, judge, parser, run_command
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

import learnsynth
from learnsynth._utils.progress import log
from learnsynth.data.sources import open_examples

QUICK = {"learner": "vote", "max_luts": 1100, "effort": 0.1}


def xgboost_answers(data, name, balanced=False):
    """The test labels, and the answers of 300 trees on the unencoded columns."""
    train, test = (pd.read_csv(path) for path in files_of(data, name))
    table = pd.concat([train, test], ignore_index=True)
    labels = table.pop("label").astype("category").cat.codes.to_numpy()
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table.columns = range(table.shape[1])  # XGBoost refuses some names.
    known = labels[: len(train)]
    classes, indices = np.unique(known, return_inverse=True)
    weights = compute_sample_weight("balanced", known) if balanced else None
    model = XGBClassifier(n_estimators=300, learning_rate=0.1, enable_categorical=True)
    model.fit(table[: len(train)], indices, sample_weight=weights)
    return labels[len(train) :], classes[model.predict(table[len(train) :])]


def tables(data):
    names = sorted(path.name.split(".")[0] for path in data.glob("tabular/*.train.csv.gz"))
    pairs = []
    for name in names:
        run = run_command("train", data, name)
        ours = run.report["test_accuracy"]
        theirs = np.mean(np.equal(*xgboost_answers(data, name)))
        circuit = f"{run.report['gates']:,} gates by {run.report['learner']} in {run.seconds:.0f} s"
        print(f"{name:<12} XGBoost {theirs:.2%}, ours {ours:.2%} at {circuit}", flush=True)
        pairs.append((ours, theirs))
    ours, theirs = np.mean(pairs, axis=0)
    text = f"mean of {len(names)} tables: {ours:.2%} against {theirs:.2%}"
    return {text: ours >= theirs}


def rare_class(data):
    report = run_command("train", data, "mammography", "--class-weight", "balanced").report
    ours = report["test"]["balanced_accuracy"]
    theirs = balanced_accuracy_score(*xgboost_answers(data, "mammography", balanced=True))
    text = f"balanced mammography: {ours:.2%} at {report['gates']} gates against {theirs:.2%}"
    return {text: ours >= theirs}


class Stamps(logging.Handler):
    """When each message was first logged."""

    def __init__(self):
        super().__init__()
        self.times = {}

    def emit(self, record):
        self.times.setdefault(record.getMessage(), record.created)


def speed(data):
    """From arrays in memory to a trained model. Ours then takes further time to be counted."""
    train, test = (open_examples(path, ()) for path in files_of(data, "mnist"))
    (images, labels), (test_images, test_labels) = (
        (rows.array.reshape(len(rows), -1), np.array(rows.labels.to_pylist(), int))
        for rows in (train, test)
    )
    start = time.monotonic()
    model = XGBClassifier().fit(images, labels)
    seconds, theirs = time.monotonic() - start, model.score(test_images, test_labels)
    stamps = Stamps()
    log.addHandler(stamps)
    log.setLevel(logging.INFO)
    start = time.time()
    test = test_images.reshape(-1, 28, 28), test_labels
    report = learnsynth.train(images.reshape(-1, 28, 28), labels, test=test, **QUICK).report
    ours, learning = report["test_accuracy"], stamps.times["Counting..."] - start
    times = f"{learning:.1f} s against {seconds:.1f} s; {report['seconds']:.0f} s with Yosys"
    return {
        f"MNIST: {ours:.2%} at {report['luts']:,} LUTs against {theirs:.2%}": ours >= theirs,
        f"in a quarter of the time: {times}": learning <= seconds / 4,
    }


def main():
    parts = {"tables": tables, "rare-class": rare_class, "speed": speed}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=parts)
    options = arguments.parse_args()
    targets = {}
    for name in [options.only] if options.only else parts:
        targets |= parts[name](options.data)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
