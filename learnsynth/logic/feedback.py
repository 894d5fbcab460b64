"""Feedback loops as machine code, which takes one sample after another in 64-bit words.

An adder is one addition. Nodes of one table that read the same words are one bitwise operation.
Any other node is a word of its own, so that irregular logic is slower but no less exact.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from llvmlite import binding, ir

from learnsynth._utils.bits import TILE_SIZE, TILE_WORDS
from learnsynth._utils.simd import STRIP
from learnsynth.logic.netlist import Adder, Node
from learnsynth.logic.truth_table import best_split, ones, rewire, support

WORD_BITS = 64
# With a strip between them, tiles share no cache sets.
TILE_STRIDE = TILE_SIZE + STRIP
# In a loop's inputs, the net that is 0 at the last sample before a reset.
KEEP = -1

_WORD = ir.IntType(WORD_BITS)
# LLVM's optimising code generator takes more than linear time.
_MAX_OPTIMISED_LINES = 30_000


class Loop(NamedTuple):
    """Registers that depend on each other, each with its next value, and the logic between them."""

    registers: dict[int, int]
    nodes: dict[int, Node]
    adders: list[Adder]


class LoopFunction:
    """Defines `void name(tiles, state, samples)`, which runs loops that do not read each other.

    `tiles` has a transposed tile for each 64 of `inputs`. It gets one for each 64 of `registers`,
    with their values before each sample. `state` has a word for each of the latter.
    """

    def __init__(self, module: ir.Module, name: str, loops: Sequence[Loop]) -> None:
        self.registers = [net for loop in loops for net in loop.registers]
        self.inputs: list[int] = []
        self._words = -(-len(self.registers) // WORD_BITS)
        kind = ir.FunctionType(ir.VoidType(), [_WORD.as_pointer(), _WORD.as_pointer(), _WORD])
        function = ir.Function(module, kind, name)
        self._tiles, state, samples = function.args
        entry, body, end = (function.append_basic_block() for _ in range(3))
        self._code = code = ir.IRBuilder(entry)
        code.branch(body)

        code.position_at_end(body)
        sample = code.phi(_WORD)
        line = code.mul(code.and_(sample, _WORD(63)), _WORD(TILE_WORDS))
        self._tiles = code.gep(self._tiles, [code.add(line, code.lshr(sample, _WORD(6)))])
        homes = [code.gep(state, [_WORD(word)]) for word in range(self._words)]
        words = [code.load(home) for home in homes]
        self._places = {
            net: (words[at // WORD_BITS], at % WORD_BITS) for at, net in enumerate(self.registers)
        }
        for index, word in enumerate(words):
            code.store(word, self._tile(index))
        keep = self._gather([2 * KEEP] * WORD_BITS)
        for loop in loops:
            self._evaluate(loop)
        nexts = [literal for loop in loops for literal in loop.registers.values()]
        for index, home in enumerate(homes):
            code.store(code.and_(keep, self._gather(nexts[index * WORD_BITS :][:WORD_BITS])), home)
        following = code.add(sample, _WORD(1))
        sample.add_incoming(_WORD(0), entry)
        sample.add_incoming(following, body)
        code.cbranch(code.icmp_unsigned("<", following, samples), body, end)
        ir.IRBuilder(end).ret_void()

    def _tile(self, index: int) -> ir.Value:
        return self._code.gep(self._tiles, [_WORD(index * TILE_STRIDE)])

    def _place(self, net: int) -> tuple[ir.Value, int]:
        """The word and the bit of a net. One from outside becomes the next input."""
        if net not in self._places:
            index, bit = divmod(len(self.inputs), WORD_BITS)
            if bit:
                word = self._places[self.inputs[-1]][0]
            else:
                word = self._code.load(self._tile(self._words + index))
            self._places[net] = word, bit
            self.inputs.append(net)
        return self._places[net]

    def _gather(self, literals: Sequence[int]) -> ir.Value:
        """A word with these in its lowest bits. Its other bits may be anything."""
        code, repeats = self._code, Counter(literal >> 1 for literal in literals)
        # By a word, how far it moves left, and the bit that fills it instead, if any.
        masks: defaultdict[tuple[ir.Value, int, int | None], int] = defaultdict(int)
        for at, literal in enumerate(literals):
            if literal >> 1:
                word, bit = self._place(literal >> 1)
                key = (word, 0, bit) if repeats[literal >> 1] > 2 else (word, at - bit, None)
                masks[key] |= 1 << at
        result = None
        for (word, shift, filling), mask in masks.items():
            if filling is not None:
                word = code.ashr(code.shl(word, _WORD(63 - filling)), _WORD(63))
            elif shift:
                word = (code.shl if shift > 0 else code.lshr)(word, _WORD(abs(shift)))
            if mask.bit_count() < len(literals):
                word = code.and_(word, _WORD(mask))
            result = code.or_(result, word) if result else word
        inversions = sum((literal & 1) << at for at, literal in enumerate(literals))
        if result is None:
            return _WORD(inversions)
        return code.xor(result, _WORD(inversions)) if inversions else result

    def _evaluate(self, loop: Loop) -> None:
        code = self._code
        # Nets of one number lie in one word, or in adjacent ones. Inputs have none.
        sources = dict.fromkeys(loop.registers, 1)
        for nodes, adders in _levels(loop):
            for adder in adders:
                word = code.add(self._gather(adder.left), self._gather(adder.right))
                if adder.carry:
                    word = code.add(word, code.and_(self._gather([adder.carry]), _WORD(1)))
                self._define(adder.sums, word, sources)
            alike = defaultdict(list)
            for net in nodes:
                table, fanins, _ = loop.nodes[net]
                pins = sorted(set(fanins), key=lambda fanin: (sources.get(fanin, 0), fanin))
                wiring = tuple(2 + 2 * pins.index(fanin) for fanin in fanins)
                table, kept = rewire(table, wiring, len(pins))
                pins = [pins[index] for index in kept]
                alike[table, *(sources.get(pin, 0) for pin in pins)].append((net, *pins))
            for (table, *_), members in alike.items():
                for start in range(0, len(members), WORD_BITS):
                    nets, *columns = zip(*members[start : start + WORD_BITS], strict=True)
                    operands = [self._gather([2 * net for net in each]) for each in columns]
                    self._define(nets, self._apply(table, operands, {}), sources)

    def _define(self, nets: Sequence[int], word: ir.Value, sources: dict[int, int]) -> None:
        self._places |= {net: (word, bit) for bit, net in enumerate(nets)}
        sources |= dict.fromkeys(nets, 1 + len(sources))

    def _apply(self, table: int, operands: list[ir.Value], known: dict[int, ir.Value]) -> ir.Value:
        """The table on each bit. The code generator folds the constants."""
        code, count = self._code, len(operands)
        if not support(table, count):
            return _WORD(-(table & 1))
        if table not in known:
            index, low, high = best_split(table, count)
            change = operands[index]
            if low ^ high != ones(count):
                change = code.and_(change, self._apply(low ^ high, operands, known))
            known[table] = code.xor(self._apply(low, operands, known), change) if low else change
        return known[table]


def _levels(loop: Loop) -> Iterable[tuple[list[int], list[Adder]]]:
    """Its nodes and adders, each after all that it reads."""
    levels: defaultdict[int, int] = defaultdict(int)
    found: defaultdict[int, tuple[list[int], list[Adder]]] = defaultdict(lambda: ([], []))
    adders = {adder.first: adder for adder in loop.adders}
    for net in sorted([*loop.nodes, *adders]):
        if adder := adders.get(net):
            level = 1 + max(levels[literal >> 1] for literal in adder.operands)
            levels.update(dict.fromkeys(adder.sums, level))
            found[level][1].append(adder)
        else:
            levels[net] = 1 + max(levels[fanin] for fanin in loop.nodes[net].fanins)
            found[levels[net]][0].append(net)
    return map(found.__getitem__, sorted(found))


@lru_cache(maxsize=4)
def compiled(module: str) -> Any:
    """LLVM's engine for the text of a module. Its functions last as long as it does."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    level = 2 * (module.count("\n") <= _MAX_OPTIMISED_LINES)
    machine = binding.Target.from_default_triple().create_target_machine(opt=level, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(module), machine)
    engine.finalize_object()
    return engine
