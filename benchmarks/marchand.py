"""Marchand's algorithm: hidden units on whole truth tables, and time on 6,400 rows of 64 bits."""

import argparse
import sys

import numpy as np
from common import judge
from papers import Clock, add_jobs

import learnsynth

RANDOM_FUNCTIONS, MOST_MEAN_UNITS = 100, 6.1
ROWS, INPUTS, MOST_SECONDS = 6400, 64, 30


def all_rows(inputs):
    return (np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1).astype(np.uint8)


def units(bits, labels):
    report = learnsynth.train(bits, labels.astype(int), learner="marchand", jobs=1).report
    assert report["train_accuracy"] == 1
    return report["hidden_units"]


def samples(generator):
    """Rows, and each function's labels for them. The second half are test rows."""
    bits = generator.integers(0, 2, (2 * ROWS, INPUTS), np.uint8)
    signs, half = 2.0 * bits - 1, INPUTS // 2
    planes = (signs @ generator.normal(size=(INPUTS, 2)) > 0).T
    is_flipped = (generator.random(2 * ROWS) < 0.1) & (np.arange(2 * ROWS) < ROWS)
    places = 2.0 ** np.arange(half)
    return bits, {
        "a plane": planes[0],
        "a plane, 10% wrong labels": planes[0] ^ is_flipped,
        "the AND of two planes": planes.all(axis=0),
        "a 32-bit comparison": bits[:, :half] @ places > bits[:, half:] @ places,
        "random labels": generator.random(2 * ROWS) < 0.5,
    }


def main():
    arguments = add_jobs(argparse.ArgumentParser(description=__doc__))
    arguments.add_argument("--seed", type=int, default=0, help="draws the functions")
    options = arguments.parse_args()
    generator, targets = np.random.default_rng(options.seed), {}
    bits, functions = samples(generator)
    for name, labels in functions.items():
        train, test = (
            (bits[part], labels[part] * 1) for part in np.arange(2 * ROWS).reshape(2, -1)
        )
        with Clock() as clock:
            report = learnsynth.train(
                *train, test=test, learner="marchand", jobs=options.jobs
            ).report
        size = f"{report['hidden_units']} units, {report['gates']:,} gates"
        print(f"{name:<28}{report['test_accuracy']:7.2%}, {size}, {clock}", flush=True)
        targets[f"{name} in under {MOST_SECONDS} s"] = clock.wall < MOST_SECONDS

    parity = [units(x, x.sum(axis=1) % 2) for x in map(all_rows, range(2, 9))]
    mirror = [units(x, (x == x[:, ::-1]).all(axis=1)) for x in map(all_rows, range(2, 13))]
    tables = generator.integers(0, 2, (RANDOM_FUNCTIONS, 64))
    mean = np.mean([units(all_rows(6), table) for table in tables])
    return judge(
        targets
        | {
            f"parity of 2 to 8 bits takes n units: {parity}": parity == list(range(2, 9)),
            f"mirror symmetry of 2 to 12 bits takes 2: {mirror}": set(mirror) == {2},
            f"random functions of 6 bits take at most {MOST_MEAN_UNITS}: {mean:.2f}": (
                mean <= MOST_MEAN_UNITS
            ),
        }
    )


if __name__ == "__main__":
    sys.exit(main())
