"""The `sweep` command."""

from functools import cache
from pathlib import Path
from typing import Any

import click

import learnsynth
from learnsynth._utils.errors import InputError, LearnsynthError
from learnsynth.api.run_folder import files_digest, usual_folder
from learnsynth.api.swept import SWEPT_OPTIONS
from learnsynth.cli.console import print_lines, show_progress
from learnsynth.cli.options import given, training_options
from learnsynth.cli.training import default_folder

_HELP = {
    "run": "The folder of runs.  [default: the first file's name + -sweep]",
    "jobs": "Cores to use here. They do not change the result.  [default: all]",
}


@click.command()
@training_options
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, and not here.")
def sweep(files: tuple[Path, ...], run: Path | None, **options: Any) -> None:
    """Train across budgets, learners and seeds, and plot accuracy against size.

    The budget, --learner and --seed take lists, as in --max-luts 50,100,200 --seed 0,1. With no
    list and no budget, five usual budgets are tried. The same command resumes a sweep.
    """
    from learnsynth.report.sweep import sweep_lines

    digest = cache(lambda: files_digest(files))
    folder = run or default_folder(usual_folder(files[0], "sweep"), digest)
    with show_progress():
        summary = learnsynth.sweep(list(files), output=folder, **given(options))
    failed = [each for each in summary["runs"] if each["failure"]]
    if summary["best"]:
        print_lines(sweep_lines(summary, folder))
    elif not failed:
        raise InputError(summary["runs"][-1]["refusal"])
    if failed:
        count = f"{len(failed)} of {summary['planned']} runs failed"
        raise LearnsynthError(f"{count}, and the same command retries them: {failed[0]['failure']}")


def _as_list(single: click.Option) -> click.Option:
    """The same option, repeatable and with commas between its values."""

    def split(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> Any:
        texts = [text.strip() for each in lists for text in each.split(",")]
        return [single.type.convert(text, option, context) for text in texts] or None

    metavar = f"{single.make_metavar(click.Context(sweep))},..."
    return click.Option(
        single.opts, multiple=True, callback=split, metavar=metavar, help=single.help
    )


for _place, _option in enumerate(sweep.params):
    if isinstance(_option, click.Option):
        _option.help = _HELP.get(_option.name or "", _option.help)
        sweep.params[_place] = _as_list(_option) if _option.name in SWEPT_OPTIONS else _option

COMMANDS = [sweep]
