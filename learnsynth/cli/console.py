"""Messages and progress go to stderr, results to stdout."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import click

from learnsynth._utils.progress import display, log
from learnsynth.report.text import Rows, labelled

LINES_AT_A_TIME = 10_000


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # The stream is looked up each time: a progress display puts its own in place.
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def show_messages() -> Iterator[None]:
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def show_progress() -> Iterator[None]:
    """On a terminal, long work gets a live line; elsewhere it is logged now and then."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    # On a narrow terminal the text wraps, so that the time left at its end is not cut off.
    text = TextColumn("{task.description}", markup=False, table_column=Column())
    columns = (
        BarColumn(8, table_column=Column(no_wrap=True)),
        TimeElapsedColumn(table_column=Column(no_wrap=True)),
        text,
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        token = display.set(bars)
        try:
            yield
        finally:
            display.reset(token)


def print_lines(lines: Iterable[str]) -> None:
    waiting = iter(lines)
    while batch := list(islice(waiting, LINES_AT_A_TIME)):
        # `color` keeps click from editing a label that looks like a terminal code.
        click.echo("\n".join(batch), color=True)


def print_rows(rows: Rows) -> None:
    print_lines(labelled(rows))
