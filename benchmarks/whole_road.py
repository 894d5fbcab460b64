"""`train-and-synth` with its defaults, from the files to a verified circuit."""

import os
import subprocess
import sys
import tempfile
import time

from common import judge, parser

import learnsynth

SETS = {
    "adult": ("tabular/adult.train.csv.gz", "tabular/adult.test.csv.gz"),
    "mnist": ("mnist/train-images-idx3-ubyte.gz", "mnist/t10k-images-idx3-ubyte.gz"),
}
MOST_SECONDS, MOST_BYTES = 600, 2e9


def measure(name, train, test):
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "learnsynth", "train-and-synth", train, "--test", test]
        start = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen([*command, "-o", run]).pid, 0)
        seconds = time.monotonic() - start
        verified = not status and learnsynth.load(run).report["verification"]["cocotb"].get(
            "passed"
        )
    # The peak of the largest process, be it learnsynth or a tool. macOS counts bytes, Linux KiB.
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu = usage.ru_utime + usage.ru_stime
    return {
        f"{name} is proved and simulated": verified,
        f"{name} within 10 minutes: {seconds:.0f} s, {cpu:.0f} s of CPU": seconds <= MOST_SECONDS,
        f"{name} within 2 GB: {peak / 1e9:.2f}": peak <= MOST_BYTES,
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=SETS)
    options = arguments.parse_args()
    targets = {}
    for name in [options.only] if options.only else SETS:
        targets |= measure(name, *(options.data / file for file in SETS[name]))
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
