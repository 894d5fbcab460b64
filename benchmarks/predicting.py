"""`predict` from arrays, encoding included, beside XGBoost's on the same cores."""

import sys
from itertools import cycle, islice

import numpy as np
import pandas as pd
from common import files_of, judge, least_seconds, parser
from xgboost import XGBClassifier, XGBRegressor

import learnsynth
from learnsynth.data.sources import open_examples

# Budgets at which the circuit comes within a point of XGBoost, and the rows of a batch.
CASES = {"mnist": (4000, 100_000), "magic": (3000, 500_000)}
REGRESSIONS = ("concrete", "power-plant", "kin8nm", "california", "pol")


def arrays(path):
    if "idx" in path.name:
        rows = open_examples(path, ())
        return rows.array.reshape(len(rows), -1), np.array(rows.labels.to_pylist(), np.int64)
    table = pd.read_csv(path)
    labels = table.pop("label").astype("category").cat.codes.to_numpy()
    return np.ascontiguousarray(table), labels


def compare(data, name, effort):
    gates, batch_rows = CASES[name]
    (inputs, labels), (test_inputs, test_labels) = map(arrays, files_of(data, name))
    shaped = inputs.reshape(-1, 28, 28) if name == "mnist" else inputs
    models = {
        "learnsynth": learnsynth.train(shaped, labels, max_gates=gates, effort=effort),
        "XGBoost": XGBClassifier().fit(inputs, labels),
    }
    batch = np.resize(test_inputs, (batch_rows, inputs.shape[1]))
    singles = [row[None] for row in islice(cycle(test_inputs), 500)]
    figures = []
    for title, model in models.items():
        accuracy = np.mean(model.predict(test_inputs).astype(int) == test_labels)
        rate = batch_rows / least_seconds(model.predict, batch, repeats=7)
        one = least_seconds(lambda m=model: [m.predict(row) for row in singles]) / len(singles)
        print(f"{name:<6} {title:<11} {accuracy:.2%}, {rate:,.0f} rows/s, {one * 1e6:.0f} µs a row")
        figures.append((accuracy, rate, one))
    (accuracy, rate, one), (their_accuracy, their_rate, their_one) = figures
    return {
        f"{name}: within 1 point of XGBoost": accuracy >= their_accuracy - 0.01,
        f"{name}: {rate / their_rate:.1f} times its rows a second, for 20": rate >= 20 * their_rate,
        f"{name}: one row in {one / their_one:.2f} of its time": one < their_one,
    }


def compare_regression(data, name, effort, batch_rows=1_000_000):
    """With no budget, so the circuit is at its largest. The batch repeats the training rows."""
    table = pd.read_csv(data / "regression" / f"{name}.train.csv.gz")
    labels = table.pop("label").to_numpy(float)
    frame = table.iloc[np.arange(batch_rows) % len(table)].reset_index(drop=True)
    ours = learnsynth.train(table, labels, task="regression", effort=effort)
    theirs = XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1).fit(table, labels)
    targets = {}
    for form, batch in (("an array", np.ascontiguousarray(frame)), ("a data frame", frame)):
        rate, their_rate = (batch_rows / least_seconds(m.predict, batch) for m in (ours, theirs))
        gates = ours.report["gates"]
        print(f"{name}, {gates:,} gates, {form}: {rate:,.0f} rows/s; XGBoost {their_rate:,.0f}")
        text = f"{name}, {form}: {rate / their_rate:.1f} times its rows a second, for 20"
        targets[text] = rate >= 20 * their_rate
    return targets


def main():
    arguments = parser(__doc__)
    names = [*CASES, *REGRESSIONS]
    arguments.add_argument("--only", nargs="+", choices=names, default=names)
    arguments.add_argument("--effort", type=float, default=1)
    options = arguments.parse_args()
    targets = {}
    for name in options.only:
        run = compare if name in CASES else compare_regression
        targets |= run(options.data, name, options.effort)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
