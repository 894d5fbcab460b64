"""Minimising in steps, each kept only if the emitted circuit is better for it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from learnsynth._utils.progress import task
from learnsynth.hardware.minimize.restructure import restructure
from learnsynth.hardware.tools.runner import tool_pool
from learnsynth.logic.netlist import Netlist
from learnsynth.training.sizing import Emitted

STEPS = ("espresso", "abc")

# With this share of wide tables, a netlist was shaped for LUTs, and gates would lose that shape.
_LUT_SHAPED = 0.1
_WORTH_REPEATING = 0.005


def promising_steps(start: Emitted) -> Sequence[str]:
    is_wide = np.count_nonzero(start.design.netlist.fanins, axis=1) > 2
    is_lut_shaped = is_wide.sum() > _LUT_SHAPED * len(is_wide)
    return () if start.goal.unit == "luts" and is_lut_shaped else STEPS


def worthwhile_steps(records: Sequence[dict[str, Any]]) -> list[str]:
    """Those that saved a fair share, or were kept for the depth."""
    return [
        each["step"]
        for each in records
        if each["kept"] and not 0 < each["saved"] < _WORTH_REPEATING * each["before"]
    ]


def minimize(
    start: Emitted, espresso: Callable[[Netlist], Netlist], jobs: int, steps: Sequence[str] = STEPS
) -> tuple[Emitted, list[dict[str, Any]]]:
    """The smallest form found that is least over the goal's depth, and what each step saved."""
    passes = {"espresso": espresso, "abc": lambda netlist: restructure(netlist, "gates.abc")}
    best, trail = start, []
    with task("Minimising" if steps else "Counting") as update, tool_pool(min(2, jobs)) as pool:
        if jobs > 1 and not steps and start.goal.unit == "luts":
            # The report needs the gates too, and the second core has nothing else to do.
            start.write_verilog()
            pool.submit(start.synthesis, "generic")
        measured = pool.submit(_cost, start)
        for name in steps:
            update(f"{name}, on {len(best.design.netlist):,} nodes")
            before, trial = best, pool.submit(_after, passes[name], best).result()
            if trial is not None:
                measured.result()
                best = min(best, trial, key=_cost)
            trail.append((name, before, best))
        measured.result()
    return best, [_record(*each) for each in trail]


def _record(step: str, before: Emitted, after: Emitted) -> dict[str, Any]:
    sizes = {"before": before.size, "after": after.size, "saved": before.size - after.size}
    return {"step": step, **sizes, "kept": after is not before}


def _cost(emitted: Emitted) -> tuple[int, bool, float]:
    """Yosys's count hides logic that it removes, which the other files would still hold.

    A gate is at most three ANDs, so a netlist with more counts as that much larger.
    """
    least = emitted.ands / 3 if emitted.goal.unit == "gates" else 0
    return emitted.excess_depth, not emitted.fits, max(emitted.size, least)


def _after(step: Callable[[Netlist], Netlist], emitted: Emitted) -> Emitted | None:
    """The step's result, measured; None if the step found nothing."""
    netlist = step(emitted.design.netlist)
    if netlist is emitted.design.netlist:
        return None
    trial = Emitted(replace(emitted.design, netlist=netlist), emitted.goal)
    _cost(trial)
    return trial
