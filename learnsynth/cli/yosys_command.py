"""Yosys in this process, with `learnsynth` among its commands."""

import os
import signal
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from pyosys import libyosys

import learnsynth
from learnsynth._utils.errors import InputError
from learnsynth.api.export import plan_wrapper
from learnsynth.cli.console import show_progress
from learnsynth.cli.options import declared_option, together, training_options
from learnsynth.cli.train import train_into
from learnsynth.hardware.design import check_name
from learnsynth.hardware.file_names import MODEL
from learnsynth.hardware.hdl.interface import Interface
from learnsynth.hardware.tools.runner import workspace
from learnsynth.options import WRAPPER_TARGETS, Options, WrapperOptions

_WRAPPER_OPTIONS = [name for name in WrapperOptions.declared() if name not in Options.declared()]


@click.command("learnsynth", add_help_option=False)
@training_options()
@together(*(declared_option(WrapperOptions, name) for name in _WRAPPER_OPTIONS))
@click.pass_context
def add_module(
    context: click.Context, /, files: tuple[Path, ...], run: Path | None, **options: Any
) -> None:
    """Train on data files or read one run folder, and add the circuit to the design.

    The module is --name, or the run's name. It replaces a black box of that name, whose ports
    must be its own. With -o, the new run is saved.
    """
    given = {
        key: value
        for key, value in options.items()
        if context.get_parameter_source(key) != ParameterSource.DEFAULT
    }
    wrapping = {key: given.pop(key) for key in _WRAPPER_OPTIONS if key in given}
    if wrapping and given.get("target") in WRAPPER_TARGETS:
        wrapping["target"] = given["target"]
    settings = WrapperOptions(**wrapping)
    if len(files) == 1 and (files[0] / MODEL).exists():
        if run or given.keys() - {"name", *wrapping}:
            raise InputError(
                f"{files[0]} is a run, so it takes only --name and a wrapper's options"
            )
        model = learnsynth.load(files[0])
    elif run:
        model, _ = train_into(run, learnsynth.train, files, given)
    else:
        with show_progress():
            model = learnsynth.train(list(files), **given)
    name = check_name(given.get("name", model.design.name), model.design.is_sequential)
    plan = plan_wrapper(model.design, settings, model.figures.target, name)
    _remove_black_box(context.obj, plan.interface)
    with workspace({"learned.v": plan.verilog()}) as folder, chdir(folder):
        libyosys.run_pass("read_verilog learned.v", context.obj)


def _remove_black_box(design: Any, interface: Interface) -> None:
    name = interface.module
    found = design.module(f"\\{name}")
    if found is None:
        return
    if not found.get_blackbox_attribute():
        raise InputError(
            f"the design has a module {name} that is no black box; give another --name"
        )
    wires = map(found.wire, found.ports)
    theirs = [_declared(str(wire.name)[1:], wire.width, wire.port_input) for wire in wires]
    ours = [_declared(port.name, port.width, is_input) for port, is_input in interface.ports()]
    if set(theirs) != set(ours):
        raise InputError(
            f"the black box {name} has the ports ({', '.join(theirs)}), and the circuit has "
            f"({', '.join(ours)}); --ports and --wrapper fields fit it to a design"
        )
    design.remove(found)


def _declared(name: str, width: int, is_input: bool) -> str:
    return f"{'input' if is_input else 'output'} [{width - 1}:0] {name}"


class Command(libyosys.Pass):
    def __init__(self) -> None:
        super().__init__("learnsynth", "learn a circuit from data, or read a run")

    def help(self) -> None:
        libyosys.log(add_module.get_help(click.Context(add_module, info_name="learnsynth")) + "\n")

    def execute(self, words: Sequence[str], design: Any) -> None:
        libyosys.log_header(design, "Executing LEARNSYNTH pass.\n")
        # Yosys keeps the quotes around a word.
        arguments = [
            each[1:-1] if each[:1] == each[-1:] == '"' else each for each in list(words)[1:]
        ]
        libyosys.log_flush()
        libyosys.log_push()
        # Yosys's own passes never return to Python, so only here can it handle a signal.
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        try:
            add_module.main(arguments, "learnsynth", standalone_mode=False, obj=design)
        finally:
            self.leave_signals_to_the_system()
        libyosys.log_pop()

    def leave_signals_to_the_system(self) -> None:
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handled = [number for number in numbers if callable(signal.getsignal(number))]
        self._handlers = {number: signal.signal(number, signal.SIG_DFL) for number in handled}


def run_script(script: str) -> None:
    """An error of Yosys's own ends the process, with the status 1."""
    command = Command()
    command.leave_signals_to_the_system()
    libyosys.Pass.call(libyosys.Design(), ["script", f"./{os.path.relpath(script)}"])
    libyosys.log_flush()
