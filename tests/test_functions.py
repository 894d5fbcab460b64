"""Numeric functions as whole tables and as callables, from the user's side."""

import math

import numpy as np
import pytest

import learnsynth
from learnsynth._utils.errors import InputError
from learnsynth.data.callables import table_of
from learnsynth.data.ports import Ports
from learnsynth.options import Options
from learnsynth.training.preparation import Function, Inputs, prepare

BYTE = {"fields": {"x": {"width": 8, "fraction_bits": 8}}, "y": {"width": 8, "fraction_bits": 8}}
PAIR = {"fields": {"a": {"width": 3}, "b": {"width": 3, "signed": True}}}
QUICK = {"effort": 0.1, "jobs": 1}


def csv(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]) + "\n"


def job_of(data, labels=None, **options):
    return prepare(Inputs(data, labels), Options(**options))


def formats(job):
    return [(f.width, f.signed, f.fraction_bits, f.offset) for f in job.schema.encoding.layout]


def test_a_callable_keeps_its_bound_in_the_verilog():
    ports = {"fields": {"x": {"width": 12, "fraction_bits": 12}}}
    ports["y"] = {"width": 12, "fraction_bits": 12}
    model = learnsynth.train(math.log1p, ports=ports, max_error=2**-12, target="xilinx", **QUICK)
    x = np.arange(4096) / 4096
    assert np.abs(model.predict({"x": x}) - np.log1p(x)).max() <= 2**-12
    assert model.report["luts"] <= 80 and model.report["bound"]["inputs"] == 4096
    assert all(model.verify(most_rows=20)["proofs"].values())


def test_a_shuffled_table_of_two_outputs_saturates_beyond_its_rows(cli, write):
    x = np.random.default_rng(0).permutation(np.arange(-20, 21))
    table = write("f.csv", csv(x=x, up=x * 3.1, bowl=x * x / 7))
    arguments = "--label", "up", "--label", "bowl", "--max-error", 0.6, "--effort", 0.1
    assert "a function" in cli("train", table, *arguments, "-o", "run", "--jobs", 1).err
    codes = np.arange(-32, 32)
    held = codes.clip(-20, 20)
    answers = learnsynth.load("run").predict({"x": codes})
    assert np.abs(answers - np.column_stack([held * 3.1, held * held / 7])).max() <= 0.6


def test_a_budget_gives_the_least_error_and_refuses_a_bound_with_it():
    small, large = (learnsynth.train(np.sin, ports=BYTE, max_ands=n, **QUICK) for n in (15, 60))
    assert small.report["ands"] <= 15 < large.report["ands"] <= 60
    errors = [each.report["bound"]["worst_error"] for each in (small, large)]
    assert errors[1] < errors[0] / 2
    with pytest.raises(InputError, match=r"within --max-ands 15, where the best is 0\.0\d+; the"):
        learnsynth.train(np.sin, ports=BYTE, max_error=2**-8, max_ands=15, **QUICK)


def test_an_rmse_is_met_on_all_inputs():
    model = learnsynth.train(np.sin, ports=BYTE, max_rmse=0.01, **QUICK)
    x = np.arange(256) / 256
    assert 0.004 < np.sqrt(np.mean((model.predict({"x": x}) - np.sin(x)) ** 2)) <= 0.01


def test_whole_numbers_are_exact_by_default():
    model = learnsynth.train(lambda a, b: a * b + (a > 5), ports=PAIR, **QUICK)
    a, b = np.indices((8, 8)).reshape(2, -1) - [[0], [4]]
    assert (model.predict({"a": a, "b": b}) == a * b + (a > 5)).all()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (math.sin, {"max_error": 1e-4}, r"y has steps of 0.00390625; the best is 0.00195"),
        (math.sin, {"max_rmse": 1e-4}, r"--max-rmse 0.0001 cannot be met.* the best is 0.001"),
        (math.sinh, {"max_error": 0.01}, r"'y' reaches 1.16\d+, and y has 8 bits"),
        (math.log, {}, r"log at x = 0.0 fails with ValueError"),
        (np.log, {}, r"log at x = 0.0 gives -inf"),
        (lambda x: np.sqrt(0.5 - x), {}, r"at x = 0.50390625 gives nan"),
        (lambda x: (x - 1) ** 0.5 * 1j, {}, "not a real number"),
        (lambda x: None, {}, "fails with TypeError"),
        (lambda x: (x, x) if x else x, {}, "other outputs"),
        (math.sin, {"ports": None}, "ports must give"),
        (math.sin, {"ports": {"fields": {"x": {"width": 40}}}}, "over the limit of 20"),
    ],
)
def test_refusals(function, options, message):
    with pytest.raises(InputError, match=message):
        learnsynth.train(function, **{"ports": BYTE} | options)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a**30 + b,  # It overflows on arrays.
        lambda a, b: np.sort([a, b])[0],  # On arrays, it sorts along the other axis.
        lambda a, b: max(a, b),
        np.hypot,
    ],
)
def test_a_callable_means_what_it_gives_for_single_inputs(function):
    table = table_of(function, Ports.of(PAIR)).columns
    wanted = map(function, table["a"].to_pylist(), table["b"].to_pylist())
    assert table["y"].to_pylist() == pytest.approx(list(map(float, wanted)))


def test_a_range_and_the_names_of_outputs():
    ports = Ports.of({"fields": {"x": {"width": 4, "fraction_bits": 2, "min": 0.5, "max": 2}}})
    table = table_of(lambda x: {"root": math.sqrt(x), "inverse": 1 / x}, ports)
    assert table.columns["x"].to_pylist() == [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2]
    assert table.output_names == ("root", "inverse")


@pytest.mark.parametrize(
    ("x", "field"),
    [
        (np.arange(256), (8, False, 0, 0)),
        (np.arange(-128, 128), (8, True, 0, 0)),
        (1 + np.arange(256) / 256, (8, False, 8, 256)),
        (np.arange(0, 1000, 5), (10, False, 0, 0)),
        (np.arange(100) / 10, (11, False, 7, 0)),
    ],
)
def test_an_evenly_spaced_input_is_kept_whole(write, x, field):
    job = job_of(write("f.csv", csv(x=x, y=np.sin(x / x.max()))))
    assert isinstance(job, Function) and formats(job) == [field]
    assert len(np.unique(job.table.values)) == len(x)


def test_inputs_that_were_rounded_for_print_keep_their_codes(write):
    x = np.arange(256) / 256
    table = write("f.csv", csv(x=x.round(4), y=np.sin(x)))
    job = job_of(table)
    assert (job.table.values[:, 0] >> job.table.idle_bits[0] == np.arange(256)).all()
    with pytest.raises(InputError, match="too few digits"):
        job_of(table, ports=BYTE)


def test_what_is_a_function_and_what_a_sample(write):
    grid = np.indices((16, 16)).reshape(2, -1).T
    y = np.hypot(*grid.T)
    assert isinstance(job_of(grid, y), Function)
    numbered = write("f.csv", csv(n=range(256), i=grid[:, 0], q=grid[:, 1], y=y))
    assert job_of(numbered).schema.encoding.input_names == ("i", "q")
    assert not isinstance(job_of(grid[1:], y[1:]), Function)
    assert not isinstance(job_of(grid, y, specification=False), Function)
    assert not isinstance(job_of(grid, y > 9), Function)
    assert not isinstance(job_of(grid**2, y), Function)
    assert isinstance(job_of(grid**2, y, max_error=1.0), Function)


SWEEP, GRID = np.arange(365)[:, None], np.indices((12, 30)).reshape(2, -1).T
NOISE = np.random.default_rng(0).normal(size=512)
CODES = np.arange(512)[:, None]


@pytest.mark.parametrize(
    ("x", "y", "is_noisy"),
    [
        (SWEEP / 10, np.sin(SWEEP / 60) + NOISE[:365, None] / 20, True),
        (SWEEP, np.rint(300 + SWEEP + 9 * NOISE[:365, None]), True),
        (SWEEP, NOISE[:365].cumsum().round(2), True),
        (GRID, np.hypot(*GRID.T) + NOISE[:360] / 5, True),
        (GRID, np.c_[np.hypot(*GRID.T), GRID[:, 0] + NOISE[:360]], True),
        (GRID, GRID[:, 1] / 7 + NOISE[GRID[:, 0]], False),  # An offset for each channel.
        (SWEEP, np.sin(SWEEP / 60).round(2), False),
        (SWEEP, [float(f"{each:.2g}") for each in np.exp(SWEEP[:, 0] / 100)], False),
        (SWEEP, np.sin(SWEEP / 60) + NOISE[:365, None] / 1e5, False),
        (SWEEP, np.abs(SWEEP % 50 - 25) / 7, False),
        (SWEEP, SWEEP**2 % 367, False),
        (SWEEP, SWEEP ^ SWEEP >> 1, False),
        (CODES, np.rint(CODES + 9 * NOISE[:, None]), False),
    ],
)
def test_noisy_measurements_on_a_grid_are_a_sample(x, y, is_noisy):
    assert isinstance(job_of(x, y, task="regression"), Function) != is_noisy
    for options in ({"max_error": 1.0}, {"specification": True}):
        assert isinstance(job_of(x, y, **options), Function)


def test_a_noisy_series_gets_a_small_smooth_fit_of_its_counter(write):
    curve = 12 + 9 * np.sin(SWEEP[:, 0] / 58)
    table = write("f.csv", csv(index=SWEEP[:, 0], heat=(curve + NOISE[:365]).round(1)))
    assert isinstance(job_of(table, specification=True), Function)
    model = learnsynth.train(table, **QUICK)
    assert model.report["gates"] < 200
    assert np.std(model.predict({"index": SWEEP[:, 0]}) - curve) < 0.6
    assert isinstance(job_of(lambda x: x + NOISE[int(x * 256)] / 50, ports=BYTE), Function)


def test_a_calibration_table_is_interpolated():
    x, y = np.array([3, 10, 10, 40, 41, 100]), np.array([0.0, 5.2, 5.0, 9.0, 9.5, 2.0])
    model = learnsynth.train(x[:, None], y, max_error=0.25, **QUICK)
    assert np.abs(model.predict(x[:, None]) - y).max() <= 0.25
    between = np.arange(128)
    assert np.abs(model.predict(between[:, None]) - np.interp(between, x, y)).max() <= 0.25
