"""The `graft` learner: stages of annealing, each at a lower price on logic than the last."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from learnsynth._utils.bits import unpack
from learnsynth._utils.seeds import stream
from learnsynth.learners.bitwise import Bitwise, learn_bitwise
from learnsynth.learners.graft.annealer import Found, Search, continued, mended, table_gates
from learnsynth.learners.graft.structures import seeds
from learnsynth.learners.graft.wiring import TABLE, answers_of, with_room
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import BitModel, BitProblem, HeldOut
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


@dataclass(frozen=True, eq=False)
class Grafted(BitModel):
    """It was found on the rows of `bit` at this `thrift`, as `Search` takes it."""

    bit: BitProblem
    nodes: np.ndarray
    thrift: float
    train_errors: float
    valid_errors: float

    @cached_property
    def _nets(self) -> np.ndarray:
        """Net 0 and the tests that it reads."""
        nets = np.union1d(self.nodes[:, :TABLE], [0])
        return nets[nets <= len(self.bit.bank)]

    @cached_property
    def _compact(self) -> np.ndarray:
        """Its nodes, over those nets alone."""
        own = len(self.bit.bank) + 1 + np.arange(len(self.nodes))
        pins = np.searchsorted(np.concatenate([self._nets, own]), self.nodes[:, :TABLE])
        return np.column_stack([pins, self.nodes[:, TABLE]])

    @cached_property
    def gates(self) -> int:
        tests = self.bit.bank.costs[self._nets[1:] - 1].sum()
        return int(table_gates(False)[self.nodes[:, TABLE]].sum() + tests)

    @cached_property
    def depth(self) -> int:
        costs = self.bit.bank.costs[self._nets[1:] - 1].tolist()
        depths = [0, *(cost.bit_length() for cost in costs)]
        for *pins, table in self._compact.tolist():
            levels = min(3, int(table_gates(False)[table]))
            depths.append(max(depths[pin] for pin in pins) + levels)
        return depths[-1]

    @cached_property
    def rank(self) -> tuple[float, float, int]:
        """The learner yields a model only if it is to replace those of higher thrift."""
        return self.thrift, self.train_errors, self.gates

    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        read = np.ascontiguousarray(tests[:, self._nets[1:] - 1].T)
        values = with_room(read, len(self.nodes))
        return unpack(answers_of(self._compact, len(self._nets), values), rows) > 0

    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        tests = (self._nets[1:] - 1).tolist()
        literals = [0, *(self.bit.bank.build(builder, fields, test) for test in tests)]
        builder.stage = Stage.LOGIC
        for *pins, table in self._compact.tolist():
            literals.append(builder.gates(table, [literals[pin] for pin in pins]))
        return literals[-1]


_FIRST_THRIFT, _THRIFTS = 4.5, (4.0, 2.8, 2.0, 1.4)
# Below those, a circuit learns rows by heart unless validation rows show otherwise.
_RISKY_THRIFTS = (1.0, 0.7, 0.5)
_ROUNDS, _PATIENCE = 40, 12
_MOVES_PER_NODE, _FEWEST_MOVES, _MOST_MOVES = 25, 300, 1500
# Each round that gains nothing makes logic cheaper while the next one swells.
_LURE = 0.92
_USUAL_WORDS, _USUAL_NODES = 200, 200
_PRICE_STEP = 1.25
# That of a circuit that fits every row.
_LAST_THRIFT = 0.1


@dataclass(frozen=True)
class GraftLearner:
    problem: Problem

    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Grafted]:
        search = Search(bit, problem)
        found = self._start(bit, search)
        best = self._model(bit, found, _FIRST_THRIFT)
        yield best
        for thrift in (*_THRIFTS, *_RISKY_THRIFTS):
            found = self._stage(search, found, thrift)
            # With no error left, the lower prices would change nothing but the last fit.
            is_done = not found.errors and thrift != _THRIFTS[0]
            model = self._model(bit, found, min(thrift, _THRIFTS[-1]) if is_done else thrift)
            gain, noise = best.valid_errors - model.valid_errors, best.valid_errors**0.5
            # A shorter description is evidence from many more rows than validation has.
            is_kept = gain >= -1 - noise if thrift in _THRIFTS else gain > noise
            if is_kept:
                best = model
                yield model
            elif thrift in _RISKY_THRIFTS and gain <= 0:
                break
            if problem.stop or is_done:
                break
        if problem.exact:
            yield self._model(bit, self._fit_every_row(search, found), _LAST_THRIFT)

    def refit(self, bit: BitProblem, problem: Problem, model: Grafted) -> Grafted:
        search = Search(bit, problem)
        found = search.judge(model.nodes)
        for thrift in (1.4 * model.thrift, model.thrift):
            found = self._stage(search, found, thrift)
        if model.thrift <= _THRIFTS[-1]:
            found = continued(search, found)
        return Grafted(bit, found.nodes, model.thrift, found.errors, model.valid_errors)

    def smaller(self, model: Grafted, tests: np.ndarray, rows: HeldOut) -> Iterator[Grafted]:
        """What ever higher prices leave of it."""
        search = Search(model.bit, self.problem)
        found = search.judge(model.nodes)
        price, thrift = search.price(found, model.thrift), model.thrift
        while True:
            cut = replace(model, nodes=found.nodes, thrift=thrift, train_errors=found.errors)
            yield replace(cut, valid_errors=rows.errors(cut.predict(tests, len(rows))))
            if not found.nodes[-1, 0]:
                return
            pins = found.pins
            while found.pins >= pins and price < search.rows:
                price, thrift = price * _PRICE_STEP, thrift * _PRICE_STEP
                found = search.cool(found.nodes, price, 8 * len(found.nodes))
            if price >= search.rows:
                found = search.constant()

    def _start(self, bit: BitProblem, search: Search) -> Found:
        """What a few rounds make of a constant, or a seed that describes the rows more briefly."""
        problem, thrift = self.problem, _FIRST_THRIFT
        found = self._stage(search, search.constant(), thrift, 0.15)
        if found.errors and not problem.stop:
            # Thresholds on numbers are too many and too much alike to be counted.
            offered = np.flatnonzero(bit.bank.are_flags)
            sown = seeds(search, offered, self._effort(search), stream(problem.seed, "seeds"))
            found = min([found, *sown], key=lambda each: search.length(each, 1.0))
        return found

    def _stage(self, search: Search, found: Found, thrift: float, share: float = 1.0) -> Found:
        """The shortest description that rounds at this thrift come to."""
        effort, best, stale = share * self._effort(search), found, 0
        for _ in range(math.ceil(_ROUNDS * effort)):
            found = search.round(found, search.price(found, thrift), _moves(found), _LURE**stale)
            gain = search.length(best, thrift) - search.length(found, thrift)
            best, stale = found if gain > 0 else best, 0 if gain > 1 else stale + 1
            if stale >= max(2, _PATIENCE * effort) or self.problem.stop:
                break
        return best

    def _fit_every_row(self, search: Search, found: Found) -> Found:
        """From it or from a plain tree, at a price so low that no row is given up."""
        starts = (mended(search, each) for each in (found, search.constant()))
        best = min(starts, key=lambda each: (each.errors, each.pins))
        # A move takes longer in a large circuit.
        rounds = _PATIENCE * self._effort(search) * min(1, _USUAL_NODES / len(best.nodes))
        for _ in range(math.ceil(rounds) * (not self.problem.stop)):
            price = _LAST_THRIFT / len(best.nodes)
            found = search.round(best, price, _moves(best))
            best = min(found, best, key=lambda each: (each.errors, each.pins))
        return best

    def _effort(self, search: Search) -> float:
        """Many bits share the work, and a move on many rows takes longer."""
        problem = self.problem
        slowness = max(1.0, search.sides.shape[1] / _USUAL_WORDS)
        return problem.effort / (slowness * problem.learned_bits**0.75)

    @staticmethod
    def _model(bit: BitProblem, found: Found, thrift: float) -> Grafted:
        model = Grafted(bit, found.nodes, thrift, found.errors, 0)
        answers = model.predict(bit.valid_tests, len(bit.valid))
        return replace(model, valid_errors=bit.valid.errors(answers))


def _moves(found: Found) -> int:
    return min(_MOST_MOVES, max(_FEWEST_MOVES, _MOVES_PER_NODE * len(found.nodes)))


def learn_graft(problem: Problem) -> Iterator[Bitwise]:
    return learn_bitwise(GraftLearner(problem), problem)
