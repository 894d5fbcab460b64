"""Backfitting: each table in turn is taken out, rewired, and fitted to what the others leave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from learnsynth.learners.backfit import kernels
from learnsynth.learners.backfit.kernels import COUNT_BITS
from learnsynth.learners.backfit.lesson import Lesson
from learnsynth.learners.backfit.table_sum import Table
from learnsynth.learners.backfit.tuning import Tuned


@dataclass
class Search:
    """Lowers the loss plus `price` times the size, on one batch of the rows after another."""

    lesson: Lesson
    generator: np.random.Generator
    tables: list[Table]
    biases: np.ndarray
    price: float = 0.0
    loss: float = math.inf
    _start: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        pins = self.lesson.pins
        self._uses = np.zeros(len(pins.features), np.int64)
        for table in self.tables:
            np.add.at(self._uses, list(table.pins), 1)
        self._interest = np.ones(len(pins.codes))
        self._width = Tuned.pins[self.lesson.arity]
        self._bit_sizes = Tuned.bit_sizes[self.lesson.arity]

    @property
    def size(self) -> float:
        features = self.lesson.pins.prices @ (self._uses > 0)
        return features + sum(each.width * self._bit_size(each.pins) for each in self.tables)

    def sweep(
        self, size: float, rows: int, temperature: float, rewirings: int, may_grow: bool
    ) -> None:
        """On the next batch of so many rows: refit every table, and add or drop to reach `size`."""
        self._load(rows)
        for index in self.generator.permutation(len(self.tables)):
            table, cells = self.tables[index], self._cells[index]
            self._take_out(table, cells)
            self.tables[index] = self._improved(table, cells, rewirings, temperature)
            self._put_in(self.tables[index], cells)
        for index in range(len(self.tables))[::-1]:
            if not self.tables[index].width:
                self._drop(index)
        while self.tables and self.size > size:
            self._drop(int(np.argmin([self._worth(each, 1) for each in self.tables])))
        if may_grow:
            self._grow(size)
        self.loss = float(self._losses().sum())

    def _load(self, rows: int) -> None:
        lesson, total = self.lesson, self.lesson.targets.shape[1]
        start = self._start if self._start + rows <= total else 0
        batch, self._start = slice(start, start + rows), start + rows
        self._codes = np.ascontiguousarray(lesson.pins.codes[:, batch])
        self._cells = [self._cells_of(table.pins) for table in self.tables]
        targets = lesson.targets[:, batch]
        sums = np.zeros_like(targets) + self.biases[:, None]
        for table, cells in zip(self.tables, self._cells, strict=True):
            kernels.add_entries(sums[table.output], cells, table.values)
        clipped = sums.clip(*lesson.ends)
        residuals = targets - clipped
        if Tuned.sat == 0:
            residuals = targets - sums
        drift = residuals.sum(axis=1) // residuals.shape[1]
        self.biases = self.biases + drift
        self._tallies = (residuals - drift[:, None] << COUNT_BITS) + 1
        self._rows = targets.shape[1]
        if Tuned.sat == 2:
            keep = (
                np.abs(sums - clipped)
                <= Tuned.margin * residuals.std(axis=1)[:, None] + 2 * np.abs(residuals)
            ).any(axis=0)
            if not keep.all() and keep.any():
                self._tallies = self._tallies.compress(keep, axis=1)
                self._codes = self._codes.compress(keep, axis=1)
                self._cells = [c[keep] for c in self._cells]

    def _losses(self) -> np.ndarray:
        """(outputs,)"""
        squares = np.square(self._tallies >> COUNT_BITS, dtype=np.float64)
        return self.lesson.weights * squares.sum(axis=1) / self._rows

    def _cells_of(self, pins: Sequence[int]) -> np.ndarray:
        cells = np.zeros(self._codes.shape[1], np.uint8)
        for pin in pins:
            self._push(cells, pin)
        return cells

    def _push(self, cells: np.ndarray, pin: int) -> None:
        pins = self.lesson.pins
        kernels.push_pin(cells, self._codes[pins.columns[pin]], pins.masks[pin], self._width - 1)

    def _take_out(self, table: Table, cells: np.ndarray) -> None:
        kernels.add_entries(self._tallies[table.output], cells, table.values << COUNT_BITS)
        np.subtract.at(self._uses, list(table.pins), 1)

    def _put_in(self, table: Table, cells: np.ndarray) -> None:
        kernels.add_entries(self._tallies[table.output], cells, -table.values << COUNT_BITS)
        np.add.at(self._uses, list(table.pins), 1)

    def _drop(self, index: int) -> None:
        """Its mean goes to the bias."""
        table, cells = self.tables.pop(index), self._cells.pop(index)
        self._take_out(table, cells)
        mean = round(table.values[cells].mean())
        self._tallies[table.output] -= mean << COUNT_BITS
        self.biases[table.output] += mean

    def _bit_size(self, pins: Sequence[int]) -> float:
        return self._bit_sizes[len(pins) - pins.count(0)]

    def _own_size(self, table: Table, uses: int) -> float:
        """With the features that have no more than so many uses."""
        pins = list(table.pins)
        features = self.lesson.pins.prices[pins] @ (self._uses[pins] <= uses)
        return table.width * self._bit_size(pins) + features

    def _worth(self, table: Table, uses: int) -> float:
        return table.gain / max(1, self._own_size(table, uses))

    def _grow(self, size: float) -> None:
        """New tables, for the output of the highest loss. What they gain sets the price."""
        failures = 0
        while self.size < size and failures < 3:
            losses = self._losses() * self.generator.random(len(self.biases))
            trials = [self._new_table(int(losses.argmax()), start) for start in self._seeds()]
            table, cells = max(trials, key=lambda each: self._worth(each[0], 0))
            if not table.width:
                self.price, failures = self.price / 2, failures + 1
                continue
            wanted = Tuned.price_share * self._worth(table, 0)
            self.price = self.price**0.7 * wanted**0.3 if self.price else wanted
            self.price = min(self.price, 1.5 * wanted)
            if self.size + self._own_size(table, 0) > size:
                return
            self.tables.append(table)
            self._cells.append(cells)
            self._put_in(table, cells)

    def _seeds(self) -> list[tuple[int, ...]]:
        """No pins, and a run of one term's bits: rewiring one pin at a time seldom finds those."""
        words, seeds = self.lesson.pins.words, [(0,) * self._width]
        for _ in range(Tuned.seeds * bool(words)):
            interest = self._interest[self.lesson.pins.columns[[word[0] for word in words]]]
            word = words[self.generator.choice(len(words), p=interest / interest.sum())]
            start = int(np.argmin([*self._uses[word], 0])) if self.generator.random() < 0.5 else 0
            run = word[start:][: int(self.generator.integers(2, self._width + 1))]
            seeds.append((0,) * (self._width - len(run)) + tuple(run[::-1]))
        return seeds

    def _new_table(self, output: int, pins: tuple[int, ...]) -> tuple[Table, np.ndarray]:
        cells, table = self._cells_of(pins), Table(output, pins, np.zeros(0, np.int64))
        table = self._improved(table, cells, pins.count(0), 0)
        return self._improved(table, cells, Tuned.birth, 0), cells

    def _improved(
        self, table: Table, cells: np.ndarray, rewirings: int, temperature: float
    ) -> Table:
        """For a table that is taken out. `cells` follow its pins."""
        lesson, pins, tallies = self.lesson, table.pins, self._tallies[table.output]
        loss_unit = lesson.weights[table.output] / self._rows
        # A new table has no grid yet, so its entries are as good as free.
        grid = table.base, 1 << table.shift, (1 << table.width) - 1
        base, step, most = map(float, grid if table.width else (-(2**40), 1, 2**41))
        for _ in range(rewirings):
            columns = self._columns_to_try(pins)
            arrays = self._codes, columns, lesson.pins.starts, lesson.pins.masks
            gains = loss_unit * kernels.pin_gains(tallies, cells, *arrays, base, step, most)
            tried = np.flatnonzero(gains > -np.inf)
            sizes = lesson.pins.prices[tried] * np.where(self._uses[tried], 0, Tuned.fp)
            sizes[0] -= table.width * (self._bit_size((1, *pins[1:])) - self._bit_size(pins[1:]))
            sizes[0] -= 1e-6
            if temperature:
                sizes -= temperature * self.generator.gumbel(size=len(tried))
            profits = gains[tried] - self.price * sizes
            pin = int(tried[profits.argmax()])
            pins = (*pins[1:], 0 if pin in pins[1:] else pin)
            self._interest[lesson.pins.columns[pin]] += 1
            self._push(cells, pins[-1])
        return self._fitted(replace(table, pins=pins), cells, loss_unit)

    def _columns_to_try(self, pins: Sequence[int]) -> np.ndarray:
        """That of the pin at hand, and a draw that favours those which were taken before."""
        keys = self.generator.exponential(size=len(self._interest)) / self._interest**Tuned.ipow
        keys[[0, self.lesson.pins.columns[pins[0]]]] = -1
        return np.argsort(keys)[: Tuned.columns]

    def _fitted(self, table: Table, cells: np.ndarray, loss_unit: float) -> Table:
        """With the grid and the entries that suit its pins."""
        totals = kernels.cell_totals(self._tallies[table.output], cells, 1 << self._width)
        counts = (totals & (1 << COUNT_BITS) - 1).astype(np.float64)
        sums, is_seen = (totals >> COUNT_BITS).astype(np.float64), counts > 0
        means = sums[is_seen] / counts[is_seen]
        base, shift, width = kernels.best_grid(
            means,
            counts[is_seen],
            self.price * self._bit_size(table.pins) / loss_unit,
            max(0, self.lesson.scales[table.output].point - Tuned.guard_bits),
            float(table.base),
        )
        # A cell that no row has takes the entry of the nearest that one has.
        nearest = _DISTANCES[: len(counts), np.flatnonzero(is_seen)].argmin(axis=1)
        entries = np.rint((means[nearest] - base) / 2**shift).clip(0, 2**width - 1).astype(np.int64)
        values = base + entries * 2.0**shift
        gain = (values @ (2 * sums - counts * values) - sums.sum() ** 2 / counts.sum()) * loss_unit
        return Table(table.output, table.pins, entries, round(base), shift, width, gain)


_DISTANCES = np.bitwise_count(np.arange(64) ^ np.arange(64)[:, None])
