"""Asking a search to stop and keep what it has."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from learnsynth._utils.progress import log


class Stop:
    """True once the time limit has passed or the user has pressed Ctrl-C."""

    def __init__(self, seconds: float | None = None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self.reason: str | None = None

    def __bool__(self) -> bool:
        if self.reason is None and time.monotonic() >= self._deadline:
            self.reason = "time limit"
        return self.reason is not None

    @contextmanager
    def on_interrupt(self) -> Iterator[None]:
        """Within the block, the first Ctrl-C asks to stop and the second one aborts."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def request(*_: object) -> None:
            self.reason = "interrupt"
            signal.signal(signal.SIGINT, signal.default_int_handler)
            log.warning("Finishing the best circuit so far. Press Ctrl-C again to abort.")

        previous = signal.signal(signal.SIGINT, request)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
