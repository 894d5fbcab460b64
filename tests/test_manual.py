"""The manual's examples run, and its links and options exist.

A page's `sh` and `python` blocks run in order, in a copy of the folder that the tutorial leaves.
From a comment line that begins `# Needs`, the rest of a block is only parsed. A block that follows
"Save this as `NAME`:" is written to that file first.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import click
import pytest

from learnsynth.cli.main import group, run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SAVED = re.compile(r"Save this as `([\w.]+)`:\n\n```\w+\n(.*?)```", re.DOTALL)


def examples(page):
    """Each example's language, the part that runs here, and the part that cannot."""
    for language, text in BLOCK.findall(page.read_text()):
        assert language, f"{page.name}: a block does not say its language:\n{text}"
        if language in ("sh", "python"):
            runs, *rest = re.split(r"(?m)^# Needs .*", text, maxsplit=1)
            yield language, runs, "".join(rest)


def commands(text):
    lines = text.replace("\\\n", "").splitlines()
    return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


def follow(page, done=()):
    """Run the page's examples, less the commands that are `done`. Gives those that it ran."""
    ran, names = [], {}
    for name, content in SAVED.findall(page.read_text()):
        Path(name).write_text(content)
    for language, text, _ in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for line, words in commands(text):
            if words in done:
                continue
            ran.append(words)
            # In this process, a command does not wait for its imports.
            if words[0] == "learnsynth" and not re.search(r"[|&<>;$*]", shlex.join(words)):
                assert run(words[1:]) == 0, line
            else:
                path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
                subprocess.run(["sh", "-ec", line], env=os.environ | {"PATH": path}, check=True)
    return ran


def parse(words, command=group):
    """Raises as the command line does for an unknown command or option, or a wrong value."""
    if isinstance(command, click.Group):
        parse(words[1:], command.commands[words[0]])
    else:
        command.make_context(command.name, words)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with chdir(folder):
        return folder, follow(TUTORIAL)


def test_the_tutorial_leaves_the_files_that_it_names(tutorial):
    folder, _ = tutorial
    named = re.findall(r"`(run/[\w.]+)`", TUTORIAL.read_text())
    assert "run/icebreaker.bin" in named and all((folder / name).exists() for name in named)
    legend = dict(BLOCK.findall(TUTORIAL.read_text()))["verilog"]
    assert legend in (folder / "run/circuit_instance.v").read_text()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != TUTORIAL and re.search("```(sh|python)", page.read_text())],
    ids=lambda page: page.stem,
)
def test_the_examples_of_a_page_run(page, tutorial, tmp_path):
    folder, done = tutorial
    with chdir(shutil.copytree(folder, tmp_path / "work")):
        follow(page, done)


def test_the_examples_that_cannot_run_here_parse():
    for language, _, text in (example for page in PAGES for example in examples(page)):
        if language == "python":
            compile(text, "an example", "exec")
            continue
        for _, words in commands(text):
            if "learnsynth" in words:
                parse(words[words.index("learnsynth") + 1 :])
            elif words[0] == "make":
                subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
            elif words[0] == "python" and words[1].endswith(".py"):
                assert (ROOT / words[1]).exists()


def test_every_link_leads_to_its_page_and_heading():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
        return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]

    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken
    contents = PAGES[0].read_text().partition("## Manual")[2]
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in contents]


def test_the_manual_names_every_option():
    def flags(command):
        yield from (flag for each in command.params for flag in each.opts if flag[:2] == "--")
        for each in getattr(command, "commands", {}).values():
            yield from flags(each)

    named = re.findall(r"--[a-z-]+", "".join(page.read_text() for page in PAGES))
    unnamed = set(flags(group)) - set(named)
    assert not unnamed
