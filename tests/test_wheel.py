import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import pla_text

ROOT = Path(__file__).parent.parent
FOLDERS = ("learnsynth", "flows", "hdl_templates", "sim")


def test_an_installed_wheel_is_whole_and_runs_outside_the_checkout(tmp_path, write):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pyc*"))
    shipped = [path.relative_to(source) for path in source.rglob("*.*")]
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, source]
    subprocess.run(install, check=True)
    shutil.rmtree(source)
    for path in shipped:
        assert ((site if path.parts[0] == "learnsynth" else site / "learnsynth") / path).exists()

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(site) in python("-c", "import learnsynth.flows as flows; print(flows.__file__)")
    # Too wide for a learner, which spares compiling all the kernels again.
    write("wide.pla", pla_text("f", [("11" + "-" * 18, "1"), ("-" * 18 + "01", "1")]))
    printed = python(site / "bin" / "learnsynth", "train-and-synth", "wide.pla")
    assert "proved equal" in printed and "passed on" in printed
