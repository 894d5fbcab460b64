"""`train-and-synth` with its defaults, from the files to a verified circuit."""

import sys

from common import judge, parser, run_command

SETS = ("adult", "mnist")
MOST_SECONDS, MOST_BYTES = 600, 2e9


def measure(data, name):
    run = run_command("train-and-synth", data, name)
    report = run.report
    area = report["synthesis"]["asic"]["area"]
    print(f"{name}: {report['test_accuracy']:.2%}, {report['gates']:,} gates, area {area:,.0f}")
    times = f"{run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU"
    return {
        f"{name} is proved and simulated": report["verification"]["cocotb"].get("passed"),
        f"{name} within 10 minutes: {times}": run.seconds <= MOST_SECONDS,
        f"{name} within 2 GB: {run.peak / 1e9:.2f}": run.peak <= MOST_BYTES,
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=SETS)
    options = arguments.parse_args()
    targets = {}
    for name in [options.only] if options.only else SETS:
        targets |= measure(options.data, name)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
