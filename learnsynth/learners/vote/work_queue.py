"""The work of a step that grows with the rows, in pieces that any number of threads share.

Each sampled row has a whole-numbered pull: positive if it wants the table to say 1. Rows are worked
on a shard at a time, and each shard keeps what is drawn from it in its own stretch of the arrays.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from learnsynth._utils import jit as sharing
from learnsynth._utils.bits import apply_table, transpose_words
from learnsynth._utils.jit import (
    STRIP,
    add_strips,
    add_where,
    copy_strip,
    in_strips,
    inlined,
    kernel,
    lowest_bit,
    on_stack,
    prefetch,
    routine,
    within,
)
from learnsynth.learners.vote.loss import Batch, cost_of_flips, take_flips
from learnsynth.learners.vote.network import CELLS, PINS

SHARD = 4096
# The columns of `Sample.totals`, after each cell's sum of pulls.
DRAWN, SQUARES, TOTALS = range(CELLS, CELLS + 3)
# A counter has three strips for each binary digit: its value, and two that wait to be added to it.
_DIGITS, _DIGIT = 17, 3 * STRIP
_COUNTER = _DIGITS * _DIGIT
_AHEAD = 16


class Sample(NamedTuple):
    """An entry is a row times 2 ** 32, plus its pull as an int32 in the lower half."""

    entries: np.ndarray  # int64 (rows,)
    by_cell: np.ndarray  # int64 (rows,): the same, in the order of their cells
    starts: np.ndarray  # int64 (shards, 65): where each cell begins in `by_cell`
    totals: np.ndarray  # int64 (shards, 66)

    @classmethod
    def for_rows(cls, rows: int) -> "Sample":
        shards = -(-rows // SHARD)
        shapes = rows, rows, (shards, CELLS + 1), (shards, TOTALS)
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))


@routine
def draw(
    sample: Sample,
    shard: int,
    rises: np.ndarray,
    scale: float,
    noise: np.ndarray,
    output: np.ndarray,
) -> None:
    """Round each row's `rises * scale` at random, and list those that are left.

    `output` is the table's packed value, whose flipping the rises are for.
    """
    first = SHARD * shard
    rises, noise, entries = rises[first : first + SHARD], noise[first:], sample.entries[first:]
    strengths, factor = on_stack(SHARD, np.uint16), np.float32(scale)
    for row in range(len(rises)):
        strengths[row] = np.int32(abs(rises[row]) * factor + noise[row])
    count = squares = 0
    for word in range(len(rises) // 64):
        drawn, says = within(strengths, 64 * word, 0xFFFF, 1, 0xFFFE), output[first // 64 + word]
        while drawn:
            bit = lowest_bit(drawn)
            drawn &= drawn - np.uint64(1)
            row = 64 * word + bit
            strength = int(np.int64(strengths[np.uint64(row)]))
            against = np.int64(says >> np.uint64(bit) & np.uint64(1)) ^ (rises[np.uint64(row)] > 0)
            entries[np.uint64(count)] = (
                first + row << 32 | strength * (1 - 2 * against) & 0xFFFFFFFF
            )
            count, squares = count + 1, squares + strength * strength
    sample.totals[shard, DRAWN], sample.totals[shard, SQUARES] = count, squares


@routine
def sum_cells(sample: Sample, shard: int, values: np.ndarray, pins: np.ndarray) -> None:
    """Sort what was drawn by its cell for these pins, and sum each cell's pulls."""
    first, sums, starts = SHARD * shard, sample.totals[shard], sample.starts[shard]
    entries = sample.entries[first : first + sums[DRAWN]]
    cells, places = on_stack(SHARD, np.uint8), on_stack(CELLS, np.int64)
    for place in range(PINS):
        column = values[pins[place]]
        for index in range(len(entries) if pins[place] else 0):
            row = np.uint64(entries[index] >> 32)
            bit = column[row >> np.uint64(6)] >> (row & np.uint64(63)) & np.uint64(1)
            cells[index] |= bit << np.uint64(place)
    for cell in range(CELLS):
        sums[cell] = 0
    for index in range(len(entries)):
        sums[cells[index]] += np.int32(entries[index])
        places[cells[index]] += 1
    starts[0] = first
    for cell in range(CELLS):
        starts[cell + 1], places[cell] = starts[cell] + places[cell], starts[cell]
    for index in range(len(entries)):
        sample.by_cell[np.uint64(places[cells[index]])] = entries[index]
        places[cells[index]] += 1


@routine
def sum_offers(sample: Sample, cell: int, strip: int, offers: np.ndarray, sums: np.ndarray) -> None:
    """For one strip of offers, set `sums` to the cell's pulls on the rows where each is 1.

    `offers` is uint64 (rows, offers / 64), and `sums` int16 (offers,). The offers are counted side
    by side, a bit each, in carry-save adders. A negative pull counts the zeros instead.
    """
    counter, waiting, negative = on_stack(_COUNTER, np.uint64), 0, 0
    # Rows lie far apart, so each is asked for some turns before it is added.
    coming, total = on_stack(_AHEAD, np.int64), 0
    for shard in range(len(sample.starts)):
        total += sample.starts[shard, cell + 1] - sample.starts[shard, cell]
    shard, index = 0, sample.starts[0, cell]
    for turn in range(total + _AHEAD):
        entry = coming[turn & _AHEAD - 1]
        if turn < total:
            while index == sample.starts[shard, cell + 1]:
                shard += 1
                index = sample.starts[shard, cell]
            coming[turn & _AHEAD - 1] = sample.by_cell[index]
            prefetch(offers[sample.by_cell[index] >> 32], STRIP * strip)
            index += 1
        row, pull = offers[entry >> 32], int(np.int64(np.int32(entry)))
        strength, negative = abs(pull), negative + min(0, pull)
        while strength:
            digit = lowest_bit(strength)
            strength &= strength - 1
            copy_strip(counter, _vacancy(digit, waiting), row, STRIP * strip, pull >> 63)
            waiting = _carry(counter, digit, waiting)
    line = sums[64 * STRIP * strip :]
    for offer in range(64 * STRIP):
        line[offer] = negative
    for digit in range(_DIGITS - 1):
        if waiting >> digit & 1:
            # The top digit's own strip is never reached, and so is zeros.
            copy_strip(counter, _vacancy(digit, waiting), counter, _COUNTER - _DIGIT, 0)
            waiting = _carry(counter, digit, waiting)
        for word in range(STRIP):
            bits = counter[_DIGIT * digit + word]
            if bits:
                add_where(line, 64 * word, bits, 1 << digit)


@inlined
def _vacancy(digit: int, waiting: int) -> int:
    return _DIGIT * digit + STRIP * (1 + (waiting >> digit & 1))


@inlined
def _carry(counter: np.ndarray, digit: int, waiting: int) -> int:
    """After a strip was put in a digit's vacancy. `waiting` marks digits that have one waiting."""
    result = waiting + (1 << digit)
    while waiting >> digit & 1 and digit < _DIGITS - 1:
        add_strips(counter, _DIGIT * digit, _vacancy(digit + 1, waiting))
        digit += 1
    return result


# The last rows of `Batch.values` hold a cone's flipped values, and the one before them a trial.
SPARE_ROWS = 512
LAY_OUT_OFFERS, FLIP, DRAW, SUM_CELLS, SUM_OFFERS, TAKE_FLIPS, _HELP = range(7)
_FEWEST_SHARDS_TO_SHARE = 3

# The table in hand, which is the first of `cone`. `flipped_tables` and `flipped_pins` give the cone
# in the spare rows, with that table inverted; `taps` are its taps, as `cost_of_flips` takes them.
_ORDER = np.dtype(
    [
        ("chore", np.int64),
        ("table", np.uint64),
        ("scale", np.float64),
        ("noise_start", np.int64),
        ("cone_size", np.int64),
        ("tap_count", np.int64),
        ("pins", np.int32, PINS),
        ("cone", np.int32, SPARE_ROWS),
        ("flipped_tables", np.uint64, SPARE_ROWS),
        ("flipped_pins", np.int32, (SPARE_ROWS, PINS)),
        ("taps", np.int32, (SPARE_ROWS, 4)),
    ]
)


class Work(NamedTuple):
    """All that the threads share during a round. `offers` are the nets that a pin may move to."""

    batch: Batch
    sample: Sample
    order: Any  # One `_ORDER`.
    queue: np.ndarray
    rises: np.ndarray  # float32 (rows,)
    spreads: np.ndarray  # float64 (shards,): the sum of the rises' magnitudes
    noise: np.ndarray  # float32 (2 * rows,), uniform in [0, 1)
    offers: np.ndarray  # int64 (offers,), whole strips of them
    offers_by_row: np.ndarray  # uint64 (rows, offers / 64)
    offer_sums: np.ndarray  # int16 (64, offers)

    @classmethod
    def on(cls, batch: Batch, offers: int, generator: np.random.Generator) -> "Work":
        rows = len(batch.weights)
        sample = Sample.for_rows(rows)
        return cls(
            batch,
            sample,
            np.zeros(1, _ORDER)[0],
            sharing.new_queue(),
            np.zeros(rows, np.float32),
            np.zeros(len(sample.starts)),
            generator.random(2 * rows, np.float32),
            np.zeros(offers, np.int64),
            in_strips(rows, offers // 64),
            np.zeros((CELLS, offers), np.int16),
        )

    @contextmanager
    def helped(self, pool: Executor, helpers: int) -> Iterator[None]:
        """Within the block, up to so many of the pool's threads take pieces, once they are free."""
        helpers = min(helpers, len(self.spreads) // _FEWEST_SHARDS_TO_SHARE)
        helping = [pool.submit(_help, self) for _ in range(helpers)]
        try:
            yield
        finally:
            sharing.close(self.queue)
        for helper in helping:
            if not helper.cancel():
                helper.result()


@kernel
def _help(work: Work) -> None:
    share(work, _HELP, 0)


@routine
def share(work: Work, chore: int, cells: int) -> None:
    """Have a chore done. Its pieces are the strips of offers of so many cells, or else shards.

    This is one function, as Numba compiles all that a function calls anew for each caller.
    """
    order, batch, queue, values = work.order, work.batch, work.queue, work.batch.values
    spare, strips = len(values) - SPARE_ROWS, work.offers_by_row.shape[1] // STRIP
    if chore != _HELP:
        order.chore = chore
        sharing.post(queue, cells * strips if cells else len(work.spreads))
    while sharing.is_open(queue) if chore == _HELP else not sharing.is_finished(queue):
        piece = sharing.claim_piece(queue)
        if piece < 0:
            sharing.give_way()
            continue
        first, end = SHARD // 64 * piece, min(SHARD // 64 * (piece + 1), values.shape[1])
        if order.chore == LAY_OUT_OFFERS:
            transpose_words(values, work.offers, work.offers_by_row, first, end)
        elif order.chore == FLIP:
            for index in range(order.cone_size):
                table, pins = order.flipped_tables[index], order.flipped_pins[index]
                apply_table(table, pins, values, spare + index, first, end)
            taps = order.taps[: order.tap_count]
            work.spreads[piece] = cost_of_flips(batch, taps, 64 * first, 64 * end, work.rises)
        elif order.chore == SUM_OFFERS:
            cell, strip = divmod(piece, strips)
            sum_offers(work.sample, cell, strip, work.offers_by_row, work.offer_sums[cell])
        elif order.chore == TAKE_FLIPS:
            apply_table(order.table, order.pins[:], values, spare - 1, first, end)
            _take_trial(order, batch, first, end)
        else:
            if order.chore == DRAW:
                noise = work.noise[order.noise_start :]
                draw(work.sample, piece, work.rises, order.scale, noise, values[order.cone[0]])
            sum_cells(work.sample, piece, values, order.pins[:])
        sharing.finish_piece(queue)


@routine
def _take_trial(order: Any, batch: Batch, first: int, end: int) -> None:
    """On these words, the cone takes its flipped values where the trial differs from the table."""
    values = batch.values
    spare = len(values) - SPARE_ROWS
    changed, old = values[spare - 1, first:end], values[order.cone[0], first:end]
    for word in range(len(changed)):
        changed[word] ^= old[word]
    for index in range(order.tap_count):
        take_flips(batch, order.taps[index], values[spare - 1], first, end)
    for index in range(order.cone_size):
        old, new = values[order.cone[index], first:end], values[spare + index, first:end]
        for word in range(len(changed)):
            old[word] ^= (old[word] ^ new[word]) & changed[word]
