"""Accuracy, size and time on small tables with no options, beside a random forest of 500 trees."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import judge, parser, run_into
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split


def forest(table, train, test, seed):
    """Its accuracy, and the CPU seconds that it takes to fit and to answer."""
    columns = pd.get_dummies(table.drop(columns="label")).astype(float)
    columns = columns.fillna(columns.loc[train.index].median())
    start = time.process_time()
    model = RandomForestClassifier(500, random_state=seed)
    model.fit(columns.loc[train.index].to_numpy(), train.label)
    accuracy = model.score(columns.loc[test.index].to_numpy(), test.label)
    return accuracy, time.process_time() - start


def one_split(table, seed):
    """Our accuracy, gates and CPU seconds, and the forest's figures. 30% of the rows test."""
    train, test = train_test_split(table, test_size=0.3, random_state=seed, stratify=table.label)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("train.csv", "test.csv")]
        for rows, file in zip((train, test), files, strict=True):
            rows.to_csv(file, index=False)
        run = run_into(Path(folder, "run"), "train", files[0], "--test", files[1])
    ours = run.report["test_accuracy"], run.report["gates"], run.cpu_seconds
    return *ours, *forest(table, train, test, seed)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", metavar="TABLE")
    arguments.add_argument("--seeds", nargs="+", type=int, default=range(5), help="of the splits")
    options = arguments.parse_args()
    paths = {path.name.split(".")[0]: path for path in options.data.glob("small/*.csv.gz")}
    means = []
    print(f"{'table':<18}{'ours':>8}{'gates':>7}{'CPU s':>7}{'forest':>9}{'CPU s':>7}")
    for name in options.only or sorted(paths):
        table = pd.read_csv(paths[name])
        means.append(np.mean([one_split(table, seed) for seed in options.seeds], axis=0))
        line = "{:<18}{:>8.2%}{:>7.0f}{:>7.1f}{:>9.2%}{:>7.2f}"
        print(line.format(name, *means[-1]), flush=True)
    ours, gates, seconds, theirs, their_seconds = np.transpose(means)
    behind, ratio = (theirs - ours).max(), seconds.sum() / their_seconds.sum()
    slowest = (seconds / their_seconds).max()
    return judge(
        {
            f"mean of {ours.mean():.2%} against {theirs.mean():.2%}": ours.mean() >= theirs.mean(),
            f"at most 5 points behind: {100 * behind:.1f}": behind <= 0.05,
            f"at most 8 times the CPU time: {ratio:.1f}, and {slowest:.1f} at worst": ratio <= 8,
            f"a few hundred gates: a median of {np.median(gates):.0f}": np.median(gates) <= 500,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
