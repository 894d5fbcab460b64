"""The whole of Yosys, from the `pyosys` wheel. An error in it ends its process, hence the child."""

from pathlib import Path

from learnsynth.tools.runner import python_module, run_tool


def run_yosys(script: str, folder: Path) -> str:
    (folder / "script.ys").write_text(script)
    return run_tool("Yosys", python_module(__name__), folder)


if __name__ == "__main__":
    from pyosys import libyosys

    libyosys.run_pass("script script.ys", libyosys.Design())
