import itertools

import numpy as np
import pytest

from learnsynth.logic.builder import Builder
from learnsynth.logic.pipelining import cut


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
