"""Messages and progress. The library only logs; the command line draws."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("learnsynth")
display: ContextVar["Progress | None"] = ContextVar("display", default=None)

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def warning_once() -> Iterator[None]:
    """Within the block, a warning is not repeated."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeated = record.levelno >= logging.WARNING and record.getMessage() in said
        said.add(record.getMessage())
        return not is_repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextmanager
def task(title: str) -> Iterator[Callable[[str], None]]:
    """Show that work is going on. The function that it gives updates the status text."""
    bars = display.get()
    if bars is not None:
        bar = bars.add_task(title, total=None)
        try:
            yield lambda status: bars.update(bar, description=f"{title}: {status}")
        finally:
            bars.remove_task(bar)
        return

    last_line = time.monotonic()

    def log_now_and_then(status: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s", title, status)

    log.info("%s...", title)
    yield log_now_and_then
