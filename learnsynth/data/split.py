"""The one place where rows are held out."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from learnsynth.base.errors import InputError
from learnsynth.base.seeds import stream
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows, row_hashes

TRAIN, VALID, ESTIMATE = range(3)

_FEWEST_ROWS_TO_SPLIT = 50
_MANY_ROWS = 20_000
_CALIBRATION_SHARE = 0.2
# An input seen this often will be seen again, so its copies are shared out like different rows.
_COMMON_INPUT = 8


@dataclass(frozen=True)
class Split:
    """Learners fit `train` and choose on `valid`. `estimate` steers nothing.

    `last_fit` is all the rows of the training files, or None if `train` has them all already.
    Where nothing can be held out, `valid` is `train`.

    For a working point or a reject limit, `estimate` stays out of `last_fit` too, and
    `calibration` has its rows weighed by their copies alone. If there are none, it has them all.

    `values` has the rows of `train` and then all the others. The parts are views of it.
    """

    values: np.ndarray
    train: Rows
    valid: Rows
    estimate: Rows | None
    last_fit: Rows | None
    calibration: Rows | None = None

    @property
    def all_fitted(self) -> Rows:
        return self.last_fit or self.train

    @property
    def held_out_values(self) -> np.ndarray:
        return self.values[len(self.train) :]


def split_rows(
    rows: Rows,
    encoding: Encoding,
    seed: int,
    *,
    by_time: bool = False,
    groups: np.ndarray | None = None,
    valid: Rows | None = None,
    calibrating: bool = False,
) -> Split:
    """`groups` numbers each row's group in order of appearance. `valid` is the user's own."""
    hashes = row_hashes(rows.values)
    shares = (0.15, 0.10) if len(rows) < _MANY_ROWS else (0.10, 0.05)
    if valid is not None:
        shares = (0.0, shares[1])
    if calibrating:
        shares = (shares[0], _CALIBRATION_SHARE)
    if groups is not None:
        parts = _split_groups(groups, shares, by_time, seed)
    elif len(rows) < _FEWEST_ROWS_TO_SPLIT or _is_truth_table(rows, hashes, encoding):
        parts = np.full(len(rows), TRAIN)
    elif by_time:
        parts = _split_groups(np.arange(len(rows)), shares, by_time, seed)
    else:
        parts = _split_at_random(hashes, rows.labels, shares, seed)

    merged = [_merged(rows, hashes, parts == part) for part in (TRAIN, VALID, ESTIMATE)]
    order, weights = map(np.concatenate, zip(*merged, strict=True))
    known = Rows(rows.values[order], rows.labels[order], weights)
    if valid is not None:
        known += valid
    ends = np.cumsum([len(chosen) for chosen, _ in merged]).tolist()
    train, held_out, estimate = (known[start:end] for start, end in pairwise([0, *ends]))

    fitted, calibration = ends[VALID if calibrating else ESTIMATE], None
    if calibrating:
        copies = replace(rows, weights=np.ones(len(rows)))
        chosen, counts = _merged(copies, hashes, (parts == ESTIMATE) | (not estimate))
        calibration = replace(rows[chosen], weights=counts)
    last_fit = known[:fitted] if fitted > len(train) else None
    judges = known[ends[ESTIMATE] :] or held_out or train
    return Split(known.values, train, judges, estimate or None, last_fit, calibration)


def _merged(rows: Rows, hashes: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of each set of equal rows, in order of label, and the weight of its set."""
    chosen = np.flatnonzero(among)
    order = chosen[np.lexsort((hashes[chosen], rows.labels[chosen]))]
    starts = np.flatnonzero(_is_new(hashes[order]) | _is_new(rows.labels[order]))
    return order[starts], np.add.reduceat(rows.weights[order], starts)


def _is_new(ordered: np.ndarray) -> np.ndarray:
    return np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]


def _is_truth_table(rows: Rows, hashes: np.ndarray, encoding: Encoding) -> bool:
    """Every value of `x` is there, with one label: nothing is left to generalise to."""
    inputs = 1 << encoding.width
    return (
        len(rows) >= inputs
        and len(np.unique(hashes)) == inputs
        and len(_merged(rows, hashes, np.ones(len(rows), bool))[0]) == inputs
    )


def _split_at_random(
    hashes: np.ndarray, labels: np.ndarray, shares: tuple[float, float], seed: int
) -> np.ndarray:
    """Equal inputs stay together, each class is spread evenly, and file order does not matter."""
    order = np.lexsort((labels, hashes))
    same_input = np.cumsum(_is_new(hashes[order])) - 1
    starts = _is_new(same_input) | (np.bincount(same_input)[same_input] >= _COMMON_INPUT)
    units = order[starts]
    dealt = np.lexsort((stream(seed, "split").random(len(units)), labels[units]))
    # Steps of the golden ratio fill [0, 1) evenly over any run of units, and so in every class.
    place = np.empty(len(units))
    place[dealt] = np.arange(len(units)) * 0.6180339887498949 % 1
    parts = np.empty(len(hashes), np.int64)
    parts[order] = _part_at(place, shares)[np.cumsum(starts) - 1]
    return parts


def _part_at(place: np.ndarray, shares: tuple[float, float]) -> np.ndarray:
    return np.digitize(place, (1 - sum(shares), 1 - shares[1]))


def _split_groups(
    groups: np.ndarray, shares: tuple[float, float], by_time: bool, seed: int
) -> np.ndarray:
    """Whole groups are held out: the last ones, or random ones."""
    sizes = np.bincount(groups)
    count = len(sizes)
    if count < 2 and shares[0]:
        raise InputError("--group: all rows are in one group, so none can be held out")
    order = np.arange(count) if by_time else stream(seed, "groups").permutation(count)
    parts = _part_at((np.cumsum(sizes[order]) - sizes[order] / 2) / len(groups), shares)
    wanted = [TRAIN, VALID, ESTIMATE] if shares[0] else [TRAIN, ESTIMATE]
    if len(np.unique(parts)) < len(wanted):
        # Few, uneven groups: each held-out part gets one, as far as they go.
        parts = np.array([TRAIN] * max(0, count - len(wanted)) + wanted[:count])
    return parts[np.argsort(order)][groups]
