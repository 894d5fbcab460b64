"""A long tool whose output is read as it comes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from learnsynth.base.errors import ToolError
from learnsynth.tools.runner import failure, started


class Deadline:
    """One time limit for several runs of tools. `remedy` is said when it passes."""

    def __init__(self, seconds: float, remedy: str) -> None:
        self._end = time.monotonic() + seconds
        self._message = f"did not finish within the time limit of {seconds:g} s; {remedy}"

    def run(
        self, title: str, command: Sequence[str], folder: Path, on_line: Callable[[str], None]
    ) -> str:
        """All that the tool printed. An exception from `on_line` ends it."""
        lines = []
        with started(title, command, folder) as child:
            assert child.stdout is not None
            seconds = min(self._end - time.monotonic(), threading.TIMEOUT_MAX)
            alarm = threading.Timer(seconds, _kill_group_of, [child.pid])
            alarm.start()
            try:
                for line in child.stdout:
                    lines.append(line)
                    on_line(line)
            finally:
                alarm.cancel()
            status = child.wait()
        if status and time.monotonic() >= self._end:
            raise ToolError(f"{title} {self._message}")
        if status:
            raise failure(title, "".join(lines), status)
        return "".join(lines)


def _kill_group_of(process: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(os.getpgid(process), signal.SIGKILL)
