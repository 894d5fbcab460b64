"""`train --max-ands` and no other option on the IWLS 2020 contest, and on generated functions."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import accuracy_by_abc, iwls_rows, judge, parser, run_into
from generated_functions import FUNCTIONS, generate

RESULTS = Path(__file__).with_name("iwls.csv")
CONTEST_ANDS = 5000
# A multiplier's middle bit, which the teams got by recognising it.
MIDDLE_BITS = ("ex20", "ex22", "ex24")
CHANCE, FLIPPED = 52, 0.05


def pla_of(bits, labels):
    ends = np.full((len(bits), 1), ord(" ")), 48 + labels[:, None], np.full((len(bits), 1), 10)
    cubes = np.hstack([48 + bits, *ends]).astype(np.uint8).tobytes()
    return f".i {bits.shape[1]}\n.o 1\n.p {len(bits)}\n.type fr\n".encode() + cubes + b".e\n"


def measure(name, parts, options):
    """`parts` is the training, validation and test rows."""
    order = np.arange(parts[0][0].shape[1])
    if not options.keep_order:
        order = np.random.default_rng([options.seed, *name.encode()]).permutation(order)
    train, valid, test = (pla_of(bits[:, order], labels) for bits, labels in parts)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "train.pla"), Path(folder, "valid.pla")]
        for path, content in zip(files, (train, valid), strict=True):
            path.write_bytes(content)
        run = run_into(Path(folder, "run"), "train", *files, "--max-ands", options.max_ands)
        accuracy = 100 * accuracy_by_abc(Path(folder, "run", "circuit.aig").read_bytes(), test)
    ands, learner = run.report["ands"], run.report["learner"]
    figures = f"{accuracy:6.2f}% {ands:5} ANDs by {learner:<9} {run.cpu_seconds:5.1f} CPU s"
    print(f"{name:<22}{figures} {run.peak / 1e9:.2f} GB", flush=True)
    cpu = round(run.cpu_seconds, 1)
    return {"accuracy": round(accuracy, 3), "ands": ands, "cpu": cpu, "peak": run.peak}


def measure_all(names, rows_of, options):
    with ThreadPoolExecutor(options.at_once) as pool:
        results = pool.map(lambda name: measure(name, rows_of(name), options), names)
        return dict(zip(names, results, strict=True))


def contest(options):
    def rows_of(name):
        return [iwls_rows(options.data, name, part) for part in ("train", "valid", "test")]

    reference = pd.read_csv(options.data / "iwls2020" / "reference.csv", index_col="benchmark")
    teams = reference["best_of_ten_teams"].to_dict()
    names = options.only or list(teams)
    saved = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    results = {}
    if options.reuse:
        for each in saved:
            if each["budget"] == CONTEST_ANDS and each["ands"] <= options.max_ands:
                results[each["function"]] = each | {"budget": options.max_ands}
    start = time.monotonic()
    results |= measure_all([name for name in names if name not in results], rows_of, options)
    seconds = time.monotonic() - start
    if options.save:
        rows = [
            {"budget": options.max_ands, "function": name} | results[name]
            for name in sorted(results)
        ]
        others = [each for each in saved if each["budget"] != options.max_ands]
        pd.DataFrame(others + rows).to_csv(RESULTS, index=False)
    whole = np.mean([(each["accuracy"], teams[name]) for name, each in results.items()], axis=0)
    print(f"mean of all {len(results)}: {whole[0]:.2f}%, against the teams' best {whole[1]:.2f}%")
    results = {name: each for name, each in results.items() if name not in MIDDLE_BITS}
    accuracy, ands, cpu = (
        np.mean([each[key] for each in results.values()]) for key in ("accuracy", "ands", "cpu")
    )
    means = f"mean of {len(results)}: {accuracy:.2f}% at {ands:.0f} ANDs"
    if options.max_ands != CONTEST_ANDS:
        return {means: max(each["ands"] for each in results.values()) <= options.max_ands}

    theirs = np.mean([teams[name] for name in results])
    leads = {name: each["accuracy"] - teams[name] for name, each in results.items()}
    worst = min((name for name in leads if teams[name] > CHANCE), key=leads.get)
    # As if the largest runs had all peaked together.
    peak = sum(sorted(each["peak"] for each in results.values())[-options.at_once :]) / 1e9
    return {
        f"{means}, against the teams' best {theirs:.2f}%": accuracy >= theirs and ands <= 350,
        f"furthest behind: {worst}, by {-leads[worst]:.2f} points": leads[worst] >= -1.5,
        f"{seconds:.0f} s, {cpu * len(results):.0f} CPU s": seconds <= 600,
        f"at most {peak:.2f} GB": peak <= 1,
    }


def generated(options):
    def rows_of(name):
        function, *noise = name.split()
        return generate(function, FLIPPED if noise else 0, options.seed)

    names = [name + noise for name in options.only or FUNCTIONS for noise in ("", " noisy")]
    least = min(each["accuracy"] for each in measure_all(names, rows_of, options).values())
    return {f"every generated function has at least 99%: {least:.2f}%": least >= 99}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--generated", action="store_true", help="in place of the contest's")
    arguments.add_argument("--only", nargs="+", metavar="FUNCTION")
    arguments.add_argument("--max-ands", type=int, default=CONTEST_ANDS)
    arguments.add_argument("--keep-order", action="store_true", help="do not shuffle the columns")
    arguments.add_argument("--seed", type=int, default=0, help="of the shuffle and generated rows")
    arguments.add_argument("--at-once", type=int, default=2, help="commands that run side by side")
    arguments.add_argument("--save", action="store_true", help="keep the figures in iwls.csv")
    arguments.add_argument(
        "--reuse", action="store_true", help="keep saved results that are within this budget too"
    )
    options = arguments.parse_args()
    return judge((generated if options.generated else contest)(options))


if __name__ == "__main__":
    sys.exit(main())
