"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from learnsynth.hardware import export_options as choices
from learnsynth.hardware.targets import BOARDS, TARGETS
from learnsynth.options import CODES, LEARNER_NAMES, OUTPUT_WEIGHTS, SPLITS, Options

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# The readers say what is wrong with a path, in the same words as through Python.
PATH = click.Path(path_type=Path, readable=False)

_PAIR = r"(?>(.+?)=([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?:,\s*|$))"

run_argument = click.argument("run", type=PATH)
file_argument = click.argument("file", type=PATH)
run_option = click.option(
    "-o",
    "--output",
    "run",
    type=PATH,
    help="The run folder.  [default: the first file's name + -run]",
)
liberty_option = click.option("--liberty", type=PATH, help="Cell library for the asic target.")


def _column_types(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as COLUMN=number, COLUMN=category or COLUMN=bits.")
    return {column: kind for column, _, kind in (pair.rpartition("=") for pair in pairs)}


def _class_weights(_context: object, _option: object, texts: tuple[str, ...]) -> object:
    """Pairs come an option each, or several with commas between them."""
    if texts in ((), ("balanced",)):
        return texts[0] if texts else None
    weights: dict[str, float] = {}
    for text in texts:
        # A comma ends a pair only after its weight, so a label may have commas too.
        if not re.fullmatch(f"(?:{_PAIR})+", text):
            raise click.BadParameter("write it as balanced, or as LABEL=WEIGHT.")
        weights |= {label: float(weight) for label, weight in re.findall(_PAIR, text)}
    return weights


def _image_size(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise click.BadParameter("write it as WIDTHxHEIGHT, such as 640x480.")
    return int(found[1]), int(found[2])


def _setting(flag: str, kind: Any, text: str, **more: Any) -> Decorator:
    """An option that is a field of `Options`, and shows that field's default."""
    default = getattr(Options, flag.removeprefix("--").replace("-", "_"), None)
    shown = "" if default is None else f"  [default: {default}]"
    return click.option(flag, type=kind, help=text + shown, **more)


_CIRCUIT: list[Decorator] = [
    _setting("--code", click.Choice(CODES), "The output code for many classes."),
    _setting(
        "--output-weights", click.Choice(OUTPUT_WEIGHTS), "Marchand: how the output unit is set."
    ),
    _setting("--max-act", int, "Muesli: how far down its list the active node goes."),
    _setting("--max-sup", int, "Muesli: the most inputs of a new node, 2 to 6."),
    _setting("--effort", float, "Scales how long learners search, 0.1 to 10."),
    _setting(
        "--time-limit", float, "Stop learning then, and keep the best so far.", metavar="SECONDS"
    ),
    _setting("--seed", int, "The same seed gives the same circuit."),
    _setting("--jobs", int, "Threads. They do not change the result.  [default: all cores]"),
    _setting("--name", str, "The name of the Verilog module."),
    _setting("--target", click.Choice(list(TARGETS)), "What to shape and count the circuit for."),
    _setting(
        "--board", click.Choice(list(BOARDS)), "Take the target and the budget from this board."
    ),
    _setting("--max-luts", int, "At most N LUTs of the target, or of xilinx.", metavar="N"),
    _setting("--max-gates", int, "At most N two-input gates.", metavar="N"),
    _setting("--max-ands", int, "At most N AND nodes.", metavar="N"),
    _setting(
        "--min-accuracy",
        float,
        "The smallest circuit with this validation accuracy; 1 fits every row.",
        metavar="A",
    ),
    _setting("--max-depth", int, "At most N levels of LUTs or gates.", metavar="N"),
]

_READING: list[Decorator] = [
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the table's first row names its columns.  [default: by its cells]",
    ),
    _setting("--delimiter", str, "What separates the cells: a character, tab or space."),
    _setting("--encoding", str, "The text's encoding, such as cp1251.", metavar="NAME"),
]

_TRAINING: list[Decorator] = [
    click.argument("files", metavar="TRAIN...", nargs=-1, required=True, type=PATH),
    click.option("--test", type=PATH, help="Rows to report accuracy on. They steer nothing."),
    run_option,
    *_READING,
    click.option(
        "--specification/--sample",
        default=None,
        help="The rows are a truth table to meet exactly, or examples to generalise from.  "
        "[default: by the rows]",
    ),
    _setting("--shape", str, "The inputs are an image's pixels, row by row.", metavar="HxW[xC]"),
    click.option(
        "--label",
        multiple=True,
        metavar="COLUMN",
        help="The label column: a name, or a number from 1. Repeat it for several outputs of 0 "
        "and 1.  [default: the column named label, or the last]",
    ),
    click.option(
        "--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable."
    ),
    click.option(
        "--type",
        "types",
        multiple=True,
        metavar="COLUMN=TYPE",
        callback=_column_types,
        help="Read a column as a number, a category or bits. Repeatable.",
    ),
    _setting("--weight", str, "A column of row weights. It is not an input.", metavar="COLUMN"),
    click.option(
        "--class-weight",
        multiple=True,
        metavar="LABEL=W",
        callback=_class_weights,
        help="A class's weight, or balanced. Repeatable.",
    ),
    click.option(
        "--augment/--no-augment",
        default=None,
        help="Vote: also learn from shifted or jittered rows.  [default: if validation rows gain]",
    ),
    click.option("--valid", type=PATH, help="Validation rows, instead of holding some out."),
    _setting("--group", str, "Hold out whole groups of this column.", metavar="COLUMN"),
    _setting(
        "--split",
        click.Choice(SPLITS),
        "Hold out random rows, blocks of rows, or the last ones. auto takes blocks where "
        "neighbouring rows are alike.",
    ),
    _setting("--learner", click.Choice(LEARNER_NAMES), "auto takes the best on validation rows."),
    *_CIRCUIT,
    _setting(
        "--ports",
        PATH,
        "A TOML file that fixes the fields of x and the codes of y.",
        metavar="FILE",
    ),
    click.option("--score", is_flag=True, help="Add the vote margin as port score."),
    _setting(
        "--reject-rate",
        float,
        "Add port reject, set for this share of least sure rows.",
        metavar="R",
    ),
    _setting("--positive", str, "The class that is to be found.", metavar="LABEL"),
    _setting(
        "--max-fpr", float, "Find the most positives at this false-positive rate.", metavar="F"
    ),
]


_WRAPPER: list[Decorator] = [
    click.option(
        "--wrapper",
        type=click.Choice(choices.WRAPPERS),
        help="The ports to put around the circuit.",
    ),
    click.option("--pipeline", type=int, metavar="N", help="Cut it into N registered stages."),
    click.option("--clock", type=float, metavar="MHZ", help="Cut it into enough for this clock."),
    click.option(
        "--axi-width",
        type=int,
        metavar="BITS",
        help=f"Of TDATA.  [default: {choices.AXI_WIDTH}]",
    ),
    click.option(
        "--image-size", callback=_image_size, metavar="WxH", help="Of the images, for pixels."
    ),
]


def _with(options: list[Decorator], command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(options):
        command = option(command)
    return command


reading_options = partial(_with, _READING)
training_options = partial(_with, _TRAINING)
circuit_options = partial(_with, _CIRCUIT)
wrapper_options = partial(_with, _WRAPPER)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Less those that were left out, so that the library's defaults hold."""
    return {key: value for key, value in options.items() if value is not None}
