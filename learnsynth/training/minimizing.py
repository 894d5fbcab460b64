"""Minimising in steps, each kept only if the emitted circuit is smaller for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from learnsynth.base.progress import task
from learnsynth.logic.netlist import Netlist
from learnsynth.minimize.restructure import restructure
from learnsynth.tools.runner import tool_pool
from learnsynth.training.sizing import Emitted


def minimize(
    start: Emitted, espresso: Callable[[Netlist], Netlist], jobs: int
) -> tuple[Emitted, list[dict[str, Any]]]:
    """The smallest form found, and what each step saved."""
    steps = {"espresso": espresso, "abc": lambda netlist: restructure(netlist, "gates.abc")}
    best, records = start, []
    with task("Minimising") as update, tool_pool(min(2, jobs)) as pool:
        for name, step in steps.items():
            update(f"{name}, on {len(best.design.netlist):,} nodes")
            before = pool.submit(lambda emitted: emitted.size, best)
            trial, after = pool.submit(_after, step, best).result()
            size = before.result()
            saved = 0 if after is None else max(0, size - after)
            records.append({"step": name, "before": size, "after": size - saved, "saved": saved})
            best = trial if saved else best
    return best, records


def _after(step: Callable[[Netlist], Netlist], emitted: Emitted) -> tuple[Emitted, int | None]:
    """The step's result, and its size unless the step found nothing."""
    netlist = step(emitted.design.netlist)
    if netlist is emitted.design.netlist:
        return emitted, None
    trial = Emitted(replace(emitted.design, netlist=netlist), emitted.goal)
    return trial, trial.size
