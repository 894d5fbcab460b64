"""ABC's multi-level optimisation. It keeps the function, and that is proved each time."""

from string import Template

import numpy as np

from learnsynth.base.errors import MismatchError
from learnsynth.logic.aiger import write_aiger
from learnsynth.logic.blif import read_blif
from learnsynth.logic.netlist import Netlist, Stage
from learnsynth.logic.simulation import simulate
from learnsynth.tools.abc import abc_script, are_equivalent, run_abc
from learnsynth.tools.runner import failure, flow, workspace


def restructure(netlist: Netlist, script: str, lut_inputs: int = 0) -> Netlist:
    """Run one of the ABC scripts in `flows/`. Some of them map to LUTs of so many inputs."""
    if not len(netlist):
        return netlist
    before, template = write_aiger(netlist), Template(abc_script(script, netlist.most_gate_levels))
    commands = template.safe_substitute(lut_inputs=lut_inputs)
    with workspace({"before.aig": before, "gates.genlib": flow("gates.genlib")}) as folder:
        output = run_abc(f"read before.aig\n{commands}\nwrite_blif after.blif", folder)
        if not (folder / "after.blif").exists():
            raise failure("ABC", output)
        result = read_blif((folder / "after.blif").read_text())
    if not are_equivalent(before, write_aiger(result)):
        raise MismatchError("ABC changed the circuit's function; please report this")
    return _with_stages_of(netlist, result)


def _with_stages_of(old: Netlist, new: Netlist) -> Netlist:
    """ABC drops the tags. A node gets the stage of an old one like it, or of its reader."""
    generator = np.random.default_rng(0)
    words = generator.integers(0, 2**64, (3, 16, old.inputs), np.uint64)
    # Sparse and dense rows too: even bits rarely reach deep into a tree, or a low threshold.
    inputs = np.concatenate([words[0], words[0] & words[1] & words[2], words[1] | words[2]])

    def behaviours(netlist: Netlist) -> list[bytes]:
        nets = range(netlist.first_node, netlist.first_node + len(netlist))
        values = simulate(netlist, inputs[:, netlist.used_inputs], [2 * net for net in nets])
        values ^= (values[:, :1] & 1) * ~np.uint64(0)
        return [row.tobytes() if row.any() else b"" for row in values]

    known = dict(zip(reversed(behaviours(old)), reversed(old.stages.tolist()), strict=True))
    known.pop(b"", None)
    last = int(old.stages.max(initial=Stage.LOGIC))
    stages = [0] * new.first_node + [known.get(each, last) for each in behaviours(new)]
    for net, node in reversed(list(new.nodes())):
        for fanin in node.fanins:
            stages[fanin] = min(stages[fanin], stages[net])
    tags = np.array(stages[new.first_node :], np.uint8)
    return Netlist(new.inputs, new.fanins, new.tables, tags, new.outputs)
