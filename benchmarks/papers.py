"""What the scripts for the papers' experiments share."""

import os
import time

from learnsynth._utils.threads import available_cores


def add_jobs(arguments):
    arguments.add_argument("--jobs", type=int, default=available_cores(), help="cores to use")
    return arguments


class Clock:
    """Times a block. CPU time includes that of the tools that it ran."""

    def __enter__(self):
        self._started = self._now()
        return self

    def __exit__(self, *_):
        self.wall, self.cpu = (
            now - then for now, then in zip(self._now(), self._started, strict=True)
        )

    def __str__(self):
        return f"{self.wall:.0f} s ({self.cpu:.0f} s of CPU)"

    @staticmethod
    def _now():
        return time.monotonic(), sum(os.times()[:4])
