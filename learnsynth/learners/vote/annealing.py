"""Rounds of descent on fresh rows, while a price on logic steers the network to its size."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth.learners.vote.classifier import Shape, VotingCircuit
from learnsynth.learners.vote.loss import CHUNK, Batch, evaluate, to_chances
from learnsynth.learners.vote.moves import IMPROVE, SPLIT_PIN, Rules, take_steps
from learnsynth.learners.vote.network import Network, hold
from learnsynth.learners.vote.sampler import Lessons, Supply, gather
from learnsynth.learners.vote.work_queue import SPARE_ROWS, Work

_TAP_COSTS = {2: 5.0, 4: 2.0, 6: 1.05}
# A vote counts four, so that a class's bias can move by quarters of a vote.
VOTE = 4
_TABLE_SHARE_OF_OFFERS, _TAP_SHARE_OF_VISITS = 0.35, 0.3
_LEAST_PRICE, _MOST_SOFTENING = 1e-7, 9.0
# Rounds of a rising price for a network that is too large, before votes are simply dropped.
_MOST_SHRINKING_ROUNDS, _MOST_SHRINKING_ROUNDS_IF_STOPPED = 40, 3


@dataclass(frozen=True)
class Schedule:
    """`rows` and `pulls` rise from their first value to their last, and so the noise falls."""

    size: int
    rounds: int
    start: float  # How far along the schedule it begins.
    gain: float
    rows: tuple[float, float]
    pulls: tuple[float, float]
    caution: float
    births: int  # The new tables that are tried in a round.
    tap_share: float  # The share of those that get a tap of their own.
    offers: int
    levels: int
    most_taps: int | None  # In one counter.
    is_robust: bool  # Whether rows that are hopelessly wrong count for less.


@dataclass
class State:
    """`price` is in bits of loss a row, for one unit of size."""

    network: Network
    price: float = 1e-4
    squeeze: float = 1.0  # What the price is multiplied by while the network is too large.
    softening: float = 1.0  # What the gain is divided by while no vote pays at its full strength.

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
    stop: Stop,
) -> Iterator[State]:
    """The state after each round. It is one object, which the next round changes.

    The last is within the schedule's size, also after `stop`.
    """
    state = State(start.network.copy(int(1.5 * schedule.size) + 16), start.price)
    progress = np.linspace(schedule.start, 1, schedule.rounds + 1)[1:]
    streams = generator.spawn(schedule.rounds)

    def prepare(index: int, network: Network, softening: float) -> Lessons:
        # An odd number of chunks keeps the nets' rows from sharing cache lines.
        rows = CHUNK * (int(_between(schedule.rows, progress[index])) // CHUNK | 1)
        return gather(supply, network, schedule.gain / softening, rows, streams[index])

    def run_round(lessons: Lessons, schedule: Schedule, done: float) -> None:
        schedule = replace(schedule, gain=schedule.gain / state.softening)
        room = _room_for_taps(state.network, schedule.most_taps, generator)
        work = Work.on(_batch(state.network, lessons, schedule), schedule.offers, generator)
        with work.helped(pool, jobs - 1):
            _descend(shape, state, work, schedule, done, room, generator)

    # One of the other threads prepares the next round's rows, before it helps with this one.
    with ThreadPoolExecutor(max(1, jobs - 1)) as pool:
        coming = pool.submit(prepare, 0, state.network.copy(), 1.0)
        for index, done in enumerate(progress):
            lessons = coming.result()
            if index + 1 < schedule.rounds:
                coming = pool.submit(prepare, index + 1, state.network.copy(), state.softening)
                if jobs == 1:
                    coming.result()
            run_round(lessons, schedule, done)
            yield state
            if stop:
                break
        for rounds in range(_MOST_SHRINKING_ROUNDS):
            if VotingCircuit(shape, state.network).size <= schedule.size or not state.network.cost:
                return
            if stop and rounds >= _MOST_SHRINKING_ROUNDS_IF_STOPPED:
                break
            state.squeeze *= 16 if stop else 2
            run_round(lessons, replace(schedule, births=0), 1.0)
            yield state
    _drop_taps(shape, state.network, schedule.size, generator)
    yield state


def _drop_taps(shape: Shape, network: Network, size: int, generator: np.random.Generator) -> None:
    """Remove votes at random, until the network is within the size or has none."""
    taps = generator.permutation(network.taps())
    while len(taps) and (now := VotingCircuit(shape, network).size) > size:
        dropped, taps = np.split(taps, [max(1, len(taps) * (now - size) // (2 * now))])
        for tap in dropped:
            hold(network, tap, -1)


def _between(ends: tuple[float, float], done: float) -> float:
    return ends[0] * (ends[1] / ends[0]) ** done


def _descend(
    shape: Shape,
    state: State,
    work: Work,
    schedule: Schedule,
    done: float,
    room: np.ndarray,
    generator: np.random.Generator,
) -> None:
    network, arity = state.network, shape.goal.arity
    total_weight = float(work.batch.weights.sum())
    cost = network.cost
    # Grown beyond its size and pruned back, a network ends better than one held to it.
    swell = np.interp(done, (0, 0.1, 0.2, 0.7), (0.2, 1.2, 1.2, 1))
    aim = schedule.size * swell * (cost + 1) / (VotingCircuit(shape, network).size + 1)
    most_cost = aim * np.interp(done, (0.8, 0.95), (1.03, 1))
    # Early on, a new table gets time to prove itself.
    birth_share = np.interp(done, (0.7, 1), (0.5, 1))
    steps = _plan(network, schedule, done, room, generator)
    steps_per_offer = 48 if arity > 2 else 96
    for first in range(0, len(steps), steps_per_offer):
        part = steps[first : first + steps_per_offer]
        work.offers[:] = _choose_offers(network, shape, schedule.offers, generator)
        price = state.price * total_weight
        rules = Rules(
            arity,
            schedule.levels,
            _TAP_COSTS[arity],
            float(_between(schedule.pulls, done)),
            float(schedule.caution * done**2),
            price,
            float(price * birth_share),
            float(most_cost),
            price * state.squeeze,
        )
        cost = take_steps(network, work, rules, part, cost)
        share, excess = len(part) / len(steps), (cost + 1) / (0.995 * aim + 1) - 1
        state.price *= float(np.exp(np.clip(12 * excess, -0.6, 0.4) * share))
        state.price = max(state.price, _LEAST_PRICE)
        state.squeeze = state.squeeze * 2**share if cost > most_cost else 1.0
    if not len(network.taps()):
        state.softening = min(_MOST_SOFTENING, 3 * state.softening)
    elif cost > aim / 2:
        state.softening = max(1.0, state.softening / 1.5)


def _room_for_taps(
    network: Network, most: int | None, generator: np.random.Generator
) -> np.ndarray:
    """How many more taps each class may have, after any that are too many have been removed."""
    classes = len(network.biases)
    if most is None:
        return np.full(classes, len(network.holds))
    taps = generator.permutation(network.taps())
    # Two classes share one counter.
    counters = network.tap_classes[taps] * (classes > 2)
    for counter in range(classes):
        for tap in taps[counters == counter][most:]:
            hold(network, tap, -1)
    room = (most - np.bincount(counters, minlength=classes)).clip(0)
    return room if classes > 2 else generator.permutation([room[0] // 2, (room[0] + 1) // 2])


def _batch(network: Network, lessons: Lessons, schedule: Schedule) -> Batch:
    """The network's state on these rows, after a Newton step on each class's bias."""
    gain = schedule.gain
    values = np.empty((len(network.holds) + 1 + SPARE_ROWS, lessons.tests.shape[1]), np.uint64)
    values[0], values[1 : network.first_slot] = 0, lessons.tests
    scores, weights = np.empty(lessons.targets.shape, np.float32), lessons.weights
    evaluate(network, network.in_order(), values, scores)
    odds = scores.copy()
    to_chances(odds, gain)
    if schedule.is_robust:
        weights = weights * np.sqrt((odds * lessons.targets).sum(axis=0) + np.float32(0.01))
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
    network: Network,
    schedule: Schedule,
    done: float,
    room: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """The round's steps, as `take_steps` takes them."""
    live = network.in_order()
    is_tap = network.tap_classes[live] >= 0
    visited = live[~is_tap | (generator.random(len(live)) < _TAP_SHARE_OF_VISITS)]
    births = schedule.births * (2 if done < 0.2 else 1)
    steps = np.zeros((len(visited) + births, 4), np.int64)
    steps[: len(visited), 0], steps[: len(visited), 1] = visited, IMPROVE
    new = steps[len(visited) :]
    new[:, 1], new[:, 2] = generator.integers(len(room), size=births), VOTE
    # A young network has few pins to split.
    splits = generator.random(births) > max(schedule.tap_share, 1 - 3 * len(live) / (births + 1))
    for label, allowed in enumerate(room):
        splits[np.flatnonzero(~splits & (new[:, 1] == label))[allowed:]] = True
    new[splits, 1] = SPLIT_PIN
    if len(live):
        new[splits, 0] = generator.choice(live, splits.sum())
    steps[:, 3] = generator.integers(1 << 40, size=len(steps))
    return generator.permutation(steps)


def _choose_offers(
    network: Network, shape: Shape, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Tests and tables at random, those that cost nothing more being likelier."""
    first = network.first_slot
    appeal = ((network.holds > 0) & (network.tap_classes < 0)).astype(np.float64)
    appeal[1:first] = np.maximum(appeal[1:first], shape.inputs.appeal)
    allowed = appeal[1:first].sum() * _TABLE_SHARE_OF_OFFERS / (1 - _TABLE_SHARE_OF_OFFERS)
    appeal[first:] *= min(1, allowed / max(1, appeal[first:].sum()))
    nets = np.flatnonzero(appeal)
    if len(nets) > count:
        keys = generator.random(len(nets)) / appeal[nets]
        nets = np.sort(nets[np.argpartition(keys, count)[:count]])
    return np.pad(nets, (0, count - len(nets)), "edge")
