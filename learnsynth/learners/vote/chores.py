"""The work of a step that grows with the rows, in pieces that any number of threads share."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from learnsynth.bits import sharing
from learnsynth.bits.jit import kernel, routine
from learnsynth.bits.lanes import STRIP, in_strips
from learnsynth.bits.lookup import apply_table
from learnsynth.bits.transposing import transpose_words
from learnsynth.learners.vote.loss import Batch, cost_of_flips, take_flips
from learnsynth.learners.vote.network import CELLS, PINS
from learnsynth.learners.vote.sampling import SHARD, Sample, draw, sum_cells, sum_offers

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
