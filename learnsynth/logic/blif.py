"""Reading the combinational BLIF that ABC writes."""

from graphlib import TopologicalSorter

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.tables import ones, variable


def read_blif(text: str) -> Netlist:
    """One model of `.names` nodes, each with at most six inputs."""
    inputs: list[str] = []
    outputs: list[str] = []
    fanins: dict[str, list[str]] = {}
    cubes: dict[str, list[list[str]]] = {}
    for line in text.replace("\\\n", " ").splitlines():
        match line.partition("#")[0].split():
            case [] | [".model", _] | [".end"]:
                pass
            case [".inputs", *names]:
                inputs += names
            case [".outputs", *names]:
                outputs += names
            case [".names", *names, node]:
                fanins[node], cubes[node] = names, []
            case [keyword, *_] if keyword.startswith("."):
                raise ValueError(f"BLIF keyword {keyword} is not supported")
            case cube:
                cubes[node].append(cube)

    builder = Builder(len(inputs))
    literals = {name: builder.input(index) for index, name in enumerate(inputs)}
    for name in TopologicalSorter(fanins).static_order():
        if name not in literals:
            operands = [literals[fanin] for fanin in fanins[name]]
            literals[name] = builder.table(_table(cubes[name], len(operands)), operands)
    return builder.finish([literals[name] for name in outputs])


def _table(cubes: list[list[str]], inputs: int) -> int:
    full, table = ones(inputs), 0
    for cube in cubes:
        product = full
        for index, symbol in enumerate(cube[0][:inputs]):
            if symbol != "-":
                product &= variable(index, inputs) ^ (full if symbol == "0" else 0)
        table |= product
    return table ^ full if cubes and cubes[0][-1] == "0" else table
