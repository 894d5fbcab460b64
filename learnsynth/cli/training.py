"""Commands that make a run."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import learnsynth
from learnsynth.cli.console import print_lines, show_progress
from learnsynth.cli.options import given, liberty_option, training_options
from learnsynth.cli.using import verify_and_save
from learnsynth.design.files import TRAINING_FILES, cells_name, mapped_name
from learnsynth.report.terminal import training_lines
from learnsynth.runs.folder import RunFolder
from learnsynth.targets.target import TARGETS

if TYPE_CHECKING:
    from learnsynth.api.model import Model


@click.command()
@training_options
def train(**options: Any) -> None:
    """Learn a circuit, minimise it and write the run."""
    print_report(*_train(**options))


@click.command("train-and-synth")
@training_options
@liberty_option
def train_and_synth(liberty: Path | None, **options: Any) -> None:
    """Train, synthesise, verify and report, in one."""
    from learnsynth.backend.synthesis import check_liberty

    if liberty is not None:
        check_liberty(liberty)
    model, run = _train(**options)
    with show_progress():
        for each in dict.fromkeys(["asic", options["target"] or model.report["budget"]["target"]]):
            if each not in model.report["synthesis"]:
                model.synthesize(each, liberty if each == "asic" else None)
    print_report(model, run)
    verify_and_save(model, run)


def _train(files: tuple[Path, ...], run: Path | None, **options: Any) -> tuple["Model", Path]:
    return train_into(run, learnsynth.train, files, options)


def train_into(
    run: Path | None,
    train: Callable[..., "Model"],
    files: Sequence[Path],
    options: dict[str, Any],
    more_files: Sequence[str] = (),
) -> tuple["Model", Path]:
    """A folder that the run cannot be written to is refused before training."""
    run = run or named_after(files[0], "run")
    mapped = [name(target) for target in TARGETS for name in (mapped_name, cells_name)]
    RunFolder(run).check_writable([*TRAINING_FILES, *mapped, *more_files])
    with show_progress():
        model = train(list(files), **given(options))
    model.save(run)
    return model, run


def named_after(file: Path, kind: str) -> Path:
    """A folder's name where the user gives none. `file` may be a folder such as `.`."""
    return Path(f"{file.absolute().name.lstrip('.').partition('.')[0] or 'data'}-{kind}")


def print_report(model: "Model", run: Path) -> None:
    print_lines(training_lines(model.report, str(run)))


COMMANDS = [train_and_synth, train]
