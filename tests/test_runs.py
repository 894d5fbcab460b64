import errno
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import files_in, orchard_csv

import learnsynth
from learnsynth import InputError, LearnsynthError
from learnsynth.design.files import TRAINING_FILES
from learnsynth.runs.folder import RunFolder

SAVED_RUNS = Path(__file__).with_name("saved_runs")
OLD, NEW = {"a": b"old", "gone": b"old"}, {"a": b"new", "b": b"new"}


@pytest.fixture
def folder(tmp_path):
    RunFolder(tmp_path).write(OLD)
    return RunFolder(tmp_path)


def fail_at(monkeypatch, owner, name, call, error=None):
    real, calls = getattr(owner, name), iter(range(100))

    def failing(*arguments):
        if next(calls) == call:
            raise error or OSError(errno.ENOSPC, "No space left on device")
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


KILLED_WRITER = f"""
import os, signal, sys
from pathlib import Path
from learnsynth.design.files import TRAINING_FILES
from learnsynth.runs.folder import RunFolder

steps = int(sys.argv[2])

def count(event, _):
    global steps
    steps -= event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
    if steps < 0:
        steps = 1000
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
RunFolder(Path(sys.argv[1])).write({NEW})
"""


def test_a_kill_at_any_step_leaves_one_run_whole(folder, write):
    write("notes", "mine")
    seen = []
    for step in itertools.count():
        status = subprocess.call([sys.executable, "-c", KILLED_WRITER, folder.path, str(step)])
        seen.append(folder.read_all())
        folder.write(OLD)
        assert set(files_in(folder.path)) == {*OLD, "notes", "manifest.json"}
        if status != -signal.SIGKILL:
            break
    commit = seen.index(NEW)
    assert seen == [OLD] * commit + [NEW] * (len(seen) - commit) and 3 < commit < len(seen) - 3


def test_an_abort_does_not_leave_two_runs_mixed(folder, monkeypatch):
    fail_at(monkeypatch, Path, "replace", 1, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        folder.write(NEW)
    assert files_in(folder.path).items() > NEW.items()


def test_an_edit_to_one_of_our_files_is_never_lost(folder, write):
    write("a", "my a"), write("gone", "my gone"), write("a.edited-1", "earlier")
    folder.write(folder.read_all())
    folder.write(NEW)
    assert folder.read_all() == NEW
    kept = {"a.edited-1": b"earlier", "a.edited-2": b"my a", "gone.edited-1": b"my gone"}
    assert files_in(folder.path).items() > kept.items()


def test_training_again_removes_what_was_made_from_the_old_model(cli, write, run_copy):
    old = learnsynth.load(run_copy)
    old.attach({"about_old": 1}, {"board.bin": b"old"})
    old.update(run_copy)
    write("run/mine.bin", "mine")
    cli("train", write("new.csv", "a,label\n1,x\n2,y\n"), "--learner", "id3", "-o", run_copy)
    expected = {*TRAINING_FILES, "mapped-generic.v", "manifest.json", "mine.bin"}
    assert set(files_in(run_copy)) == expected
    assert "about_old" not in learnsynth.load(run_copy).report
    with pytest.raises(LearnsynthError, match="was trained again meanwhile"):
        old.update(run_copy)
    assert learnsynth.load(run_copy).classes == ["x", "y"]


def test_commands_that_overlap_keep_each_others_work(run_copy):
    models = {name: learnsynth.load(run_copy) for name in ("first", "second")}
    for name, model in models.items():
        model.attach({"notes": [name], "made": {name: 1}}, {name: b"made"})
        model.update(run_copy)
    both = learnsynth.load(run_copy)
    assert both.file("first") == both.file("second") == b"made"
    assert both.report["made"] == {"first": 1, "second": 1} and both.report["notes"] == ["second"]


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
