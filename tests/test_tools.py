import re
import sys
from pathlib import Path

import pytest

from learnsynth import ToolError
from learnsynth.tools.runner import run_tool


def test_a_failed_tool_gives_its_complaint_and_keeps_its_log(tmp_path):
    program = "print('first'); print('ERROR: no good'); print('last'); exit(3)"
    with pytest.raises(ToolError, match="Tool failed: ERROR: no good") as caught:
        run_tool("Tool", [sys.executable, "-c", program], tmp_path)
    log = Path(re.search(r"its log is in (.*)\)", str(caught.value))[1])
    assert log.read_text() == "first\nERROR: no good\nlast\n"
    log.unlink()


def test_a_tool_that_never_ends_is_an_error(tmp_path):
    with pytest.raises(ToolError, match="Tool did not finish"):
        run_tool("Tool", [sys.executable, "-c", "import signal; signal.pause()"], tmp_path, 0.1)


def test_a_missing_tool_points_to_doctor(tmp_path):
    with pytest.raises(ToolError, match="learnsynth doctor"):
        run_tool("Tool", [str(tmp_path / "absent")], tmp_path)
