import numpy as np
import pytest

from learnsynth import InputError
from learnsynth.api.sources import open_source
from learnsynth.training.options import Options
from learnsynth.training.preparing import prepare

ROW = np.arange(1000)


def split_of(number, label, valid=None, who=None, **options):
    """Column `number` tells the rows apart after the split."""
    columns = {"number": number, "label": label}
    data = open_source(columns if who is None else {"who": who, **columns})
    return prepare(data, valid and open_source(valid), Options(**options)).split


def parts(split):
    return [set(rows.values[:, 0].tolist()) for rows in (split.train, split.valid, split.estimate)]


def test_parts_are_disjoint_and_a_rare_class_is_in_each():
    split = split_of(ROW, ROW % 50 == 0)
    assert sorted(each for part in parts(split) for each in part) == ROW.tolist()
    for rows, share in ((split.train, 0.75), (split.valid, 0.15), (split.estimate, 0.10)):
        assert len(rows) == pytest.approx(1000 * share, abs=5)
        assert rows.labels.sum() == pytest.approx(20 * share, abs=1.5)


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    first = parts(split_of(ROW, ROW % 2))
    assert parts(split_of(ROW[::-1].copy(), ROW[::-1] % 2)) == first
    assert parts(split_of(ROW, ROW % 2, seed=1)) != first


def test_equal_rows_merge_and_do_not_leak():
    split = split_of(ROW // 2, ROW // 2 % 2)
    assert sum(map(len, parts(split))) == 500
    assert set(split.train.weights) == {2}


def test_by_time_the_last_rows_are_held_out():
    expected = [set(range(750)), set(range(750, 900)), set(range(900, 1000))]
    assert parts(split_of(ROW, ROW % 2, split="time")) == expected


@pytest.mark.parametrize("size", [25, 334])
def test_groups_stay_whole_and_are_not_an_input(size):
    split = split_of(ROW, ROW % 2, who=ROW // size, group="who")
    groups = [{row // size for row in part} for part in parts(split)]
    assert all(groups) and sum(map(len, groups)) == len(set(ROW // size))
    assert split.train.values.shape[1] == 1


def test_one_group_is_refused():
    with pytest.raises(InputError, match="all rows are in one group"):
        split_of(ROW, ROW % 2, who=ROW * 0, group="who")


def test_given_validation_rows_are_used_and_never_fitted():
    split = split_of(ROW, ROW % 2, valid={"number": [1001, 1002], "label": [1, 0]})
    assert parts(split)[1] == {1001, 1002}
    assert split.last_fit.values.max() == 999
