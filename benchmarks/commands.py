"""Every command and its Python twin, on a small and a large input; and the targets for starting."""

import os
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import judge, measure_command, parser
from generated_tables import clusters, mixed, write_table
from PIL import Image
from scipy.ndimage import gaussian_filter

import learnsynth

# The rows to train on and to answer, their maker, and the side of an image.
SIZES = {"small": (500, 100, mixed, 64), "large": (50_000, 1_000_000, clusters(24, 8), 1024)}
BOARD = "icebreaker"


def on_run(method, *arguments, writes=False, **options):
    def twin():
        model = learnsynth.load("run")
        getattr(model, method)(*arguments, **options)
        if writes:
            model.update("run")

    return twin


def train_and_synth():
    model = learnsynth.train("train.csv")
    model.synthesize("asic")
    model.verify()
    model.save("whole")


def apply_filter():
    Image.fromarray(learnsynth.apply_filter(learnsynth.load("filter"), "noisy.png")).save("out.png")


# In an order in which each finds the files that it needs.
TWINS = {
    "train-and-synth train.csv -o whole": train_and_synth,
    f"train train.csv --board {BOARD} --max-luts 1000 -o run": lambda: learnsynth.train(
        "train.csv", board=BOARD, max_luts=1000
    ).save("run"),
    "predict run new.csv": on_run("predict", "new.csv"),
    "encode run new.csv": on_run("encode", "new.csv"),
    "evaluate run new.csv": on_run("evaluate", "new.csv"),
    "verify run": on_run("verify", writes=True),
    "synth run --target xilinx": on_run("synthesize", "xilinx", writes=True),
    "export run --format c": on_run("export", formats="c", writes=True),
    "export run --wrapper axi --pipeline 3": on_run(
        "export", wrapper="axi", pipeline=3, writes=True
    ),
    f"bitstream run --board {BOARD}": on_run("bitstream", BOARD, writes=True),
    f"hil run train.csv --simulate {BOARD} --rows 2": on_run(
        "hil", "train.csv", simulate=BOARD, most_rows=2
    ),
    "layout run": on_run("layout", writes=True),
    "sweep train.csv --max-gates 30,300 --learner fulfringe -o sweep": lambda: learnsynth.sweep(
        "train.csv", output="sweep-twin", max_gates=[30, 300], learner="fulfringe"
    ),
    "filter corrupt clean.png -o noisy.png": lambda: Image.fromarray(
        learnsynth.corrupt("clean.png")
    ).save("noisy.png"),
    "filter train clean.png -o filter": lambda: learnsynth.train_filter("clean.png").save("filter"),
    "filter apply filter noisy.png -o out.png": apply_filter,
}


def write_inputs(size):
    rows, new_rows, make, side = SIZES[size]
    write_table("train.csv", make, rows)
    write_table("new.csv", make, new_rows, seed=1)
    blobs = gaussian_filter(np.random.default_rng(0).normal(size=(side, side)), 5)
    Image.fromarray(np.uint8(255 * (blobs - blobs.min()) / np.ptp(blobs))).save("clean.png")


def twins(size, skipped):
    """A twin's time is without starting Python, and with what earlier twins have loaded."""
    write_inputs(size)
    for command, twin in TWINS.items():
        if command.split()[0] not in skipped:
            seconds, _, peak = measure_command(*command.split())
            start = time.monotonic()
            twin()
            figures = f"{seconds:7.2f} s {peak / 1e6:6,.0f} MB {time.monotonic() - start:7.2f} s"
            print(f"{size:<6}{figures}  {command}", flush=True)
    print(f"{size}: the run has {learnsynth.load('run').report['luts']:,} LUTs")
    return {}


def least_of_three(*words):
    return min(measure_command(*words)[0] for _ in range(3))


def starting(penguins):
    """The first run is that of a user with empty caches."""
    whole = "train-and-synth", penguins, "--label", "species", "-o", "penguins"
    usual = dict(os.environ)
    os.environ |= {
        name: str(Path(name).absolute()) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    first = measure_command(*whole)[0]
    warm = least_of_three(*whole)
    os.environ.clear()
    os.environ |= usual
    Path("few.csv").write_text("".join(penguins.read_text().splitlines(keepends=True)[:101]))
    predicting, helping = least_of_three("predict", "penguins", "few.csv"), least_of_three("--help")
    for command in ("example digits", "doctor"):
        print(f"{command}: {least_of_three(*command.split()):.2f} s")
    return {
        f"--help takes {helping:.2f} s; under 0.3": helping < 0.3,
        f"predict of 100 rows takes {predicting:.2f} s; under 1.5": predicting < 1.5,
        f"train-and-synth on penguins takes {warm:.1f} s; at most 10": warm <= 10,
        f"a first run adds {first - warm:.1f} s; at most 30": first - warm <= 30,
    }


def main():
    parts = ["starting", *SIZES]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--skip", nargs="+", default=(), help="commands, such as layout")
    options = arguments.parse_args()
    penguins, targets = options.data.absolute() / "as-published" / "penguins.csv", {}
    for part in options.only:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            targets |= twins(part, options.skip) if part in SIZES else starting(penguins)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
