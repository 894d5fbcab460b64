"""The `filter` commands."""

from pathlib import Path
from typing import Any

import click

import learnsynth
from learnsynth.api.run_folder import write_file
from learnsynth.cli.options import PATH, circuit_options, run_argument, run_option
from learnsynth.cli.training import print_report, train_into
from learnsynth.hardware.file_names import COMPARISON
from learnsynth.options import FILTER_LEARNER_NAMES, FilterOptions

levels_option = click.option(
    "--levels", default=FilterOptions.levels, show_default=True, help="Grey levels: 2, 4, ... 256."
)
noise_option = click.option(
    "--noise", type=float, help=f"The chance that a bit flips.  [default: {FilterOptions.noise}]"
)
output_option = click.option("-o", "--output", type=PATH, required=True, help="The image to write.")
force_option = click.option("--force", is_flag=True, help="Replace a file of that name.")


@click.group("filter")
def group() -> None:
    """Learn and apply a window filter on images."""


@group.command()
@click.argument("clean", metavar="CLEAN...", nargs=-1, required=True, type=PATH)
@run_option
@click.option(
    "--noisy", multiple=True, type=PATH, help="Your own noisy image, once for each CLEAN."
)
@click.option("--test", multiple=True, type=PATH, help="A clean image to report on. Repeatable.")
@click.option("--test-noisy", multiple=True, type=PATH, help="Its noisy image, once for each.")
@levels_option
@noise_option
@click.option(
    "--window", default=FilterOptions.window, show_default=True, help="Its side: 3 to 11, odd."
)
@click.option("--windows", type=int, help="How many to learn from.  [default: by the learner]")
@click.option(
    "--learner",
    type=click.Choice(FILTER_LEARNER_NAMES),
    default=FilterOptions.learner,
    show_default=True,
    help="rank knows that levels are ordered; the others take them for classes.",
)
@circuit_options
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
@levels_option
@noise_option
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same noise."
)
@force_option
def corrupt(
    clean: Path, output: Path, levels: int, noise: float | None, seed: int, force: bool
) -> None:
    """Flip bits of an image, as training does."""
    from learnsynth.data.images import image_bytes

    chance = FilterOptions.noise if noise is None else noise
    grey = learnsynth.corrupt(clean, levels=levels, noise=chance, seed=seed)
    write_file(output, image_bytes(grey, output), force=force)


COMMANDS = [group]
