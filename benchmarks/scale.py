"""`train` and `predict` at a usual size and at ten times that: the time and the peak memory."""

import sys
import tempfile
from itertools import islice, product
from pathlib import Path

import numpy as np
from common import files_of, judge, measure_command, parser, run_into
from generated_tables import clusters, mixed, write_table

from learnsynth.data.sources import open_examples


def images(folder, data, times):
    """MNIST, and copies of it that are shifted by a pixel or two."""
    rows = open_examples(files_of(data, "mnist")[0], ())
    shifts = islice(product((0, 1, -1, 2), (0, 1, -1)), times)
    inputs = np.concatenate([np.roll(rows.array, shift, (1, 2)) for shift in shifts])
    np.savez(folder / "rows.npz", X=inputs, y=np.tile(rows.labels.to_pylist(), times))
    return folder / "rows.npz"


CASES = {
    "images": images,
    "rows": lambda folder, _, times: write_table(folder / "rows.csv", mixed, 500_000 * times),
    "columns": lambda folder, _, times: write_table(
        folder / "rows.csv", clusters(1000 * times, 4), 10_000
    ),
    "classes": lambda folder, _, times: write_table(
        folder / "rows.csv", clusters(32, 10 * times), 30_000
    ),
}


def measure(data, name, times, options):
    """The CPU seconds of `train`, and the share of their memory that the commands took."""
    with tempfile.TemporaryDirectory() as place:
        file = CASES[name](Path(place), data, times)
        size, run = file.stat().st_size, run_into(Path(place, "run"), "train", file, *options)
        seconds, _, peak = measure_command("predict", Path(place, "run"), file)
    print(
        f"{name} x {times}: {size / 1e6:,.0f} MB; train {run.seconds:.0f} s, {run.cpu_seconds:.0f} "
        f"CPU s, {run.peak / 1e6:,.0f} MB; predict {seconds:.1f} s, {peak / 1e6:,.0f} MB; "
        f"{run.report['estimated_accuracy']:.2%} at {run.report['gates']:,} gates",
        flush=True,
    )
    return run.cpu_seconds, max(run.peak, peak) / (3 * size + 5e8)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments.add_argument("--effort", default="1")
    options = arguments.parse_args()
    targets = {}
    for name in options.only:
        (usual, _), (large, memory) = (
            measure(options.data, name, times, ["--effort", options.effort]) for times in (1, 10)
        )
        targets[f"{name}: {large / usual:.1f} times the CPU time"] = large <= 10 * usual
        targets[f"{name}: {memory:.2f} of three times the file plus 500 MB"] = memory <= 1
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
