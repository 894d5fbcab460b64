"""The `vote` learner: hyperparameters by short trials, then the budget or a Pareto front."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from learnsynth._utils.progress import count_work, expect_work
from learnsynth._utils.seeds import stream
from learnsynth._utils.statistics import PairedTest
from learnsynth.data.rows import Rows, in_batches
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.annealing import State, anneal, drop_voters
from learnsynth.learners.vote.classifier import VotingCircuit
from learnsynth.learners.vote.data_cache import DataCache
from learnsynth.learners.vote.hyperparameters import (
    Hyperparameters,
    affordable_size,
    full_work,
    like_luts,
    trainable_size,
)
from learnsynth.learners.vote.image_features import Move, nearby_moves
from learnsynth.learners.vote.loss import brier_losses, softmax
from learnsynth.learners.vote.teacher import can_teach, is_small_table
from learnsynth.learners.vote.tuning import Tuned
from learnsynth.logic.builder import Builder

Rounds = Generator["Vote", None, "Vote"]


@dataclass(frozen=True)
class Vote:
    """The candidate. `price` is where annealing left it; `others` are the other trained sizes.

    With `original`, its circuit adds up a copy of that network for each of `moves`.
    """

    data: DataCache
    params: Hyperparameters
    circuit: VotingCircuit
    price: float
    others: tuple["Vote", ...] = ()
    original: "Vote | None" = None
    moves: tuple[Move, ...] = ()

    @classmethod
    def untrained(cls, data: DataCache, params: Hyperparameters) -> "Vote":
        spec = data.spec(top_bits_only=params.top_bits_only)
        network = spec.seeded(params.size, params.gain(spec))
        return cls(data, params, VotingCircuit(spec, network), Tuned.first_price)

    def train(self, work: float, start: float = 0.0, *, alone: bool = True) -> Rounds:
        """Each round's result, from `start` along the schedule. Returns the last, within its size.

        `work` is rounds times rows. Unless it trains `alone`, it keeps to one thread.
        """
        data, spec, params = self.data, self.params.limited(self.circuit.spec), self.params
        if not spec.has_room_for_terms(self.circuit.network, params.size):
            return (yield from Vote.untrained(data, params).train(work, alone=alone))
        problem = data.problem
        is_staged = problem.schema.inputs.is_warpable and not params.top_bits_only
        schedule = params.schedule(spec, data.sampler(spec, params), work, start)
        generator = stream(problem.seed, "vote", params.size, self.size)
        state, jobs = State(self.circuit.network, self.price), problem.jobs if alone else 1
        expect_work(work * params.size)
        for rounds in _stages(schedule.rounds) if is_staged else [slice(None)]:
            if is_staged:
                images, progress = data.image_features(params), schedule.progress[rounds][-1]
                spec, state.network = images.renewed(spec, state.network, progress, generator)
            sampler = data.sampler(spec, params)
            states = anneal(spec, state, sampler, schedule, generator, jobs, problem.stop, rounds)
            for state in states:
                count_work(work * params.size / schedule.rounds)
                circuit = VotingCircuit(spec, state.network.copy())
                yield (vote := replace(self, circuit=circuit, price=state.price, others=()))
            if problem.stop and vote.size <= params.size:
                break
        return vote

    def trained(self, work: float, start: float = 0.0, *, alone: bool = True) -> "Vote":
        return deque(self.train(work, start, alone=alone), maxlen=1)[0]

    def budgeted(self, kind: tuple[float, float]) -> tuple[float, float]:
        """`work` and `start` for a kind of training: a share of the size's work, and a start."""
        return kind[0] * full_work(self.data.problem, self.params.size), kind[1]

    def replicated(self, moves: tuple[Move, ...]) -> "Vote":
        """An ensemble that takes no training: test-time augmentation, in hardware."""
        images = self.data.image_features(self.params)
        both = images.replicated(self.circuit.spec, self.circuit.network, moves)
        params = replace(self.params, size=len(moves) * self.params.size)
        drop_voters(*both, params.size, stream(self.data.problem.seed, "copies"))
        return Vote(self.data, params, VotingCircuit(*both), self.price, (), self, moves)

    @cached_property
    def _row_losses(self) -> np.ndarray:
        return self.losses_of(self.circuit.votes(self.data.problem.valid.values))

    def votes_through(self, move: Move) -> np.ndarray:
        """Those of its copy with this move, as (classes, validation rows)."""
        images = self.data.image_features(self.params)
        return self.circuit.votes(images.seen_through(move, self.data.problem.valid.values))

    def losses_of(self, votes: np.ndarray) -> np.ndarray:
        """Each validation row's share of the weighted Brier score, at the best temperature."""
        gain = self.params.gain(self.circuit.spec)

        def losses(factor: float) -> np.ndarray:
            probabilities = votes.astype(np.float32)
            softmax(probabilities, gain * factor)
            return brier_losses(probabilities, self.data.problem.valid)

        return min(map(losses, Tuned.calibration_factors), key=np.sum)

    @property
    def validation_loss(self) -> float:
        return float(self._row_losses.sum())

    def beats(self, other: "Vote", standard_errors: float) -> bool:
        """Whether its validation loss is lower, by more than so many standard errors."""
        test = PairedTest.of(self._row_losses, other._row_losses, np.ones(len(self._row_losses)))
        return test.is_better(standard_errors)

    @property
    def size(self) -> int:
        return self.circuit.size

    @property
    def settings(self) -> dict[str, Any]:
        params = self.params
        return {
            "votes": len(self.circuit.tally.classes),
            "warmth": round(params.temperature, 2),
            "augment": round(params.augment, 2),
            "top_bits_only": params.top_bits_only,
            "mirror": params.mirror,
            "copies": len(self.moves) or 1,
        }

    @property
    def score_port(self) -> tuple[int, bool]:
        """The margin's width, and whether it is signed."""
        spec = self.circuit.spec
        answer = (spec.classes - 1).bit_length()
        return len(self.circuit.decoder.outputs) - answer, spec.positive is not None

    def predict(self, values: np.ndarray) -> np.ndarray:
        return in_batches(lambda batch: self.circuit.votes(batch).argmax(axis=0), values)

    def margins(self, values: np.ndarray) -> np.ndarray:
        return self.circuit.tally.margins(self.circuit.votes(values)).astype(np.int64)

    def uncertainties(self, values: np.ndarray) -> np.ndarray:
        return -self.circuit.tally.leads(self.circuit.votes(values)).astype(np.int64)

    def rejecting(self, limit: int) -> "Vote":
        return replace(self, circuit=replace(self.circuit, min_lead=-limit))

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        return self.circuit.build(builder, fields)

    def shifted(self, votes: int) -> "Vote":
        """With this many more votes for the positive class."""
        network = self.circuit.network.copy()
        network.biases[self.circuit.spec.positive] += votes
        return replace(self, circuit=replace(self.circuit, network=network))

    def refit(self, rows: Rows) -> "Vote":
        if self.original is not None:
            return self.original.refit(rows).replicated(self.moves)
        return replace(self, data=self.data.on(rows)).trained(*self.budgeted(Tuned.refit))

    def resize(self, size: int, depth: int | None = None) -> "Vote":
        if self.original is not None:
            return self.original.resize(size // len(self.moves), depth).replicated(self.moves)
        spec, params = self.circuit.spec, replace(self.params, size=size, depth=depth)
        levels, voters = params.bounds(spec)
        resized = replace(self, params=params)
        if levels < self.params.bounds(spec)[0]:
            return Vote.untrained(self.data, params).trained(*resized.budgeted(Tuned.from_scratch))
        # A size that is near needs only the cold end of the schedule.
        is_near = self.size / Tuned.near_factor <= size <= self.size * Tuned.near_factor
        if is_near and voters == self.params.bounds(spec)[1]:
            return resized.trained(*resized.budgeted(Tuned.near_resize))
        return resized.trained(*resized.budgeted(Tuned.far_resize))

    def pareto_front(self, most: float = math.inf) -> Sequence["Vote"]:
        return sorted([self, *self.others], key=lambda vote: vote.size)


def _stages(rounds: int) -> list[slice]:
    """The rounds between which an image's features are renewed."""
    count = max(1, min(Tuned.stages, rounds // Tuned.min_rounds_per_stage))
    return [slice(*ends) for ends in pairwise(rounds * at // count for at in range(count + 1))]


def learn_vote(problem: Problem) -> Iterator[Vote]:
    """Trials on a small network choose the hyperparameters; then the size is trained or found."""
    data = DataCache(problem, problem.train)
    if has_judge(problem):
        yield from _distil_small_table(data)
        return
    if problem.goal.limit is not None and not has_trials(problem):
        yield from _at_budget(Vote.untrained(data, first_guess(problem)), problem.goal.limit)
        return
    trial = run_trials(data)
    yield trial
    if problem.goal.limit is None:
        yield from _trace_front(trial)
    else:
        yield from _fill_budget(trial, _size_that_gains(trial, problem.goal.limit))


def has_trials(problem: Problem) -> bool:
    return problem.effort >= Tuned.min_effort_for_trials and not problem.exact


def trial_work(problem: Problem, size: int) -> float:
    return min(Tuned.trial_work * problem.effort**0.5, Tuned.trial_share * full_work(problem, size))


def first_guess(problem: Problem) -> Hyperparameters:
    luts = min(
        int(np.clip(Tuned.trial_luts_per_class * problem.classes, *Tuned.trial_luts)),
        Tuned.min_trial_luts + len(problem.train) / Tuned.rows_per_trial_lut,
    )
    size = min(like_luts(luts, problem.goal), problem.goal.limit or 1 << 62)
    may_augment = problem.options.augment is not False and not problem.exact
    if problem.schema.inputs.is_warpable:
        top_bits_only = _is_bilevel(problem)
        temperature = Tuned.bilevel_temperature if top_bits_only else Tuned.image_temperature
        augment = may_augment * (
            Tuned.bilevel_warp_strength if top_bits_only else Tuned.warp_strength
        )
    else:
        top_bits_only = False
        temperature = round(Tuned.temperature * problem.classes**Tuned.temperature_power, 2)
        is_distilled = may_augment and (problem.options.augment or can_teach(problem))
        augment = Tuned.soft_label_weight * bool(is_distilled)
    return Hyperparameters(size, problem.goal.max_depth, temperature, augment, top_bits_only)


def pilot_vote(problem: Problem) -> Vote:
    """A pilot run: the first guess, briefly trained on the rows as they are."""
    data = DataCache(problem, problem.train)
    params = replace(first_guess(problem), augment=0.0)
    return Vote.untrained(data, params).trained(Tuned.pilot_work)


def run_trials(data: DataCache) -> Vote:
    """Each hyperparameter is varied alone, and the best value of each is taken."""
    problem, guess = data.problem, first_guess(data.problem)
    if guess.augment and not problem.schema.inputs.is_warpable:
        guess = replace(guess, augment=problem.teacher.soft_label_weight())
    work = trial_work(problem, guess.size)

    def attempt(change: dict[str, Any], *, alone: bool) -> Vote:
        return Vote.untrained(data, replace(guess, **change)).trained(work, alone=alone)

    def attempt_unless_stopped(change: dict[str, Any]) -> Vote | None:
        return None if change and problem.stop else attempt(change, alone=len(changes) == 1)

    def margin(change: dict[str, Any]) -> float:
        return Tuned.no_augment_margin if change.get("augment") == 0 else Tuned.trial_margin

    if problem.schema.inputs.is_warpable and len(problem.train) >= Tuned.many_images:
        return _harmless_warps(data, guess, work)
    changes = [{}, *_alternatives(problem, guess)]
    with ThreadPoolExecutor(problem.jobs) as pool:
        first, *others = pool.map(attempt_unless_stopped, changes)
    assert first is not None
    better = [
        (vote, change)
        for vote, change in zip(others, changes[1:], strict=True)
        if vote and vote.beats(first, margin(change))
    ]
    if not better:
        return first
    better.sort(key=lambda each: -each[0].validation_loss)
    best, change = better[-1]
    combined = {key: value for _, each in better for key, value in each.items()}
    if combined == change or problem.stop:
        return best
    return min(best, attempt(combined, alone=True), key=lambda vote: vote.validation_loss)


def _harmless_warps(data: DataCache, guess: Hyperparameters, work: float) -> Vote:
    """The guess, with warps as weak as they must be, and reflections if the classes allow them."""
    problem = data.problem

    def attempt(strength: float, *, alone: bool = False) -> Vote:
        return Vote.untrained(data, replace(guess, augment=strength)).trained(work, alone=alone)

    if not (guess.augment and has_trials(problem)):
        return attempt(guess.augment, alone=True)
    with ThreadPoolExecutor(problem.jobs) as pool:
        plain, warped = pool.map(attempt, (0.0, guess.augment))

    def is_harmed(vote: Vote) -> bool:
        is_far = vote.validation_loss > Tuned.harmful_warp_loss * plain.validation_loss
        return is_far and plain.beats(vote, Tuned.no_augment_margin)

    if is_harmed(warped) and not problem.stop:
        warped = attempt(guess.augment * min(Tuned.warp_factors), alone=True)
    if is_harmed(warped) and problem.options.augment is None:
        return plain
    valid = problem.valid
    reflected_loss = warped.losses_of(warped.votes_through((0, 0, True))).sum()
    errors = 1 - problem.accuracy_of(warped, valid)
    params = replace(
        warped.params,
        mirror=bool(reflected_loss < Tuned.harmful_mirror_loss * warped.validation_loss),
        temperature=guess.temperature * (1 + Tuned.temperature_per_error * errors),
    )
    return replace(warped, params=params)


def _alternatives(problem: Problem, guess: Hyperparameters) -> list[dict[str, Any]]:
    """The changes to the first guess that get a trial."""
    if not has_trials(problem):
        return []
    is_image = problem.schema.inputs.is_warpable
    changes: list[dict[str, Any]] = [
        {"temperature": round(guess.temperature * by, 2)} for by in Tuned.temperature_factors
    ]
    if guess.augment and problem.options.augment is None:
        changes.append({"augment": 0.0})
    if guess.augment and is_image:
        changes += [{"augment": guess.augment * by} for by in Tuned.warp_factors]
        changes.append({"mirror": True})
    if is_image and problem.encoding.fields[0].width > 1:
        changes.append({"top_bits_only": not guess.top_bits_only})
    return changes


def _is_bilevel(problem: Problem) -> bool:
    """Whether the top bit of a pixel tells nearly all of its variance."""
    pixels = problem.train.values[:: max(1, len(problem.train) // 500)].astype(np.float64)
    is_high = pixels >= 1 << max(0, int(pixels.max()).bit_length() - 1)
    if is_high.all() or not is_high.any():
        return False
    return bool(np.corrcoef(pixels.ravel(), is_high.ravel())[0, 1] ** 2 > Tuned.bilevel_variance)


def _size_that_gains(trial: Vote, limit: int) -> int:
    """In a race, the size beyond which the validation rows show no gain.

    Images are spared the search: they are slow to train, and always gain.
    """
    problem, vote = trial.data.problem, trial
    if problem.options.learner != "auto" or problem.schema.inputs.is_warpable:
        return limit
    while 4 * vote.params.size <= limit and not problem.stop:
        work = trial_work(problem, trial.params.size)
        smaller = vote
        vote = _scaled(vote, 2 * vote.params.size).trained(work, Tuned.doubling_start)
        losses, losses_before = map(problem.validation_losses, (vote, smaller))
        if not PairedTest.of(losses, losses_before, problem.valid.weights).is_better():
            return vote.params.size
    return limit


def _fill_budget(trial: Vote, limit: int) -> Iterator[Vote]:
    """Where the rows cannot make use of the whole budget, a smaller circuit is the last."""
    problem = trial.data.problem
    if problem.stop:
        return
    best = yield from _at_budget(trial, limit)
    smaller = [trial]
    # Distillation keeps a large network from overfitting; a few real rows do not.
    is_distilled = trial.params.augment and not problem.schema.inputs.is_warpable
    if not is_distilled and not best.beats(trial, 1):
        smaller += _halves(best.original or best, trial.size // 4)
    rival = min(smaller, key=lambda vote: vote.validation_loss)
    margin = Tuned.smaller_margin_if_distilled if is_distilled else Tuned.smaller_margin
    yield rival if rival.beats(best, margin) else best


def _at_budget(small: Vote, limit: int) -> Rounds:
    """A new network, with a small one's hyperparameters. The refit gets the rest of the work.

    Where the effort cannot train so large a network well, a smaller one is trained and copied.
    """
    problem, params = small.data.problem, small.params
    size, largest, copies = min(limit, _useful_size(problem)), trainable_size(problem), 1
    if problem.schema.inputs.is_warpable and params.augment and params.depth is None:
        copies = int(np.clip(2 * size // largest, 1, Tuned.max_copies))
    whole = Vote.untrained(small.data, _scaled(small, min(size // copies, largest)).params)
    whole = yield from whole.train(*whole.budgeted(Tuned.first_fit))
    if copies > 1 and not problem.stop and len(moves := _best_moves(whole, copies)) > 1:
        yield (whole := whole.replicated(moves))
    return whole


def _best_moves(vote: Vote, most: int) -> tuple[Move, ...]:
    """The copies whose votes together have the least validation loss, by forward selection."""
    votes = {move: vote.votes_through(move) for move in nearby_moves(vote.params.mirror)}
    chosen: list[Move] = [(0, 0, False)]
    total, losses = votes.pop(chosen[0]), [vote.validation_loss]
    while len(chosen) < most:
        count = len(chosen) + 1
        with_each = {
            move: vote.losses_of((total + own) / count).sum() for move, own in votes.items()
        }
        chosen.append(min(with_each, key=with_each.__getitem__))
        total += votes.pop(chosen[-1])
        losses.append(with_each[chosen[-1]])
    return tuple(chosen[: 1 + int(np.argmin(losses))])


def _trace_front(trial: Vote) -> Iterator[Vote]:
    """The Pareto front: doubling the trial while more logic pays, and halving it to a few LUTs."""
    problem, front = trial.data.problem, [trial]
    misses = 0
    work = _front_work(problem, trial.params.size)
    affordable = Tuned.front_size_share * affordable_size(problem, work)
    # Many classes need their voters, even if each is then trained less.
    needed = like_luts(Tuned.luts_per_class * problem.classes, problem.goal)
    largest = min(max(affordable, needed), _useful_size(problem))
    doublings = range(1, (int(largest) // max(1, trial.params.size)).bit_length())
    sizes = (trial.params.size << each for each in doublings)
    expect_work(sum(size * _front_work(problem, size) for size in sizes))
    while not problem.stop and misses < 2:
        larger = _scaled(front[-1], 2 * front[-1].params.size)
        if larger.params.size > largest:
            break
        best = min(front, key=lambda point: point.validation_loss)
        work = _front_work(problem, larger.params.size)
        front.append((yield from larger.train(work, Tuned.doubling_start)))
        # One size that gains nothing may be bad luck; one that clearly loses has overfitted.
        wanted = best.validation_loss * (1 - Tuned.min_gain_per_doubling)
        misses += front[-1].validation_loss > wanted
        misses += best.beats(front[-1], 1)
    front += _halves(trial, like_luts(Tuned.min_luts, problem.goal))
    best = min(front, key=lambda vote: vote.validation_loss)
    yield replace(best, others=tuple(point for point in front if point is not best))


def has_judge(problem: Problem) -> bool:
    """Whether it is a small table, whose teacher has learned enough to compare circuits by."""
    if not is_small_table(problem):
        return False
    return problem.recurrence > 0 or problem.teacher.evidence >= Tuned.min_evidence


def judged_cost(problem: Problem, regret: float, size: int) -> float:
    """A candidate's regret by the teacher, plus a complexity penalty."""
    negligible = like_luts(Tuned.negligible_luts, problem.goal)
    return regret + Tuned.regret_per_doubling * math.log2(1 + size / negligible)


def _distil_small_table(data: DataCache) -> Iterator[Vote]:
    """With no trials. The size is doubled, or else halved, for as long as the teacher approves."""
    problem, goal, guess = data.problem, data.problem.goal, first_guess(data.problem)
    base, per_class = Tuned.small_luts
    most = like_luts((base + per_class * problem.classes) * max(1, problem.effort), goal)
    most = most if goal.limit is None else min(goal.limit, _useful_size(problem))
    params = replace(
        guess,
        size=min(most, like_luts(Tuned.small_luts_per_class * problem.classes, goal)),
        temperature=round(guess.temperature * Tuned.small_temperature_factor, 2),
    )
    best = Vote.untrained(data, params)
    first = best = yield from best.train(*best.budgeted(Tuned.first_fit))
    regret, others = problem.teacher.regret(best), []
    for factor, kind in (2, Tuned.small_doubling), (0.5, Tuned.small_halving):
        while not problem.stop:
            size = min(most, int(factor * best.params.size))
            cost = judged_cost(problem, regret, best.size)
            # Twice the size seldom takes off more than a share of the regret.
            may_win = judged_cost(problem, Tuned.least_regret_left * regret, size) < cost
            is_new = not best.params.size <= size < Tuned.near_factor * best.params.size
            if not (may_win and is_new and size >= like_luts(Tuned.min_luts, goal)):
                break
            rival = _scaled(best, size)
            rival = rival.trained(*rival.budgeted(kind))
            own = problem.teacher.regret(rival)
            if judged_cost(problem, own, rival.size) >= cost:
                others.append(rival)
                break
            others.append(best)
            yield (best := rival)
            regret = own
        if best is not first:
            break
    yield replace(best, others=tuple(others))


def _halves(vote: Vote, smallest: int) -> list[Vote]:
    problem, halves, (share, start) = vote.data.problem, [], Tuned.halving
    while vote.size // 2 >= max(1, smallest) and not problem.stop:
        half = _scaled(vote, vote.size // 2)
        vote = half.trained(share * _front_work(problem, half.params.size), start)
        halves.append(vote)
    return halves


def _useful_size(problem: Problem) -> int:
    return like_luts(Tuned.useful_luts + len(problem.train), problem.goal)


def _front_work(problem: Problem, size: int) -> float:
    return min(Tuned.front_work * problem.effort**0.5, Tuned.front_share * full_work(problem, size))


def _scaled(vote: Vote, size: int) -> Vote:
    """On images, a larger network overfits more, and the more so the more rows it cannot get right.

    So it takes stronger warps and a higher temperature.
    """
    params, problem = replace(vote.params, size=size), vote.data.problem
    if problem.schema.inputs.is_warpable:
        growth = max(1, size) / max(1, vote.params.size)
        errors = min(Tuned.max_error, 1 - problem.accuracy_of(vote, problem.valid))
        power = Tuned.warp_power + Tuned.warp_power_per_error * errors
        augment = min(Tuned.strongest_warp, params.augment * growth**power)
        params = replace(params, temperature=params.temperature * growth**errors, augment=augment)
    return replace(vote, params=params)
