"""RMSE on tables with a numeric label, within a budget and with none, beside XGBoost."""

import sys
import tempfile

import numpy as np
import pandas as pd
from common import judge, parser, run_into
from xgboost import XGBRegressor

# The RMSE and the LUT6 of 30 quantised boosted trees of depth 5, on these splits.
TREES = {
    "concrete": (4.98, 1000),
    "power-plant": (3.696, 1245),
    "kin8nm": (0.1515, 1513),
    "california": (52_750, 1337),
    "pol": (6.657, 1481),
}


def files_of(data, name):
    return [data / "regression" / f"{name}.{part}.csv.gz" for part in ("train", "test")]


def trained(data, name, *options):
    train, test = files_of(data, name)
    with tempfile.TemporaryDirectory() as folder:
        run = run_into(folder, "train", train, "--test", test, *options)
    return run.report, f"in {run.seconds:.0f} s, {run.cpu_seconds:.0f} CPU s"


def within_budgets(data, names, options):
    targets = {}
    for name in names:
        rmse, luts = TREES[name]
        report, times = trained(data, name, "--max-luts", luts // 3, "--target", "xilinx", *options)
        ours = f"{report['test_rmse']:.5g} at {report['luts']} LUT6 {times}"
        print(f"{name:<12} {ours}", flush=True)
        targets[f"{name}: {ours}, against {rmse} at {luts:,}"] = report["test_rmse"] <= rmse
    return targets


def unbounded(data, names, options):
    ratios = []
    for name in names:
        train, test = map(pd.read_csv, files_of(data, name))
        labels, truths = train.pop("label"), test.pop("label")
        model = XGBRegressor(n_estimators=300, learning_rate=0.1, n_jobs=1).fit(train, labels)
        theirs = np.sqrt(np.mean(np.square(model.predict(test) - truths)))
        report, times = trained(data, name, *options)
        ours = f"{report['test_rmse']:.5g} at {report['gates']:,} gates {times}"
        print(f"{name:<12} XGBoost {theirs:.5g}, ours {ours}", flush=True)
        ratios.append(report["test_rmse"] / theirs)
    return {f"mean ratio to XGBoost's RMSE: {np.mean(ratios):.3f}": np.mean(ratios) <= 1.03}


def main():
    parts = {"budgets": within_budgets, "unbounded": unbounded}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=parts)
    arguments.add_argument("--tables", nargs="+", choices=TREES, default=list(TREES))
    arguments.add_argument("--jobs", type=int, default=2)
    options = arguments.parse_args()
    targets = {}
    for name in [options.only] if options.only else parts:
        targets |= parts[name](options.data, options.tables, ["--jobs", options.jobs])
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
