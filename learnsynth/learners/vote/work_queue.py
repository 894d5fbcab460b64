"""The operations of a step that grow with the rows, in pieces that any number of threads share.

Each sampled row has an integer loss change: positive if the row would have the LUT give 1. Rows are
worked on a shard at a time, and each shard keeps its draws in its own stretch of the arrays.

The thread that posts the pieces takes them too. So it never waits for a helper that has yet to
start, and no result may depend on who took which piece.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from learnsynth._utils.bits import apply_table, in_strips, transpose_words
from learnsynth._utils.jit import (
    STRIP,
    add_strips,
    add_where,
    atomic_read,
    atomic_update,
    copy_strip,
    inlined,
    kernel,
    lowest_bit,
    on_stack,
    prefetch,
    routine,
    within,
    yield_thread,
)
from learnsynth.learners.vote.loss import BatchState, apply_flips, flip_losses
from learnsynth.learners.vote.network import CELLS, PINS

SHARD = 4096
# The columns of `Sample.totals`, after each cell's sum of changes.
DRAWN, SQUARES, TOTALS = range(CELLS, CELLS + 3)
# A counter has three strips for each binary digit: its value, and two that wait to be added to it.
_DIGITS, _DIGIT = 17, 3 * STRIP
_COUNTER = _DIGITS * _DIGIT
_AHEAD = 16
# Places in the queue, a cache line apart.
_UNCLAIMED, _UNFINISHED, _OPEN = 0, STRIP, 2 * STRIP
# The last rows of `BatchState.values` hold a flipped cone, and the one before them a trial.
SPARE_ROWS = 512
LAY_OUT_CANDIDATES, FLIP, DRAW, SUM_CELLS, SUM_CANDIDATES, APPLY_FLIPS, _HELP = range(7)
_MIN_SHARDS_TO_SHARE = 3

# The LUT in hand, which is the first of `cone`. `flipped_tables` and `flipped_pins` give the cone
# in the spare rows, with that LUT inverted; `voters` are the cone's, as `flip_losses` takes them.
_JOB = np.dtype(
    [
        ("operation", np.int64),
        ("table", np.uint64),
        ("scale", np.float64),
        ("noise_start", np.int64),
        ("cone_size", np.int64),
        ("voter_count", np.int64),
        ("pins", np.int32, PINS),
        ("cone", np.int32, SPARE_ROWS),
        ("flipped_tables", np.uint64, SPARE_ROWS),
        ("flipped_pins", np.int32, (SPARE_ROWS, PINS)),
        ("voters", np.int32, (SPARE_ROWS, 4)),
    ]
)


class Sample(NamedTuple):
    """An entry is a row times 2 ** 32, plus its loss change as an int32 in the lower half."""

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
    deltas: np.ndarray,
    scale: float,
    noise: np.ndarray,
    output: np.ndarray,
) -> None:
    """Round each row's `deltas * scale` at random, and list those that are left.

    `output` is the packed value of the LUT whose flipping the changes are for.
    """
    first = SHARD * shard
    deltas, noise, entries = deltas[first : first + SHARD], noise[first:], sample.entries[first:]
    magnitudes, factor = on_stack(SHARD, np.uint16), np.float32(scale)
    for row in range(len(deltas)):
        magnitudes[row] = np.int32(abs(deltas[row]) * factor + noise[row])
    count = squares = 0
    for word in range(len(deltas) // 64):
        drawn, says = within(magnitudes, 64 * word, 0xFFFF, 1, 0xFFFE), output[first // 64 + word]
        while drawn:
            bit = lowest_bit(drawn)
            drawn &= drawn - np.uint64(1)
            row = 64 * word + bit
            magnitude = int(np.int64(magnitudes[np.uint64(row)]))
            against = np.int64(says >> np.uint64(bit) & np.uint64(1)) ^ (deltas[np.uint64(row)] > 0)
            change = magnitude * (1 - 2 * against)
            entries[np.uint64(count)] = first + row << 32 | change & 0xFFFFFFFF
            count, squares = count + 1, squares + magnitude * magnitude
    sample.totals[shard, DRAWN], sample.totals[shard, SQUARES] = count, squares


@routine
def sum_cells(sample: Sample, shard: int, values: np.ndarray, pins: np.ndarray) -> None:
    """Sort what was drawn by its cell for these pins, and sum each cell's changes."""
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
def sum_candidates(
    sample: Sample, cell: int, strip: int, candidates: np.ndarray, sums: np.ndarray
) -> None:
    """For one strip of candidates, set `sums` to the cell's loss changes where each is 1.

    `candidates` is uint64 (rows, candidates / 64), and `sums` int16 (candidates,). They are counted
    side by side, a bit each, in carry-save adders. A negative change counts the zeros instead.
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
            prefetch(candidates[sample.by_cell[index] >> 32], STRIP * strip)
            index += 1
        row, change = candidates[entry >> 32], int(np.int64(np.int32(entry)))
        magnitude, negative = abs(change), negative + min(0, change)
        while magnitude:
            digit = lowest_bit(magnitude)
            magnitude &= magnitude - 1
            copy_strip(counter, _vacancy(digit, waiting), row, STRIP * strip, change >> 63)
            waiting = _carry(counter, digit, waiting)
    line = sums[64 * STRIP * strip :]
    for candidate in range(64 * STRIP):
        line[candidate] = negative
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


class Workspace(NamedTuple):
    """All that the threads share in a round. `candidates` are the nets that a pin may move to."""

    batch: BatchState
    sample: Sample
    job: Any  # One `_JOB`.
    queue: np.ndarray
    deltas: np.ndarray  # float32 (rows,): each row's change in loss if the LUT in hand flips
    spreads: np.ndarray  # float64 (shards,): the sum of the loss changes' magnitudes
    noise: np.ndarray  # float32 (2 * rows,), uniform in [0, 1)
    candidates: np.ndarray  # int64 (candidates,), whole strips of them
    by_row: np.ndarray  # uint64 (rows, candidates / 64): the candidates' values
    candidate_sums: np.ndarray  # int16 (64, candidates)

    @classmethod
    def on(cls, batch: BatchState, candidates: int, generator: np.random.Generator) -> "Workspace":
        rows = len(batch.weights)
        sample, queue = Sample.for_rows(rows), np.zeros(_OPEN + 1, np.int64)
        queue[_OPEN] = 1
        return cls(
            batch,
            sample,
            np.zeros(1, _JOB)[0],
            queue,
            np.zeros(rows, np.float32),
            np.zeros(len(sample.starts)),
            generator.random(2 * rows, np.float32),
            np.zeros(candidates, np.int64),
            in_strips(rows, candidates // 64),
            np.zeros((CELLS, candidates), np.int16),
        )

    @contextmanager
    def helped(self, pool: Executor, helpers: int) -> Iterator[None]:
        """Within the block, up to so many of the pool's threads take pieces, once they are free."""
        helpers = min(helpers, len(self.spreads) // _MIN_SHARDS_TO_SHARE)
        helping = [pool.submit(_help, self) for _ in range(helpers)]
        try:
            yield
        finally:
            self.queue[_OPEN] = 0
        for helper in helping:
            if not helper.cancel():
                helper.result()


@kernel
def _help(work: Workspace) -> None:
    run_shared(work, _HELP, 0)


@routine
def run_shared(work: Workspace, operation: int, cells: int) -> None:
    """Run an operation. Its pieces are the strips of candidates of so many cells, or else shards.

    This is one function, as Numba compiles all that a function calls anew for each caller.
    """
    job, batch, queue, values = work.job, work.batch, work.queue, work.batch.values
    spare, strips = len(values) - SPARE_ROWS, work.by_row.shape[1] // STRIP
    if operation != _HELP:
        pieces = cells * strips if cells else len(work.spreads)
        job.operation, queue[_UNFINISHED] = operation, pieces
        atomic_update("xchg", queue, _UNCLAIMED, pieces)
    # A helper stays until the round ends, and the poster until its pieces are finished.
    while atomic_read(queue, _OPEN if operation == _HELP else _UNFINISHED):
        piece = _claim_piece(queue)
        if piece < 0:
            yield_thread()
            continue
        first, end = SHARD // 64 * piece, min(SHARD // 64 * (piece + 1), values.shape[1])
        if job.operation == LAY_OUT_CANDIDATES:
            transpose_words(values, work.candidates, work.by_row, first, end)
        elif job.operation == FLIP:
            for index in range(job.cone_size):
                table, pins = job.flipped_tables[index], job.flipped_pins[index]
                apply_table(table, pins, values, spare + index, first, end)
            voters = job.voters[: job.voter_count]
            work.spreads[piece] = flip_losses(batch, voters, 64 * first, 64 * end, work.deltas)
        elif job.operation == SUM_CANDIDATES:
            cell, strip = divmod(piece, strips)
            sum_candidates(work.sample, cell, strip, work.by_row, work.candidate_sums[cell])
        elif job.operation == APPLY_FLIPS:
            apply_table(job.table, job.pins[:], values, spare - 1, first, end)
            _apply_trial(job, batch, first, end)
        else:
            if job.operation == DRAW:
                noise = work.noise[job.noise_start :]
                draw(work.sample, piece, work.deltas, job.scale, noise, values[job.cone[0]])
            sum_cells(work.sample, piece, values, job.pins[:])
        atomic_update("sub", queue, _UNFINISHED, 1)


@inlined
def _claim_piece(queue: np.ndarray) -> int:
    """The number of a piece that is now this thread's to finish, or less than 0 for none."""
    if atomic_read(queue, _UNCLAIMED) <= 0:
        return -1
    return atomic_update("sub", queue, _UNCLAIMED, 1) - 1


@routine
def _apply_trial(job: Any, batch: BatchState, first: int, end: int) -> None:
    """On these words, the cone takes its flipped values where the trial differs from the LUT."""
    values = batch.values
    spare = len(values) - SPARE_ROWS
    changed, old = values[spare - 1, first:end], values[job.cone[0], first:end]
    for word in range(len(changed)):
        changed[word] ^= old[word]
    for index in range(job.voter_count):
        apply_flips(batch, job.voters[index], values[spare - 1], first, end)
    for index in range(job.cone_size):
        old, new = values[job.cone[index], first:end], values[spare + index, first:end]
        for word in range(len(changed)):
            old[word] ^= (old[word] ^ new[word]) & changed[word]
