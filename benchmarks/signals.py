"""Signals within a budget of iCE40 cells, and other sensors beside XGBoost on window features."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import judge, parser, run_into
from sensors import SENSORS, recordings_of
from xgboost import XGBClassifier, XGBRegressor

# The cells, the accuracy to reach, and the options that name columns or weigh classes.
PUBLIC = {
    "activity": (1500, 0.956, "--recording recording --group subject"),
    "spoken-digits": (3500, 0.95, ""),
    "heartbeats": (500, 0.96, "--recording recording --class-weight balanced"),
}
# The rows of each set of the UCR archive that are published for training. They come first.
UCR = {"gunpoint": 50, "arrowhead": 36, "italypowerdemand": 67}
OTHER_CELLS, MARGIN = 2000, 0.02


def trained(train, test, cells, *options):
    with tempfile.TemporaryDirectory() as folder:
        budget = "--target", "ice40", "--max-luts", cells
        run = run_into(folder, "train", train, "--test", test, "--signal", *budget, *options)
    report = run.report
    text = f"in {report['luts']:,} LUT4 and {report['flip_flops']:,} flip-flops"
    return (
        report,
        f"{text}; {run.seconds:.0f} s, {run.cpu_seconds:.0f} CPU s, {run.peak / 1e9:.2f} GB",
    )


def public(data, name, options):
    cells, wanted, own = PUBLIC[name]
    folder = data / "signals" / name
    parts = "train", "test"
    files = (folder / each if folder.is_dir() else f"{folder}.{each}.csv.gz" for each in parts)
    report, text = trained(*files, cells, *own.split(), *options)
    confusion = np.array(report["test"]["confusion"])
    recalls = confusion.diagonal() / confusion.sum(axis=1)
    accuracy = recalls.mean() if "balanced" in own else report["test_accuracy"]
    return f"{name}: {accuracy:.2%} {text}", accuracy >= wanted


def features_of(window):
    """Moments, extremes, bands of the spectrum and correlations of (samples, channels)."""
    spread = window.std(axis=0) + 1e-6
    scores = (window - window.mean(axis=0)) / spread
    power = np.abs(np.fft.rfft(scores.T * np.hanning(len(window)), max(64, len(window)))) ** 2
    # A window of any length gives as many bands.
    edges = np.linspace(0, 1, 17)[:-1] ** 1.5 * power.shape[1]
    bands = np.log(np.add.reduceat(power, edges.astype(int), axis=1) + 1e-3)
    moments = window.mean(axis=0), spread, (scores**3).mean(axis=0), (scores**4).mean(axis=0)
    pairs = (scores.T @ scores)[np.triu_indices(window.shape[1], 1)] / len(window)
    return np.concatenate([*moments, window.min(axis=0), window.max(axis=0), bands.ravel(), pairs])


def windows_of(recordings, window):
    """Features and labels. Without a window, a recording gives its own and those of six parts."""
    rows = []
    for samples, labels in recordings:
        if np.ndim(labels):
            ends = range(window, len(samples), window // 4)
            rows += [(features_of(samples[end - window : end]), labels[end - 1]) for end in ends]
        else:
            parts = [samples, *np.array_split(samples, 6)][: 1 if window else 7]
            rows.append((np.concatenate([features_of(each) for each in parts]), labels))
    return map(np.array, zip(*rows, strict=True))


def baseline(train, test, window):
    """XGBoost's accuracy, or for numbers its RMSE."""
    (x, y), (test_x, test_y) = windows_of(train, window), windows_of(test, window)
    if y.dtype.kind == "f":
        return np.sqrt(np.mean((XGBRegressor(n_jobs=1).fit(x, y).predict(test_x) - test_y) ** 2))
    model = XGBClassifier(n_jobs=1, max_bin=64, colsample_bynode=0.3, learning_rate=0.2)
    return np.mean(model.fit(x, y).predict(test_x) == test_y)


def write(path, recordings, unlabelled):
    """The first so many samples of each recording have no label."""
    tables = []
    for number, (samples, labels) in enumerate(recordings):
        table = pd.DataFrame(samples).add_prefix("channel").assign(recording=number)
        own = np.broadcast_to(labels, len(samples))
        own = own if own.dtype.kind == "f" else np.char.add("class", own.astype(str))
        first = unlabelled if np.ndim(labels) else len(samples) - 1
        tables.append(table.assign(label=pd.Series(own)[first:]))
    pd.concat(tables).to_csv(path, index=False)
    return path


def other(data, name, options):
    if name in UCR:
        rows = pd.read_csv(data / "small" / f"{name}.csv.gz").to_numpy()
        labels = np.unique(rows[:, -1], return_inverse=True)[1]
        series = list(zip(rows[:, :-1, None].astype(float), labels, strict=True))
        parts, window = (series[: UCR[name]], series[UCR[name] :]), None
    else:
        sensor = next(each for each in SENSORS if each.__name__ == name)
        parts, window = recordings_of(sensor), SENSORS[sensor][2]
    with tempfile.TemporaryDirectory() as folder:
        files = [write(Path(folder, f"{at}.csv"), part, window) for at, part in enumerate(parts)]
        report, text = trained(*files, OTHER_CELLS, "--recording", "recording", *options)
    theirs = baseline(*parts, window)
    if rmse := report.get("test_rmse"):
        return f"{name}: an RMSE of {rmse:.3g} against {theirs:.3g}, {text}", rmse <= 1.1 * theirs
    ours = report["test_accuracy"]
    return f"{name}: {ours:.1%} against {theirs:.1%}, {text}", ours >= theirs - MARGIN


def main():
    names = [*PUBLIC, *(each.__name__ for each in SENSORS), *UCR]
    command = parser(f"{__doc__} Further options go to `learnsynth train`.")
    command.add_argument("--sets", nargs="+", choices=names, default=names)
    arguments, options = command.parse_known_args()
    targets = {}
    for name in arguments.sets:
        text, targets[text] = (public if name in PUBLIC else other)(arguments.data, name, options)
        print(text, flush=True)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
