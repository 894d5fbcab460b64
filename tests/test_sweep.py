import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import distributed
import psutil
import pyarrow as pa
import pytest
from support import circuit_files, files_in, sums

import learnsynth
from learnsynth.api import workers
from learnsynth.api.sweeps import grid, jobs_of
from learnsynth.data.sources import open_source
from learnsynth.report.sweep import sweep_summary

ARGUMENTS = ["sweep", "sums.csv", "--test", "sums.csv", "--learner", "id3", "--max-ands", "8,40"]
NAMES = ["ands8-id3-seed0", "ands40-id3-seed0"]


def table(rows=300):
    values, labels = sums(rows)
    lines = [",".join(map(str, [*row, label])) for row, label in zip(values, labels, strict=True)]
    return "\n".join(["a,b,c,d,e,label", *lines])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def kill_while_training(process):
    """Nothing that it had started may go on."""

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    # A guard and the process that trains.
    wait_for(lambda: len(psutil.Process(process.pid).children()) >= 2)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_for(lambda: all(map(is_gone, children)))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A sweep that was killed in its second run, and then resumed."""
    home = tmp_path_factory.mktemp("sweep")
    (home / "sums.csv").write_text(table())
    folder, command = home / "sums-sweep", [sys.executable, "-m", "learnsynth", *ARGUMENTS]
    with subprocess.Popen([*command, "--jobs", "1"], cwd=home) as process:
        wait_for(lambda: (folder / "manifest.json").exists() or process.poll() is not None)
        kill_while_training(process)
    before = files_in(folder / NAMES[0]), (folder / "sweep.html").read_text()
    resumed = subprocess.run(command, cwd=home, capture_output=True, text=True, check=True)
    summary = json.loads((folder / "sweep.json").read_bytes())
    return SimpleNamespace(folder=folder, before=before, printed=resumed, summary=summary)


def test_a_killed_sweep_resumes(swept):
    first_run, page = swept.before
    assert "1 of 2 runs are done" in page and "1 of 2 runs are done" in swept.printed.stderr
    assert files_in(swept.folder / NAMES[0]) == first_run
    assert [run["name"] for run in swept.summary["runs"]] == NAMES


def test_each_run_is_ordinary_and_is_plotted(swept):
    values, labels = sums(300)
    plot = ElementTree.parse(swept.folder / "sweep.svg")
    titles = [each.text for each in plot.iterfind(".//{*}title")]
    for run in swept.summary["runs"]:
        model = learnsynth.load(swept.folder / run["name"])
        accuracy = (model.predict(values).astype(int) == labels).mean()
        assert model.report["ands"] == run["size"] <= run["limit"]
        assert f"{run['name']}: {run['size']} ANDs, test accuracy {accuracy:.2%}" in titles
        (line,) = (each for each in swept.printed.stdout.splitlines() if run["name"] in each)
        assert line.endswith("best") == run["best"]
    marks = plot.findall(".//{*}g[@class='points']//{*}circle[@class='marked']")
    assert len(marks) == len(swept.summary["best"]) > 1


def test_a_cluster_that_loses_a_worker_gives_the_same_results(swept, cli, write, tmp_path):
    rows, here = write("sums.csv", table()), "127.0.0.1"
    quiet = {"dashboard": False, "dashboard_address": f"{here}:0"}
    cluster = distributed.LocalCluster(
        n_workers=0, host=here, scheduler_port=0, dashboard_address=None, scheduler_kwargs=quiet
    )
    flags = f"--host {here} --nthreads 1 --no-nanny --no-dashboard --dashboard-address {here}:0"
    command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *flags.split()]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    processes = [subprocess.Popen(command, cwd=elsewhere)]

    def replace_the_worker():
        """It alone has had the rows, and the file is gone before another could read it."""
        try:
            kill_while_training(processes[0])
            rows.unlink()
        finally:
            processes.extend(subprocess.Popen(command, cwd=elsewhere) for _ in range(2))

    try:
        with ThreadPoolExecutor() as pool:
            replaced = pool.submit(replace_the_worker)
            cli(*ARGUMENTS, "--scheduler", cluster.scheduler_address)
            replaced.result()
    finally:
        for process in processes:
            process.kill()
            process.wait()
        cluster.close()
    assert not list(elsewhere.iterdir())
    for name in ["sweep.json", "sweep.svg"]:
        assert (tmp_path / "sums-sweep" / name).read_bytes() == (swept.folder / name).read_bytes()
    for name in NAMES:
        here, there = swept.folder / name, tmp_path / "sums-sweep" / name
        assert circuit_files(here) == circuit_files(there)
        assert (here / "report.html").read_bytes() == (there / "report.html").read_bytes()


def test_only_what_is_missing_or_failed_is_trained_again(swept, cli, write, monkeypatch, tmp_path):
    write("sums.csv", table())
    folder = shutil.copytree(swept.folder, tmp_path / "sums-sweep")
    (folder / NAMES[0] / "circuit.v").unlink()
    tried = []

    def without_a_circuit(job, _):
        tried.append(job.name)
        return workers.Result(
            **{"refusal" if job.name == "ands1-id3-seed0" else "failure": "no good"}
        )

    monkeypatch.setattr(workers, "train_in_subprocess", without_a_circuit)
    for _ in range(2):
        printed = cli(*ARGUMENTS, "--max-ands", 1, "--jobs", 1, status=1)
        assert "1 of 3 runs failed" in printed.err and "ands1-id3-seed0     no good" in printed.out
    assert f"will be replaced: {NAMES[0]!r}\n" in printed.err
    assert tried == [NAMES[0], "ands1-id3-seed0", NAMES[0]]


def test_a_job_is_known_by_its_rows_and_options():
    def key(cells, source="one.csv", **options):
        rows = replace(open_source({"a": pa.chunked_array(cells)}), source=source)
        return jobs_of(grid({"max_gates": 9, **options}), {"data": rows})[0].key

    assert key([["x", "yz"]]) == key([["x"], ["yz"]], "other.csv", jobs=7, seed=0)
    others = [
        key([["xy", "z"]]),
        key([["x", "yz"]], effort=2),
        key([[0.1, 1]]),
        key([[0.1 + 1e-16, 1]]),
    ]
    assert len({key([["x", "yz"]]), *others}) == 5


def test_the_grid_crosses_its_lists():
    assert list(grid({"max_luts": [5, 5], "learner": ("id3", "vote"), "seed": range(2)})) == [
        f"luts5-{learner}-seed{seed}" for learner in ("id3", "vote") for seed in (0, 1)
    ]
    assert list(grid({"seed": [3, 4]})) == ["auto-seed3", "auto-seed4"]
    assert [each["max_luts"] for each in grid({"target": "ice40"}).values()] == [
        10,
        30,
        100,
        300,
        1000,
    ]


def test_the_best_runs_are_chosen_without_the_test_rows():
    figures = {"a": (10, 0.7, 0.1), "b": (20, 0.7, 1), "c": (30, 0.9, 0.1), "d": (30, 0.8, 1)}
    keys = ("size", "validation_accuracy", "test_accuracy")
    runs = [{"name": name, **dict(zip(keys, each, strict=True))} for name, each in figures.items()]
    assert sweep_summary(runs, 4, "gates")["best"] == ["a", "c"]


def test_a_worker_with_other_tools_trains_nothing():
    job = workers.Job("name", "key", {}, workers.versions() | {"pyosys": "0.1"})
    assert "need the same learnsynth" in workers.train_in_subprocess(job, b"").failure


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--max-luts 10,ten", "'ten' is not a valid integer"),
        ("--max-luts 10,0", "--max-luts must be at least 1"),
        ("--learner id3,magic", "'magic' is not one of"),
        ("--learner vote,id3 --score", "--score needs the margin of a vote"),
        ("--label kind", "no column 'kind'"),
        ("-o run", "run is a run"),
        ("--scheduler nonsense://here", "is not an address"),
    ],
)
def test_bad_input_is_refused_before_any_training(arguments, message, cli, write, tmp_path):
    (tmp_path / "run").mkdir()
    write("run/model.json", "{}")
    assert message in cli("sweep", write("t.csv", table(60)), *arguments.split(), status=2).err
    assert not (tmp_path / "t-sweep").exists()
