"""Messages and progress. The library only logs; the command line draws."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("learnsynth")
display: ContextVar["Progress | None"] = ContextVar("display", default=None)

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_DRAWINGS = 10, 0.5

# Text, or a function that makes it, which is called only when the text is to be shown.
Status = str | Callable[[], str]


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


@dataclass
class _Task:
    """`timed_work` is the counted work that took `seconds`, and `counted_at` the last count."""

    show: Callable[[str], None]
    pause: float
    shown_at: float
    status: Status = ""
    work_left: float = 0.0
    timed_work: float = 0.0
    seconds: float = 0.0
    counted_at: float = 0.0

    def update(self, status: Status) -> None:
        self.status = status
        # Plain text costs nothing to draw, and may be the last update for a long while.
        is_free = isinstance(status, str) and display.get() is not None
        if is_free or time.monotonic() - self.shown_at >= self.pause:
            parts = status() if callable(status) else status, self._time_left()
            self.show(", ".join(filter(None, parts)))
            self.shown_at = time.monotonic()

    def _time_left(self) -> str:
        if not self.timed_work or self.work_left <= 0:
            return ""
        seconds = self.work_left * self.seconds / self.timed_work
        amount = f"{max(1, seconds):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
        return f"about {amount} left"


_current: ContextVar[_Task | None] = ContextVar("task", default=None)


@contextmanager
def task(title: str) -> Iterator[Callable[[Status], None]]:
    """Show that work is going on. The function that it gives updates the status text."""
    bars = display.get()
    with ExitStack() as stack:
        if bars is None:
            log.info("%s...", title)
            show = partial(log.info, "%s: %s", title)
            state = _Task(show, _SECONDS_BETWEEN_LINES, time.monotonic())
        else:
            bar = bars.add_task(title, total=None)
            stack.callback(bars.remove_task, bar)

            def draw(status: str) -> None:
                bars.update(bar, description=f"{title}: {status}" if status else title)

            state = _Task(draw, _SECONDS_BETWEEN_DRAWINGS, 0.0)
        stack.callback(_current.reset, _current.set(state))
        yield state.update


def expect_work(work: float) -> None:
    """At least this much counted work lies ahead, in any unit that is proportional to time.

    So a whole plan may be announced first, and then each of its parts as it starts. The count
    belongs to this thread's innermost task, and serves only to show the time left.
    """
    if (state := _current.get()) is not None:
        state.work_left, state.counted_at = max(state.work_left, work), time.monotonic()


def count_work(work: float) -> None:
    """This much was done since the last call of this function or of `expect_work`."""
    if (state := _current.get()) is not None and state.counted_at:
        now = time.monotonic()
        state.seconds, state.counted_at = state.seconds + now - state.counted_at, now
        state.timed_work, state.work_left = state.timed_work + work, state.work_left - work
        state.update(state.status)
