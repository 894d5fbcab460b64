"""The `filter` commands."""

from pathlib import Path
from typing import Any

import click

import learnsynth
from learnsynth.api.run_folder import write_file
from learnsynth.cli.options import (
    PATH,
    declared_option,
    declared_options,
    folder_option,
    run_argument,
)
from learnsynth.cli.train import print_report, train_into
from learnsynth.hardware.file_names import COMPARISON
from learnsynth.options import FilterOptions, Options, Scope

output_option = click.option("-o", "--output", type=PATH, required=True, help="The image to write.")
force_option = click.option("--force", is_flag=True, help="Replace a file of that name.")


@click.group("filter")
def group() -> None:
    """Learn and apply a window filter on images."""


@group.command()
@click.argument("clean", metavar="CLEAN...", nargs=-1, required=True, type=PATH)
@folder_option("run")
@click.option(
    "--noisy", multiple=True, type=PATH, help="Your own noisy image, once for each CLEAN."
)
@click.option("--test", multiple=True, type=PATH, help="A clean image to report on. Repeatable.")
@click.option("--test-noisy", multiple=True, type=PATH, help="Its noisy image, once for each.")
@declared_options(FilterOptions)
@declared_options(Options, Scope.FILTERS)
def train(clean: tuple[Path, ...], run: Path | None, **options: Any) -> None:
    """Learn a filter that restores noisy images, and write the run."""
    print_report(*train_into(run, learnsynth.train_filter, clean, options, [COMPARISON]))


@group.command()
@run_argument
@click.argument("noisy", type=PATH)
@output_option
@force_option
def apply(run: Path, noisy: Path, output: Path, force: bool) -> None:
    """Filter an image with the circuit."""
    from learnsynth.data.images import image_bytes

    grey = learnsynth.apply_filter(learnsynth.load(run), noisy)
    write_file(output, image_bytes(grey, output), force=force)


@group.command()
@click.argument("clean", type=PATH)
@output_option
@declared_option(FilterOptions, "levels")
@declared_option(FilterOptions, "noise")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same noise."
)
@force_option
def corrupt(clean: Path, output: Path, force: bool, **options: Any) -> None:
    """Flip bits of an image, as training does."""
    from learnsynth.data.images import image_bytes

    grey = learnsynth.corrupt(clean, **options)
    write_file(output, image_bytes(grey, output), force=force)
