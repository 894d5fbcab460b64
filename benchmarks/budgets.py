"""Test accuracy within a budget, by `train --max-...` and no other option."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from common import judge, parser, run_command

RESULTS = Path(__file__).with_name("budgets.json")
MOST_BYTES = 2e9
# The seconds of XGBoost's defaults on MNIST, on the two cores of docs/benchmarks.md.
XGBOOST_SECONDS = 130
HOUR = 3600 / XGBOOST_SECONDS


class Case(NamedTuple):
    data: str
    unit: str
    budget: int
    least: float  # Percent.
    most_time: float  # In XGBoost's times.
    options: tuple = ()
    effort: float = 1

    @property
    def name(self):
        return "-".join(str(each).lstrip("-") for each in (self.data, self.budget, *self.options))


CASES = [
    Case("mnist", "luts", 600, 98.0, 1 / 2),
    Case("mnist", "luts", 2000, 99.0, 1.5),
    Case("mnist", "gates", 3000, 98.4, 1.5),
    Case("mnist", "luts", 1200, 97.5, 1, ("--max-depth", 12)),
    Case("mnist", "luts", 2000, 98.7, HOUR, ("--target", "ice40")),
    Case("fashion-mnist", "luts", 4000, 90.3, 3),
    Case("cifar10", "ands", 10_000, 53, 2),
    Case("magic", "luts", 462, 88.4, 1 / 5),
    Case("letter", "luts", 799, 93.5, 1 / 3),
    Case("spambase", "luts", 299, 94.57, 1),
    Case("pendigits", "luts", 573, 95.80, 1),
    Case("satimage", "luts", 616, 87.55, 1),
]
LONG_CASES = [
    Case("mnist", "gates", 100_000, 99.35, HOUR, effort=10),
    Case("cifar10", "ands", 100_000, 60, HOUR, effort=10),
]


def measure(data, case, seed):
    options = f"--max-{case.unit}", case.budget, "--effort", case.effort, "--seed", seed
    run = run_command("train", data, case.data, *options, *case.options)
    return {
        "data": case.data,
        "unit": case.unit,
        "options": " ".join(map(str, case.options)),
        "effort": case.effort,
        "seed": seed,
        "size": run.report[case.unit],
        "depth": run.report["budget"]["depth"],
        "accuracy": round(100 * run.report["test_accuracy"], 2),
        "learner": run.report["learner"],
        "seconds": round(run.seconds),
        "cpu_seconds": round(run.cpu_seconds),
        "gigabytes": round(run.peak / 1e9, 2),
    }


def main():
    cases = {case.name: case for case in CASES + LONG_CASES}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=cases, help="needed for the longest ones")
    arguments.add_argument("--save", action="store_true", help="keep the figures for plot.py")
    arguments.add_argument("--effort", type=float, help="in place of each case's own")
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    targets = {}
    for case in [cases[name] for name in options.only] if options.only else CASES:
        found = measure(
            options.data, case._replace(effort=options.effort or case.effort), options.seed
        )
        print(case.name, json.dumps(found), flush=True)
        if options.save:
            saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(
                json.dumps(saved | {f"{case.name}-seed{options.seed}": found}, indent=1) + "\n"
            )
        most_seconds = case.most_time * XGBOOST_SECONDS
        is_light = found["seconds"] <= most_seconds and found["gigabytes"] <= MOST_BYTES / 1e9
        is_good = found["size"] <= case.budget and found["accuracy"] >= case.least
        targets[f"{case.name}: {found['accuracy']}% for at least {case.least}%"] = is_good
        targets[f"{case.name}: {found['seconds']} s and {found['gigabytes']} GB"] = is_light
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
