"""Test accuracy within a budget, by `train --max-...` and no other option."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from common import judge, parser, run_command

RESULTS = Path(__file__).with_name("budgets.json")
MOST_BYTES = 2e9


class Case(NamedTuple):
    data: str
    unit: str
    budget: int
    least: float  # Percent.
    effort: float = 1
    most_seconds: float = 600

    @property
    def name(self):
        return f"{self.data}-{self.budget}"


CASES = [
    Case("mnist", "luts", 700, 97.9),
    Case("mnist", "luts", 2000, 98.6),
    Case("mnist", "gates", 4000, 97.7),
    Case("mnist", "gates", 16000, 98.8),
    Case("fashion-mnist", "luts", 4000, 89.5),
    Case("magic", "luts", 462, 87.92),
    Case("spambase", "luts", 299, 94.57),
    Case("pendigits", "luts", 573, 95.80),
    Case("satimage", "luts", 616, 87.55),
    Case("letter", "luts", 799, 89.75),
]
LONG_CASES = [
    Case("mnist", "gates", 32000, 99.0, 10, 3600),
    Case("mnist", "gates", 100000, 99.35, 10, 3600),
]


def measure(data, case, seed):
    options = f"--max-{case.unit}", case.budget, "--effort", case.effort, "--seed", seed
    run = run_command("train", data, case.data, *options)
    return {
        "data": case.data,
        "unit": case.unit,
        "effort": case.effort,
        "seed": seed,
        "size": run.report[case.unit],
        "accuracy": round(100 * run.report["test_accuracy"], 2),
        "learner": run.report["learner"],
        "seconds": round(run.seconds),
        "cpu_seconds": round(run.cpu_seconds),
        "gigabytes": round(run.peak / 1e9, 2),
    }


def main():
    cases = {case.name: case for case in CASES + LONG_CASES}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=cases, help="needed for the hour-long ones")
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
        is_light = found["seconds"] <= case.most_seconds and found["gigabytes"] <= MOST_BYTES / 1e9
        is_good = found["size"] <= case.budget and found["accuracy"] >= case.least
        targets[f"{case.name}: {found['accuracy']}% for at least {case.least}%"] = is_good
        targets[f"{case.name}: {found['seconds']} s and {found['gigabytes']} GB"] = is_light
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
