"""Making netlists, with constant propagation, structural hashing and complemented edges."""

from collections.abc import Callable, Iterable, Sequence

from learnsynth.logic.netlist import FALSE, TRUE, Netlist, Node, Stage, translated
from learnsynth.logic.truth_table import AND, XOR, best_split, ones, rewire, support

_ONE_PIN_INVERTED = 0b0010, 0b0100


class Builder:
    """Takes and gives literals; `literal ^ 1` is the complement. New nodes are tagged `stage`."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self._levels = [0] * (inputs + 1)
        self.stage = Stage.LOGIC
        self._nodes: list[Node] = []
        self._known: dict[tuple[int, tuple[int, ...]], int] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def input(self, index: int) -> int:
        return 2 * (index + 1)

    def input_literals(self) -> list[int]:
        return list(map(self.input, range(self.inputs)))

    def level(self, literal: int) -> int:
        """The nodes on the longest path to it."""
        return self._levels[literal >> 1]

    def table(self, table: int, operands: Sequence[int]) -> int:
        """One node that applies a truth table to at most six literals."""
        nets = sorted({literal >> 1 for literal in operands} - {0})
        wiring = tuple(
            literal if literal < 2 else 2 * nets.index(literal >> 1) + 2 + (literal & 1)
            for literal in operands
        )
        table, kept = rewire(table, wiring, len(nets))
        inverted = table & 1
        if len(kept) < 2:
            return (2 * nets[kept[0]] if kept else FALSE) ^ inverted
        key = table ^ ones(len(kept)) if inverted else table, tuple(nets[index] for index in kept)
        net = self._known.get(key)
        if net is None:
            self._nodes.append(Node(*key, self.stage))
            self._levels.append(1 + max(map(self._levels.__getitem__, key[1])))
            net = self._known[key] = self.inputs + len(self._nodes)
        return 2 * net ^ inverted

    def gates(self, table: int, operands: Sequence[int]) -> int:
        """The same function as `table` gives, from two-input gates by Shannon decomposition."""
        inputs = len(operands)
        if inputs <= 2:
            return self.table(table, operands)
        full = ones(inputs)
        built = {0: FALSE}
        pending = [table]
        while pending:
            part = pending[-1]
            if part in built or part ^ full in built:
                pending.pop()
                built[part] = built[part] if part in built else built[part ^ full] ^ 1
            elif len(support(part, inputs)) <= 2:
                built[part] = self.table(part, operands)
            else:
                index, low, high = best_split(part, inputs)
                select = operands[index]
                if high & ~low == 0:
                    select, low, high = select ^ 1, high, low
                if low not in built or high not in built:
                    pending += [high, low]
                elif low & ~high == 0 and high != full:
                    # Where one side implies the other, a multiplexer has a gate to spare.
                    built[part] = self.or_(built[low], self.and_(select, built[high]))
                else:
                    built[part] = self.mux(select, built[low], built[high])
        return built[table]

    def and_(self, left: int, right: int) -> int:
        return self.table(AND, (left, right))

    def or_(self, left: int, right: int) -> int:
        return self.and_(left ^ 1, right ^ 1) ^ 1

    def xor(self, left: int, right: int) -> int:
        return self.table(XOR, (left, right))

    def mux(self, select: int, low: int, high: int) -> int:
        """`high` if `select` else `low`, from two-input gates."""
        if low == high:
            return low
        if low == high ^ 1:
            return self.xor(select, low)
        if high < 2:
            return self.or_(select, low) if high else self.and_(select ^ 1, low)
        if low < 2:
            return self.mux(select ^ 1, high, low)
        return self.or_(self.and_(select, high), self.and_(select ^ 1, low))

    def all(self, literals: Iterable[int]) -> int:
        """A balanced tree of ANDs."""
        level = list(literals) or [TRUE]
        while len(level) > 1:
            paired = [self.and_(*pair) for pair in zip(level[::2], level[1::2], strict=False)]
            level = paired + level[2 * len(paired) :]
        return level[0]

    def any(self, literals: Iterable[int]) -> int:
        return self.all(literal ^ 1 for literal in literals) ^ 1

    def include(
        self, netlist: Netlist, make: Callable[[int, list[int]], int] | None = None
    ) -> list[int]:
        """Copy a netlist onto this builder's inputs and give its outputs.

        `make` builds each node from its table and operands; by default it stays one node.
        """
        literals = [2 * net for net in range(netlist.first_node)]
        for _, node in netlist.nodes():
            self.stage = node.stage
            operands = [literals[net] for net in node.fanins]
            literals.append((make or self.table)(node.table, operands))
        return translated(netlist.outputs, literals)

    def finish(self, outputs: Sequence[int]) -> Netlist:
        """The netlist of these outputs, without dangling nodes."""
        first = self.inputs + 1
        live = {literal >> 1 for literal in outputs}
        for net in reversed(range(first, first + len(self._nodes))):
            if net in live:
                live.update(self._nodes[net - first].fanins)
        renumbered = list(range(first))
        nodes: list[Node] = []
        for net, (table, fanins, stage) in enumerate(self._nodes, first):
            renumbered.append(first + len(nodes))
            if net in live:
                nodes.append(Node(table, tuple(renumbered[fanin] for fanin in fanins), stage))
        literals = [2 * renumbered[literal >> 1] + (literal & 1) for literal in outputs]
        return Netlist.from_nodes(self.inputs, nodes, literals)


def to_gates(netlist: Netlist) -> Netlist:
    """The same function from two-input gates."""
    builder = Builder(netlist.inputs)
    return builder.finish(builder.include(netlist, builder.gates))


def to_ands(netlist: Netlist) -> Netlist:
    """The same function from two-input ANDs, with any of their pins inverted."""
    builder, gates = Builder(netlist.inputs), to_gates(netlist)
    # Of its two forms, an XOR takes the one that shares an AND, as with the carry of an adder.
    mixed = {node.fanins for _, node in gates.nodes() if node.table in _ONE_PIN_INVERTED}
    literals = [2 * net for net in range(gates.first_node)]
    for _, (table, fanins, builder.stage) in gates.nodes():
        operands = [literals[net] for net in fanins]
        if table == XOR:
            flip = fanins in mixed
            first, second = operands[0], operands[1] ^ flip
            either, both = builder.or_(first, second), builder.and_(first, second)
            literals.append(builder.and_(either, both ^ 1) ^ flip)
        else:
            literals.append(builder.table(table, operands))
    return builder.finish(translated(gates.outputs, literals))
