"""The paper's Table 1: 11 functions, 5 training sets each, and 4,000 test rows.

Each accuracy but the baseline's is that of a minimised circuit. The paper's figure is in brackets.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
from cascade_correlation import cascade_correlation
from common import judge
from papers import Clock, add_jobs
from table1_functions import FUNCTIONS, PAPER_COLUMNS

import learnsynth

SETS, TEST_ROWS, MOST_SECONDS = 5, 4000, 300
COLUMNS = ("muesli", "fulfringe", "id3", "auto", "cascor")
TARGETS = {"muesli": 95.97, "fulfringe": 99.71, "auto": 99.86}


def accuracy(job):
    column, seed, index, training_set = job
    function, generator = FUNCTIONS[index], np.random.default_rng([seed, index, training_set])
    train = function.draw(function.examples, generator)
    bits, labels = function.draw(TEST_ROWS, np.random.default_rng([seed, index, SETS]))
    if column == "cascor":
        return 100 * (cascade_correlation(*train, generator)(bits) == labels).mean()
    model = learnsynth.train(*train, test=(bits, labels), learner=column, jobs=1)
    return 100 * model.report["test_accuracy"]


def measure(column, seed, jobs):
    """The mean for each function."""
    work = product([column], [seed], range(len(FUNCTIONS)), range(SETS))
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        return np.reshape(list(pool.map(accuracy, work)), (-1, SETS)).mean(axis=1)


def cells(column, ours):
    """One for each function, and the average."""
    if column not in PAPER_COLUMNS:
        return [f"{each:.2f}" for each in (*ours, ours.mean())]
    paper = [function.paper[PAPER_COLUMNS.index(column)] for function in FUNCTIONS]
    pairs = zip((*ours, ours.mean()), (*paper, np.mean(paper)), strict=True)
    return [f"{own:.2f} ({theirs:6.2f})" for own, theirs in pairs]


def main():
    arguments = add_jobs(argparse.ArgumentParser(description=__doc__))
    arguments.add_argument("--column", choices=COLUMNS, action="append")
    arguments.add_argument("--seed", type=int, default=0, help="draws the rows")
    options = arguments.parse_args()
    results, seconds = {}, 0
    for column in options.column or COLUMNS:
        with Clock() as clock:
            results[column] = measure(column, options.seed, options.jobs)
        seconds += clock.wall * (column != "cascor")
        print(f"{column} took {clock}", file=sys.stderr, flush=True)

    names = [f"{each.name:<9}{each.inputs:>6}{each.examples:>9}" for each in FUNCTIONS]
    print("function inputs examples", *(f"{column:>16}" for column in results))
    columns = [cells(*each) for each in results.items()]
    for name, *row in zip([*names, "average"], *columns, strict=True):
        print(f"{name:<24}", *(f"{cell:>16}" for cell in row))
    targets = {
        f"{column} averages at least {least}": results[column].mean() >= least
        for column, least in TARGETS.items()
        if column in results
    }
    targets[f"all but cascor take at most {MOST_SECONDS} s: {seconds:.0f}"] = (
        seconds <= MOST_SECONDS
    )
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
