"""Run a command, and print its seconds, its CPU seconds and its peak in bytes.

A child's peak starts at its parent's size, so the parent must be as small as this one.
"""

import os
import subprocess
import sys
import time

start = time.monotonic()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
# macOS counts bytes, Linux KiB.
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.monotonic() - start, usage.ru_utime + usage.ru_stime, peak)
sys.exit(status != 0)
