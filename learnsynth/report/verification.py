"""What was verified, as rows of a title and its text."""

from typing import Any

from learnsynth.report.accuracy import specification_rows
from learnsynth.report.text import Rows


def has_failed(verification: dict[str, Any]) -> bool:
    benches = [verification["cocotb"], *verification.get("wrappers", {}).values()]
    return False in [*verification["proofs"].values(), *(each.get("passed") for each in benches)]


def verification_rows(report: dict[str, Any]) -> Rows:
    return [*specification_rows(report), *check_rows(report["verification"])]


def check_rows(verification: dict[str, Any]) -> Rows:
    rows = []
    if checked := verification.get("rows_checked_in_training"):
        rows.append(("netlist", f"gave the learner's answers on all {checked:,} distinct rows"))
    if "proofs" not in verification:
        return rows
    for passed, title in ((True, "proved equal"), (False, "NOT EQUAL")):
        if files := [name for name, result in verification["proofs"].items() if result is passed]:
            rows.append((title, f"{', '.join(files)} against the model"))
    bench = verification["cocotb"]
    if "not_run" in bench:
        rows.append(("cocotb", f"did not run: {bench['not_run']}"))
    else:
        verdict = "passed" if bench["passed"] else f"FAILED, {bench['mismatches']:,} mismatches"
        driven = f"{bench['data_rows']:,} data rows, {bench['random_vectors']:,} random vectors"
        rows.append(("cocotb", f"{verdict} on {driven} and {bench['corners']:,} corners"))
    return rows + _wrapper_rows(verification)


def _wrapper_rows(verification: dict[str, Any]) -> Rows:
    return [
        (
            f"cocotb {kind}",
            f"passed on {result['words']:,} words"
            if result["passed"]
            else f"FAILED: {', '.join(result['faults'])}",
        )
        for kind, result in verification.get("wrappers", {}).items()
    ]
