import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

from learnsynth import InputError
from learnsynth.data.dependence import Dependence
from learnsynth.data.sources import open_source
from learnsynth.options import Options
from learnsynth.training.preparation import Inputs, prepare

ROW = np.arange(1000)


def split_of(number, label, valid=None, who=None, **options):
    """Column `number` tells the rows apart after the split."""
    columns = {"number": number, "label": label}
    data = open_source(columns if who is None else {"who": who, **columns})
    settings = Options(types={"number": "number"}, **options)
    return prepare(Inputs(data, valid=valid), settings).split


def each_part(split):
    return split.train, split.valid, split.estimate.rows


def parts(split):
    return [set(rows.values[:, 0].tolist()) for rows in each_part(split)]


def drift(rows, memory, columns=3, seed=0):
    steps = np.random.default_rng(seed).normal(size=(rows, columns))
    return (50_000 + 100 * lfilter([1], [1, -memory], steps, axis=0)).astype(np.uint32)


def test_parts_are_disjoint_and_a_rare_class_is_in_each():
    split = split_of(ROW, ROW % 50 == 0)
    assert sorted(each for part in parts(split) for each in part) == ROW.tolist()
    for rows, share in zip(each_part(split), (0.75, 0.15, 0.10), strict=True):
        assert len(rows) == pytest.approx(1000 * share, abs=5)
        assert rows.labels.sum() == pytest.approx(20 * share, abs=1.5)


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    first = parts(split_of(ROW, ROW % 2))
    assert parts(split_of(ROW[::-1].copy(), ROW[::-1] % 2)) == first
    assert parts(split_of(ROW, ROW % 2, seed=1)) != first


@pytest.mark.parametrize("split", ["auto", "random", "blocks", "time"])
@pytest.mark.parametrize("copies", [2, 8, 40])
def test_copies_stay_together_and_count_as_one_row(split, copies):
    random = np.random.default_rng(copies)
    inputs, labels = random.integers(0, 1000, (200, 3)), random.integers(0, 2, 200)
    rows = np.repeat(np.arange(200), copies)
    made = prepare(Inputs(open_source((inputs[rows], labels[rows]))), Options(split=split)).split
    seen = [set(map(bytes, each.values)) for each in each_part(made)]
    assert all(seen) and not any(a & b for a, b in itertools.combinations(seen, 2))
    assert made.train.weights == pytest.approx(1)
    assert len(set(made.estimate.units)) <= len(seen[2])
    assert "held out together" in made.remarks[0]


def test_only_few_inputs_recur():
    random = np.random.default_rng(0)

    def recur(values, labels=None):
        labels = values.sum(axis=1) % 2 if labels is None else labels
        return Dependence.of(values.astype(np.uint16), labels).inputs_recur

    assert recur(random.integers(0, 4, (2000, 3)))
    assert recur(np.eye(6, dtype=int)[random.integers(0, 6, (5000, 3))].reshape(5000, 18))
    assert not recur(random.integers(0, 2, (2000, 16)))
    for bits in (9, 14):
        assert not recur(np.tile(random.integers(0, 2, (150, bits)), (8, 1)))
    # Copies share their label, so these are fresh draws of a few settings.
    settings = random.integers(0, 1000, (20, 4))[random.integers(0, 20, 1000)]
    assert recur(settings, random.integers(0, 2, 1000)) and not recur(settings)


@pytest.mark.parametrize("seed", range(5))
def test_order_that_the_values_explain_is_no_dependence(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 3, 3000)
    common = random.normal(size=(3000, 1)) + labels[:, None]
    values = (1000 + 50 * (common + 0.5 * random.normal(size=(3000, 6)))).astype(np.uint16)
    bits = random.integers(0, 2, (3000, 20), np.uint8)
    grid = np.array(list(itertools.product([2, 0, 3, 1], repeat=5)), np.uint8)
    for table, order in (
        (values, np.arange(3000)),
        (values, np.argsort(labels, kind="stable")),
        (values, np.argsort(values[:, 2], kind="stable")),
        (values, np.lexsort((-values[:, 1].astype(int), labels))),
        (bits, np.lexsort(bits.T)),
        (grid, np.arange(len(grid))),
    ):
        assert Dependence.of(table[order], labels[order]).correlation_length == 0


@pytest.mark.parametrize(("memory", "least", "most"), [(0.6, 2, 6), (0.95, 15, 80)])
def test_the_correlation_length_follows_the_memory_of_the_signal(memory, least, most):
    values = drift(20_000, memory)
    labels = (values[:, 0] > 50_000).astype(int)
    assert least <= Dependence.of(values, labels).correlation_length <= most


def test_a_recording_is_held_out_in_separated_blocks():
    values = drift(4000, 0.95)
    data = open_source((values, values[:, 0] > 50_000))
    prepared = prepare(Inputs(data), Options())
    split, rows = prepared.split, prepared.problem.schema.encode(data)
    place = {bytes(row): index for index, row in enumerate(rows)}
    train, valid, estimate = (
        np.array([place[bytes(r)] for r in p.values]) for p in each_part(split)
    )
    assert split.method == "blocks" and split.estimate.unit_name == "block"
    assert np.abs(np.concatenate([valid, estimate])[:, None] - train).min() > 10
    assert len(split.refit_rows) == 4000
    assert "overestimates" in prepare(Inputs(data), Options(split="random")).split.remarks[0]


@pytest.mark.parametrize("split", ["auto", "time"])
@pytest.mark.parametrize("classes", [2, 3, 12])
def test_recordings_one_after_another_have_every_class_in_each_part(split, classes):
    labels = np.arange(3000) * classes // 3000
    made = prepare(Inputs(open_source((drift(3000, 0.9), labels))), Options(split=split)).split
    assert all(set(rows.labels) == set(labels) for rows in each_part(made))
    assert made.remarks


def test_by_time_the_last_rows_are_held_out():
    expected = [set(range(750)), set(range(750, 900)), set(range(900, 1000))]
    assert parts(split_of(ROW, ROW % 2, split="time")) == expected


@pytest.mark.parametrize("size", [25, 334])
def test_groups_stay_whole_and_are_not_an_input(size):
    split = split_of(ROW, ROW % 2, who=ROW // size, group="who")
    groups = [{row // size for row in part} for part in parts(split)]
    assert all(groups) and sum(map(len, groups)) == len(set(ROW // size))
    assert split.train.values.shape[1] == 1
    assert set(split.estimate.units) == groups[2]


@pytest.mark.parametrize("split", ["auto", "time"])
def test_groups_of_one_class_each_leave_no_class_out(split):
    made = split_of(ROW, ROW // 200, who=ROW // 40, group="who", split=split)
    assert all(set(rows.labels) == set(range(5)) for rows in each_part(made))


def test_one_group_is_refused():
    with pytest.raises(InputError, match="all rows are in one group"):
        split_of(ROW, ROW % 2, who=ROW * 0, group="who")


def test_given_validation_rows_are_used_and_never_fitted():
    split = split_of(ROW, ROW % 2, valid={"number": [1001, 1002], "label": [1, 0]})
    assert parts(split)[1] == {1001, 1002}
    assert split.refit_rows.values.max() == 999
