"""How often a 95% interval holds the true accuracy, and how often `--max-fpr` is kept.

    python benchmarks/intervals.py [--trials 200] [--kinds drifting ...]

Each trial draws a training file from a seed, trains without the outside tools, and measures the
circuit on far more fresh rows from the same source.
"""

import argparse
import logging

import numpy as np
from scipy.signal import lfilter

from learnsynth.options import Options
from learnsynth.training.pipeline import train
from learnsynth.training.preparation import Inputs

COLUMNS, FRESH_ROWS, MAX_FPR = 3, 40_000, 0.1


def table(inputs, noise, **more):
    labels = (inputs[:, 0] + inputs[:, 1] + noise > 0).astype(int)
    return (
        {f"x{n}": column.round(3) for n, column in enumerate(inputs.T)} | more | {"label": labels}
    )


def independent(random, rows):
    return table(random.normal(size=(rows, COLUMNS)), random.normal(size=rows))


def few_inputs(random, rows):
    return table(random.integers(-2, 3, (rows, COLUMNS)), random.normal(size=rows))


def repeated(random, rows):
    copies = random.permutation(rows) // 8
    return {name: cells[copies] for name, cells in independent(random, rows // 8 + 1).items()}


def grouped(random, rows, size=8):
    person = np.arange(rows) // size
    own = random.normal(size=(person[-1] + 1, COLUMNS + 1))[person]
    values = own + 0.3 * random.normal(size=own.shape)
    return table(values[:, 1:], values[:, 0], person=person)


def drifting(random, rows, memory=0.9):
    steps = random.normal(size=(rows + 2000, COLUMNS + 1)) * (1 - memory**2) ** 0.5
    values = lfilter([1], [1, -memory], steps, axis=0)[2000:]
    return table(values[:, 1:], values[:, 0])


# The source, the rows of its training file, and the options that name its columns.
KINDS = {
    "independent": (independent, 2000, {}),
    "40 rows": (independent, 40, {}),
    "few inputs": (few_inputs, 2000, {}),
    "repeated": (repeated, 8000, {}),
    "grouped": (grouped, 4000, {"group": "person"}),
    "large groups": (lambda *given: grouped(*given, size=50), 2000, {"group": "person"}),
    "unnamed groups": (grouped, 4000, {"ignore": ["person"]}),
    "drifting": (drifting, 40_000, {}),
    "slowly drifting": (lambda *given: drifting(*given, memory=0.99), 3000, {}),
}


def trial(kind, seed, **options):
    """The figures of training, and the circuit's answers and the labels for fresh rows."""
    source, rows, named = KINDS[kind]
    random = np.random.default_rng([seed, rows])
    inputs = Inputs(source(random, rows), test=source(random, FRESH_ROWS))
    result = train(inputs, Options(seed=seed, jobs=1, **named, **options), draft=True)
    return result.report, result.circuit.design.answers(result.test.values), result.test.targets


def intervals(kind, trials):
    held, widths, errors = [], [], []
    for seed in range(trials):
        figures, answers, labels = trial(kind, seed, learner="id3")
        (low, high), truth = figures.own_rows["interval"], (answers == labels).mean()
        held.append(low <= truth <= high)
        widths.append(high - low)
        errors.append(figures.estimated_accuracy - truth)
    return f"{np.mean(held):.1%} | {np.mean(widths):.1%} | {np.mean(errors):+.1%}"


def promises(kind, trials):
    kept = []
    for seed in range(trials):
        figures, answers, labels = trial(kind, seed, positive=1, max_fpr=MAX_FPR, effort=0.1)
        if figures.working_point["promised"]:
            kept.append(answers[labels == 0].mean() <= MAX_FPR)
    return f"{sum(kept)} of {len(kept)}" if kept else "none made"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--promise-trials", type=int, default=60)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| Rows | Interval holds | Its width | Bias | Promises kept |\n|---|---|---|---|---|")
    for name in arguments.kinds:
        cells = intervals(name, arguments.trials), promises(name, arguments.promise_trials)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
