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

from learnsynth._utils.bits import apply_table, in_strips, transpose_planes, transpose_words
from learnsynth._utils.jit import (
    atomic_read,
    atomic_update,
    inlined,
    kernel,
    lowest_bit,
    on_stack,
    popcount,
    prefetch,
    routine,
    yield_thread,
)
from learnsynth._utils.simd import STRIP, add_where, load, repeated, store, where, within
from learnsynth.learners.vote.loss import BatchState, apply_flips, flip_losses
from learnsynth.learners.vote.network import CELLS, PINS

SHARD = 4096
# The columns of `Sample.totals`, after each cell's sum of changes.
DRAWN, SQUARES, TOTALS = range(CELLS, CELLS + 3)
MAX_CANDIDATES = 1024
# A counter has a strip for each binary digit. The two beyond an int16 only spare a check.
_COUNTER = 18 * STRIP
_COUNTERS = _COUNTER * MAX_CANDIDATES // (64 * STRIP)
# Entries are counted so many at a time, in blocks of eight.
_PENDING = 256
_PADDED, _PADDED_SHARD = _PENDING + 8, SHARD + 8
_LAST_BIT = np.uint64(1 << 63)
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
    changes, rows = on_stack(SHARD, np.int16), on_stack(_PADDED_SHARD, np.uint16)
    factor, zero, count, squares = np.float32(scale), repeated(np.int16(0)), 0, 0
    for row in range(len(deltas)):
        magnitude = np.int32(abs(deltas[row]) * factor + noise[row])
        changes[row] = -magnitude if deltas[row] > 0 else magnitude
    for word in range(len(deltas) // 64):
        for lane in range(0, 64, 32):
            half, says = load(changes, 64 * word + lane), output[first // 64 + word] >> lane
            store(changes, 64 * word + lane, where(says, zero - half, half))
        drawn, at = within(changes, 64 * word, -1, 1, -2), count
        count += popcount(drawn)
        # Eight at a time, needed or not, as the end of this loop cannot be predicted.
        while drawn:
            for _ in range(8):
                rows[np.uint64(at)] = 64 * word + lowest_bit(drawn | _LAST_BIT)
                drawn, at = drawn & drawn - np.uint64(1), at + 1
    for index in range(count):
        change = int(np.int64(changes[rows[index]]))
        entries[index] = first + np.int64(rows[index]) << 32 | change & 0xFFFFFFFF
        squares += change * change
    sample.totals[shard, DRAWN], sample.totals[shard, SQUARES] = count, squares


@routine
def sum_cells(sample: Sample, shard: int, values: np.ndarray, pins: np.ndarray) -> None:
    """Sort what was drawn by its cell for these pins, and sum each cell's changes."""
    first, sums, starts = SHARD * shard, sample.totals[shard], sample.starts[shard]
    entries = sample.entries[first : first + sums[DRAWN]]
    cells, places = on_stack(SHARD, np.uint8), on_stack(CELLS, np.int64)
    for place in range(PINS):
        column = values[pins[place]][first // 64 : (first + SHARD) // 64]
        for word in range(len(column) if pins[place] else 0):
            add_where(cells, 64 * word, column[word], 1 << place)
    # One addition gives both a cell's sum, in the upper half, and its count.
    for entry in entries:
        places[cells[entry >> 32 & SHARD - 1]] += (entry << 32) + 1
    starts[0] = first
    for cell in range(CELLS):
        sums[cell], starts[cell + 1] = places[cell] >> 32, starts[cell] + np.int32(places[cell])
        places[cell] = starts[cell]
    for entry in entries:
        own = cells[entry >> 32 & SHARD - 1]
        sample.by_cell[np.uint64(places[own])] = entry
        places[own] += 1


@routine
def sum_candidates(sample: Sample, cell: int, by_row: np.ndarray, sums: np.ndarray) -> None:
    """Set `sums`, int16 (candidates,), to the cell's loss changes where each candidate is 1.

    `by_row` is as in `Workspace`. The candidates are counted side by side, a bit each. A negative
    change counts the zeros instead.
    """
    counters, pending = on_stack(_COUNTERS, np.uint64), on_stack(_PENDING, np.int64)
    count = magnitudes = negative = 0
    for shard in range(len(sample.starts)):
        for index in range(sample.starts[shard, cell], sample.starts[shard, cell + 1]):
            entry = pending[np.uint64(count)] = sample.by_cell[np.uint64(index)]
            for word in range(0, by_row.shape[1], STRIP):
                prefetch(by_row[np.uint64(entry >> 32)], word)
            change, count = int(np.int64(np.int32(entry))), count + 1
            magnitudes, negative = magnitudes + abs(change), negative + min(0, change)
            if count == _PENDING:
                _count_entries(pending, count, magnitudes, by_row, counters)
                count = 0
    _count_entries(pending, count, magnitudes, by_row, counters)
    for strip in range(by_row.shape[1] // STRIP):
        counter = counters[_COUNTER * strip : _COUNTER * (strip + 1)]
        transpose_planes(counter)
        line, counts = sums[64 * STRIP * strip :], counter.view(np.int16)
        for candidate in range(64 * STRIP):
            line[candidate] = counts[candidate] + negative


@routine
def _count_entries(
    entries: np.ndarray, count: int, most: int, by_row: np.ndarray, counters: np.ndarray
) -> None:
    """Add the first entries' rows, once for each binary digit of their changes' magnitudes.

    No count exceeds `most`. The entries are used up.
    """
    taken, digit, digits = on_stack(_PADDED, np.int64), 0, 0
    while most >> digits:
        digits += 1
    while count:
        length = left = 0
        for index in range(count):
            entry = taken[np.uint64(length)] = entries[np.uint64(left)] = entries[index]
            rest = abs(int(np.int64(np.int32(entry)))) >> digit
            length, left = length + (rest & 1), left + (rest > 1)
        for index in range(8):
            taken[length + index] = len(by_row) - 1 << 32
        for strip in range(by_row.shape[1] // STRIP):
            counter = counters[_COUNTER * strip + STRIP * digit :]
            _count_rows(taken, length, by_row, STRIP * strip, counter, digits - digit)
        count, digit = left, digit + 1


@inlined
def _count_rows(
    entries: np.ndarray, count: int, by_row: np.ndarray, word: int, counter: np.ndarray, digits: int
) -> None:
    """Harley and Seal's carry-save count of one strip of these entries' rows."""
    ones, twos, fours = load(counter, 0), load(counter, STRIP), load(counter, 2 * STRIP)
    for at in range(0, count, 8):
        ones, twos, first = _add_four(entries, at, by_row, word, ones, twos)
        ones, twos, second = _add_four(entries, at + 4, by_row, word, ones, twos)
        fours, carry = _full_adder(fours, first, second)
        for digit in range(3, digits):
            old = load(counter, STRIP * digit)
            store(counter, STRIP * digit, old ^ carry)
            carry = old & carry
    store(counter, 0, ones)
    store(counter, STRIP, twos)
    store(counter, 2 * STRIP, fours)


@inlined
def _add_four(
    entries: np.ndarray, at: int, by_row: np.ndarray, word: int, ones: Any, twos: Any
) -> tuple[Any, Any, Any]:
    """The new ones and twos, and the carry to the fours."""

    def row(index: int) -> Any:
        entry = entries[np.uint64(at + index)]
        return load(by_row[np.uint64(entry >> 32)], word) ^ repeated(np.uint64(entry << 32 >> 63))

    ones, first = _full_adder(ones, row(0), row(1))
    ones, second = _full_adder(ones, row(2), row(3))
    twos, carry = _full_adder(twos, first, second)
    return ones, twos, carry


@inlined
def _full_adder(first: Any, second: Any, third: Any) -> tuple[Any, Any]:
    differ = first ^ second
    return differ ^ third, first & second | differ & third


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
    columns: np.ndarray  # int64 (candidates,): the same, in the order of the bits of `by_row`
    by_row: np.ndarray  # uint64 (rows + 1, candidates / 64): their values, and a row of zeros
    candidate_sums: np.ndarray  # int16 (64, candidates)

    @classmethod
    def on(cls, batch: BatchState, candidates: int, generator: np.random.Generator) -> "Workspace":
        rows = len(batch.weights)
        sample, queue = Sample.for_rows(rows), np.zeros(_OPEN + 1, np.int64)
        by_row = in_strips(rows + 1, candidates // 64)
        queue[_OPEN], by_row[rows] = 1, 0
        return cls(
            batch,
            sample,
            np.zeros(1, _JOB)[0],
            queue,
            np.zeros(rows, np.float32),
            np.zeros(len(sample.starts)),
            generator.random(2 * rows, np.float32),
            np.zeros(candidates, np.int64),
            np.zeros(candidates, np.int64),
            by_row,
            np.zeros((CELLS, candidates), np.int16),
        )

    def offer(self, candidates: np.ndarray) -> None:
        """Set the candidates. Their bits lie so that `transpose_planes` puts the sums in order."""
        self.candidates[:] = candidates
        self.columns[:] = candidates.reshape(-1, 16, 4 * STRIP).transpose(0, 2, 1).ravel()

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
    """Run an operation. Its pieces are so many cells, or else the shards.

    This is one function, as Numba compiles all that a function calls anew for each caller.
    """
    job, batch, queue, values = work.job, work.batch, work.queue, work.batch.values
    spare = len(values) - SPARE_ROWS
    if operation != _HELP:
        pieces = cells or len(work.spreads)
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
            transpose_words(values, work.columns, work.by_row, first, end)
        elif job.operation == FLIP:
            for index in range(job.cone_size):
                table, pins = job.flipped_tables[index], job.flipped_pins[index]
                apply_table(table, pins, values, spare + index, first, end)
            voters = job.voters[: job.voter_count]
            work.spreads[piece] = flip_losses(batch, voters, 64 * first, 64 * end, work.deltas)
        elif job.operation == SUM_CANDIDATES:
            sum_candidates(work.sample, piece, work.by_row, work.candidate_sums[piece])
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
