"""A long training with `--jobs 2` against `--jobs 1`: the time, and the bytes."""

import sys
import tempfile
from pathlib import Path

from common import files_of, judge, parser, run_into

FILES = ("model.json", "circuit.v", "circuit.aig")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--effort", default="2")
    options = arguments.parse_args()
    rows = files_of(options.data, "mnist")[0]
    seconds, contents = {}, {}
    for jobs in (2, 1):
        with tempfile.TemporaryDirectory() as run:
            words = "--max-gates", 4000, "--effort", options.effort, "--jobs", jobs
            seconds[jobs] = run_into(run, "train", rows, *words).seconds
            contents[jobs] = [Path(run, name).read_bytes() for name in FILES]
        print(f"--jobs {jobs}: {seconds[jobs]:.0f} s", flush=True)
    gain = seconds[1] / seconds[2]
    return judge(
        {
            f"two jobs are {gain:.2f} times as fast; at least 1.7": gain >= 1.7,
            "the same bytes": contents[1] == contents[2],
        }
    )


if __name__ == "__main__":
    sys.exit(main())
