import errno
import json
import os
from pathlib import Path

import pytest
from support import files_in, orchard_csv

import learnsynth
from learnsynth import InputError, LearnsynthError
from learnsynth.runs.folder import RunFolder

SAVED_RUNS = Path(__file__).with_name("saved_runs")
OLD, NEW = {"a": b"old", "gone": b"old"}, {"a": b"new", "b": b"new"}


@pytest.fixture
def folder(tmp_path):
    RunFolder(tmp_path).write(OLD)
    return RunFolder(tmp_path)


def fail_at(monkeypatch, owner, name, call):
    real, calls = getattr(owner, name), iter(range(100))

    def failing(*arguments):
        if next(calls) == call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(owner, name, failing)


def test_our_files_are_replaced_and_the_users_stay(folder, write):
    write("notes", "mine")
    folder.write(NEW)
    assert set(files_in(folder.path)) == {*NEW, "notes", "manifest.json"}
    with pytest.raises(InputError, match="notes: learnsynth did not write this file"):
        folder.write({"notes": b"ours"})
    assert folder.read_all() == NEW


@pytest.mark.parametrize("call", range(3))
def test_a_full_disk_leaves_the_old_run(call, folder, monkeypatch):
    before = files_in(folder.path)
    fail_at(monkeypatch, os, "fsync", call)
    with pytest.raises(LearnsynthError, match="No space left"):
        folder.write(NEW)
    assert files_in(folder.path) == before


@pytest.mark.parametrize("call", range(3))
def test_a_commit_that_was_cut_short_is_finished_by_the_next_reader(call, folder, monkeypatch):
    fail_at(monkeypatch, Path, "replace", call)
    with pytest.raises(LearnsynthError):
        folder.write(NEW)
    assert folder.read_all() == NEW
    assert set(files_in(folder.path)) == {*NEW, "manifest.json"}


def test_a_manifest_cannot_name_files_outside_the_run(folder, write):
    write("manifest.json", json.dumps({"learnsynth_files": ["../other"]}))
    with pytest.raises(InputError, match="not a learnsynth manifest"):
        folder.write(NEW)


def test_a_run_of_format_1_answers_as_it_did(write):
    """The saved run was trained on `orchard_csv(600, seed=0)`. Never make it again."""
    model = learnsynth.load(SAVED_RUNS / "format-1")
    text, labels = orchard_csv(100, seed=1)
    assert model.predict(write("rows.csv", text)).tolist() == labels
    rows = {"size": [1.5, 9.75], "colour": ["red", "green"], "sugar": [None, 40]}
    assert model.encode(rows) == [0x26C3, 0x1593]
    assert model.verify()["cocotb"]["passed"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "format 99 is from a later learnsynth"),
        ({"nodes": [["logic", "8", 1, 9999]]}, "damaged"),
        ({"outputs": [0]}, "damaged"),
        ({"name": "a; shell"}, "damaged"),
        ({"fields": None}, "damaged"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused(change, message, run_copy):
    path = run_copy / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=rf"model\.json: .*{message}"):
        learnsynth.load(run_copy)
