import itertools

import numpy as np
import pytest
from support import all_rows, evaluate, random_netlist

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE
from learnsynth.logic.pipelining import cut


def through(stages, netlist, rows):
    held = rows[:, netlist.used_inputs if len(netlist.used_inputs) else [0]]
    for stage in stages:
        assert stage.inputs == held.shape[1]
        held = evaluate(stage, held)
    return held


@pytest.mark.parametrize("seed", range(10))
def test_the_stages_are_the_function_and_none_is_deeper_than_its_share(seed):
    netlist, rows = random_netlist(seed, nodes=40), all_rows(7)
    for count in (1, 2, 3, 5, netlist.depth, netlist.depth + 3):
        stages = cut(netlist, count)
        assert len(stages) == count
        assert max(stage.depth for stage in stages) <= -(-netlist.depth // count)
        assert np.array_equal(through(stages, netlist, rows), evaluate(netlist, rows))


@pytest.mark.parametrize("outputs", [[TRUE, FALSE], [3, 4, TRUE]])
def test_constants_and_bare_wires_pass_the_stages(outputs):
    netlist, rows = Builder(2).finish(outputs), all_rows(2)
    assert np.array_equal(through(cut(netlist, 3), netlist, rows), evaluate(netlist, rows))


@pytest.mark.parametrize("seed", range(20))
def test_no_other_cut_in_two_has_fewer_registers(seed):
    random, builder = np.random.default_rng(seed), Builder(6)
    literals = [builder.input(index) for index in range(6)]
    for _ in range(13):
        literals.append(builder.and_(*(random.choice(literals[-9:], 2, False) ^ 1).tolist()))
    netlist = builder.finish(literals[-3:])
    nodes, half = {net: node.fanins for net, node in netlist.nodes()}, -(-netlist.depth // 2)

    def depth(part):
        depths = {}
        for net in sorted(part):
            depths[net] = 1 + max(depths.get(fanin, 0) for fanin in nodes[net])
        return max(depths.values(), default=0)

    widths = []
    for choice in itertools.product([False, True], repeat=len(nodes)):
        late = set(itertools.compress(nodes, choice))
        early = nodes.keys() - late
        if max(depth(early), depth(late)) <= half and not any(late & {*nodes[n]} for n in early):
            read = {each >> 1 for each in netlist.outputs}.union(*(nodes[net] for net in late))
            widths.append(len(read - late - {0}))
    assert len(cut(netlist, 2)[0].outputs) == min(widths)
