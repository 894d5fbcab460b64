"""Rounds of descent on fresh rows, while a price on logic steers the network to its size."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from learnsynth.bits.transposing import transpose
from learnsynth.learners.vote.batches import gather
from learnsynth.learners.vote.cells import CELLS, Sample
from learnsynth.learners.vote.circuit import Shape, VotingCircuit
from learnsynth.learners.vote.loss import CHUNK, Batch, evaluate, to_chances
from learnsynth.learners.vote.moves import SPARE_ROWS, Offers, Rules, Scratch, take_steps
from learnsynth.learners.vote.network import Network
from learnsynth.learners.vote.supply import Lessons, Supply

_IMPROVE, _SPLIT_PIN = -1, -2
_TAP_COSTS = {2: 5.0, 4: 2.0, 6: 1.05}


@dataclass(frozen=True)
class Schedule:
    """`rows` and `pulls` rise from their first value to their last, and so the noise falls."""

    size: float
    rounds: int
    gain: float
    rows: tuple[int, int] = (8_000, 64_000)
    pulls: tuple[float, float] = (1_500, 16_000)
    start: float = 0.0  # How far along the schedule it begins.
    levels: int = 3
    weights: tuple[int, ...] = (1, 2)
    offers: int = 1024
    steps_per_offer: int = 48
    smoothing: float = 0.3
    birth_share: float = 0.5
    births: float = 0.15
    passes: int = 1
    over: float = 1.2
    robust: float = 0.0
    table_share: float = 0.35
    least_price: float = 1e-7
    tap_share: float = 0.3


@dataclass
class State:
    """`price` is in bits of loss a row, for one unit of size."""

    network: Network
    price: float = 1e-4

    @classmethod
    def empty(cls, shape: Shape) -> "State":
        inputs = shape.inputs
        network = Network.empty(inputs.costs, inputs.levels, 0, shape.classes)
        network.pins[1 : network.first_slot, 0] = inputs.parents
        return cls(network)


def anneal(
    shape: Shape,
    start: State,
    supply: Supply,
    schedule: Schedule,
    generator: np.random.Generator,
    jobs: int,
) -> Iterator[State]:
    """The state after each round. It is one object, which the next round changes."""
    state = State(start.network.copy(int(1.5 * schedule.size) + 16), start.price)
    progress = np.linspace(schedule.start, 1, schedule.rounds + 1)[1:]
    streams = generator.spawn(schedule.rounds)

    def prepare(index: int, network: Network) -> Lessons:
        # An odd number of chunks keeps the nets' rows from sharing cache lines.
        rows = CHUNK * (int(_between(schedule.rows, progress[index])) // CHUNK | 1)
        return gather(supply, network, schedule.gain, rows, streams[index])

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(prepare, 0, state.network.copy())
        for index, done in enumerate(progress):
            lessons = coming.result()
            if index + 1 < schedule.rounds:
                coming = pool.submit(prepare, index + 1, state.network.copy())
                if jobs == 1:
                    coming.result()
            _run_round(shape, state, lessons, schedule, done, generator)
            yield state


def _between(ends: tuple[float, float], done: float) -> float:
    return ends[0] * (ends[1] / ends[0]) ** done


def _run_round(
    shape: Shape,
    state: State,
    lessons: Lessons,
    schedule: Schedule,
    done: float,
    generator: np.random.Generator,
) -> None:
    network, arity = state.network, shape.goal.arity
    batch = _batch(network, lessons, schedule)
    rows, total_weight = len(batch.weights), float(batch.weights.sum())
    scratch = Scratch(
        Sample.for_rows(rows),
        np.zeros(rows, np.float32),
        generator.random(2 * rows, np.float32),
        np.zeros(len(network.holds), np.int32),
        np.full(len(network.holds), -1, np.int32),
        np.zeros((CELLS, schedule.offers), np.int16),
    )
    cost = network.cost
    # Grown beyond its size and pruned back, a network ends better than one held to it.
    swell = np.interp(done, (0, 0.1, 0.2, 0.7), (0.2, schedule.over, schedule.over, 1))
    size = VotingCircuit(shape, network).size
    aim = max(1.0, schedule.size * swell * (cost + 1) / (size + 1))
    steps = _plan(network, shape, schedule, done, generator)
    by_row = np.empty((rows, schedule.offers // 64), np.uint64)
    for first in range(0, len(steps), schedule.steps_per_offer):
        part = steps[first : first + schedule.steps_per_offer]
        nets = _choose_offers(network, shape, schedule, generator)
        transpose(batch.values, nets, by_row)
        rules = Rules(
            arity,
            schedule.levels,
            _TAP_COSTS[arity],
            state.price * total_weight,
            float(_between(schedule.pulls, done)),
            aim * (1.03 if done < 0.95 else 1.0),
            schedule.smoothing,
            schedule.birth_share,
            schedule.passes,
        )
        offers = Offers(nets, by_row.view(np.uint32))
        cost = take_steps(network, batch, offers, scratch, rules, part, cost)
        excess = np.clip(12 * (cost / aim - 1), -0.4, 0.4 if done < 0.8 else 1.0)
        state.price *= float(np.exp(excess * len(part) / len(steps)))
        state.price = max(state.price, schedule.least_price)


def _batch(network: Network, lessons: Lessons, schedule: Schedule) -> Batch:
    """The network's state on these rows, after a Newton step on each class's bias."""
    gain = schedule.gain
    values = np.empty((len(network.holds) + 1 + SPARE_ROWS, lessons.tests.shape[1]), np.uint64)
    values[0], values[1 : network.first_slot] = 0, lessons.tests
    scores, weights = np.empty(lessons.targets.shape, np.float32), lessons.weights
    evaluate(network, network.in_order(), values, scores)
    odds = scores.copy()
    to_chances(odds, gain)
    if schedule.robust:
        weights = weights * ((odds * lessons.targets).sum(axis=0) + 0.01) ** np.float32(
            schedule.robust
        )
    slope = ((lessons.targets - odds) * weights).sum(axis=1, dtype=np.float64)
    curve = (odds * (1 - odds) * weights).sum(axis=1, dtype=np.float64) + 1e-9
    share = 0.5 if len(odds) == 2 else 1.0
    shifts = np.rint(np.clip(share * slope / curve / np.log(2), -2, 2) / gain).astype(np.int64)
    if shifts.any():
        network.biases[:] += shifts
        odds = scores + shifts[:, None].astype(np.float32)
        to_chances(odds, gain)
    return Batch(values, lessons.targets, weights, odds, odds.sum(axis=0), gain)


def _plan(
    network: Network, shape: Shape, schedule: Schedule, done: float, generator: np.random.Generator
) -> np.ndarray:
    """The round's steps, as `take_steps` takes them."""
    live = network.in_order()
    is_tap = network.tap_classes[live] >= 0
    visited = live[~is_tap | (generator.random(len(live)) < schedule.tap_share)]
    births = int(schedule.births * schedule.size * (2 if done < 0.2 else done < 0.95)) + 4
    steps = np.zeros((len(visited) + births, 4), np.int64)
    steps[: len(visited), 0], steps[: len(visited), 1] = visited, _IMPROVE
    new = steps[len(visited) :]
    new[:, 1] = generator.integers(shape.classes, size=births)
    new[:, 2] = generator.choice(schedule.weights, births)
    if len(live):
        splits = generator.random(births) < 0.7
        new[splits, 0], new[splits, 1] = generator.choice(live, splits.sum()), _SPLIT_PIN
    steps[:, 3] = generator.integers(1 << 40, size=len(steps))
    return generator.permutation(steps)


def _choose_offers(
    network: Network, shape: Shape, schedule: Schedule, generator: np.random.Generator
) -> np.ndarray:
    """Tests and tables at random, those that cost nothing more being likelier."""
    first = network.first_slot
    appeal = ((network.holds > 0) & (network.tap_classes < 0)).astype(np.float64)
    appeal[1:first] = np.maximum(appeal[1:first], shape.inputs.appeal)
    allowed = appeal[1:first].sum() * schedule.table_share / (1 - schedule.table_share)
    appeal[first:] *= min(1, allowed / max(1, appeal[first:].sum()))
    nets = np.flatnonzero(appeal)
    if len(nets) > schedule.offers:
        keys = generator.random(len(nets)) / appeal[nets]
        nets = np.sort(nets[np.argsort(keys, kind="stable")[: schedule.offers]])
    return np.pad(nets, (0, schedule.offers - len(nets)), "edge")
