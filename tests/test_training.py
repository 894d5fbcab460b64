import gc
import json
import logging
import signal

import numpy as np
import pandas as pd
import pytest
from numba.core.runtime import _nrt_python, rtsys
from support import accuracy_on, all_rows, circuit_files, files_in, pla_sample, random_bits, sums

import learnsynth

PAPER_LEARNERS = ["id3", "fringe", "dcfringe", "fulfringe", "muesli"]


def formula(x):
    return x[:, 0] & x[:, 1] | x[:, 2] & x[:, 3] & x[:, 4]


@pytest.mark.parametrize("learner", PAPER_LEARNERS)
def test_noise_is_not_memorised(learner):
    rows, unseen = random_bits(3000, 20), random_bits(2000, 20, seed=1)
    flipped = np.random.default_rng(2).random(3000) < 0.1
    model = learnsynth.train(rows, formula(rows) ^ flipped, learner=learner)
    assert accuracy_on(model, unseen, formula(unseen)) > 0.99
    assert model.report["gates"] <= 12
    assert model.report["test_accuracy"] is None
    assert model.report["estimated_accuracy"] == pytest.approx(0.9, abs=0.05)


def test_auto_learns_a_parity_that_id3_cannot():
    rows = random_bits(2600, 16)
    labels = rows[:, [1, 6, 9, 14]].sum(axis=1) % 2
    model = learnsynth.train(rows[:1600], labels[:1600], test=(rows[1600:], labels[1600:]))
    race = {entry["learner"]: entry["validation_accuracy"] for entry in model.report["race"]}
    assert race["id3"] < 0.95 and race["fulfringe"] == 1
    assert (model.report["test_accuracy"], model.report["gates"]) == (1, 3)


def test_muesli_keeps_to_its_limits():
    rows = random_bits(600, 8)

    def fit(**limits):
        model = learnsynth.train(rows, formula(rows), learner="muesli", **limits)
        return model.report["train_accuracy"]

    # No function of ab and one input tells more than ab, so Figure 2 needs a second active node.
    assert fit(max_act=1, max_sup=2) < 1
    assert fit(max_act=2, max_sup=2) == fit(max_act=1, max_sup=6) == 1


@pytest.mark.parametrize("code", ["hadamard", "one-hot", "binary"])
def test_many_classes_from_images(code):
    images = np.random.default_rng(0).integers(0, 256, (900, 3, 4), np.uint8)
    labels = np.where(images[:, 2, 0] >= 192, 4, images[:, 1, 2] // 64)
    model = learnsynth.train(images[:700], labels[:700], learner="id3", code=code)
    assert model.classes == ["0", "1", "2", "3", "4"]
    assert accuracy_on(model, images[700:], labels[700:]) > 0.97


def test_a_sample_of_many_outputs_generalises(cli, write):
    rows = np.random.default_rng(0).permutation(all_rows(10))
    outputs = np.stack([formula(rows), rows[:, 7] ^ rows[:, 8], rows[:, 9]], axis=1).astype(str)
    expected = ["".join(row) for row in outputs[700:]]
    outputs[:700:3, 2] = "-"
    halves = [write(f"{n}.pla", pla_sample(rows[n:700:2], outputs[n:700:2])) for n in (0, 1)]
    test = write("test.pla", pla_sample(rows[700:], outputs[700:]))
    assert "700 rows" in cli("train", *halves, "--learner", "fulfringe", "-o", "run").err
    assert cli("predict", "run", test).out.split() == expected
    figures = json.loads(cli("evaluate", "run", test, "--json").out)
    assert [each["accuracy"] for each in figures["outputs"]] == [1, 1, 1]


def test_a_data_frame_gives_the_circuit_that_its_file_gives(orchard):
    model = learnsynth.train(pd.read_csv(orchard.train), learner="fulfringe")
    assert model.design.aiger() == (orchard.run / "circuit.aig").read_bytes()
    assert model.predict(pd.read_csv(orchard.test)).tolist() == orchard.labels


@pytest.mark.parametrize("learner", ["fulfringe", "muesli"])
def test_neither_jobs_nor_test_rows_change_a_byte(learner, tmp_path):
    values = np.random.default_rng(0).integers(0, 16, (400, 5))
    labels = (values[:, 0] + values[:, 1]) // 8
    learnsynth.train(values, labels, learner=learner, jobs=1).save(tmp_path / "one")
    test = (values[:50], labels[50:100])
    learnsynth.train(values, labels, learner=learner, jobs=3, test=test).save(tmp_path / "three")
    assert circuit_files(tmp_path / "one") == circuit_files(tmp_path / "three")


@pytest.mark.parametrize("learner", ["auto", "fulfringe", "muesli"])
def test_a_time_limit_keeps_the_best_circuit_so_far(learner):
    rows = random_bits(500, 12)
    model = learnsynth.train(rows, formula(rows), learner=learner, time_limit=0)
    assert model.report["stopped_by"] == "time limit"
    assert accuracy_on(model, rows, formula(rows)) == model.report["train_accuracy"] > 0.6


@pytest.fixture
def press_ctrl_c():
    """Send this process SIGINT, some times over, as learning starts."""

    class Presser(logging.Filter):
        times = 0

        def filter(self, record):
            while record.getMessage().startswith("Learning") and self.times:
                self.times -= 1
                signal.raise_signal(signal.SIGINT)
            return True

    presser, log = Presser(), logging.getLogger("learnsynth")
    log.addFilter(presser)
    yield lambda times: setattr(presser, "times", times)
    log.removeFilter(presser)


def test_one_ctrl_c_keeps_the_best_circuit_so_far(cli, orchard, press_ctrl_c):
    before = signal.getsignal(signal.SIGINT)
    press_ctrl_c(1)
    cli("train", orchard.train, "--learner", "muesli", "-o", "run")
    assert learnsynth.load("run").report["stopped_by"] == "interrupt"
    assert signal.getsignal(signal.SIGINT) == before


def test_a_second_ctrl_c_aborts_and_leaves_the_run(cli, orchard, run_copy, press_ctrl_c):
    press_ctrl_c(2)
    assert cli("train", orchard.train, "-o", run_copy, status=1).err.endswith("error: aborted\n")
    assert files_in(run_copy) == files_in(orchard.run)


@pytest.mark.parametrize("learner", ["auto", "marchand"])
def test_kernels_free_all_that_they_take(learner):
    def held_after_fitting():
        learnsynth.CircuitClassifier(learner=learner, effort=0.1).fit(*sums(300))
        gc.collect()
        counts = rtsys.get_allocation_stats()
        return counts.alloc - counts.free, counts.alloc

    _nrt_python.memsys_enable_stats()
    (first, taken), (second, taken_by_then) = held_after_fitting(), held_after_fitting()
    assert taken_by_then > taken and second == first
