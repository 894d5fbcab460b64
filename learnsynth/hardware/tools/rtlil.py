"""From RTLIL to Verilog, and back.

Amaranth's own `verilog.convert` starts a Yosys itself, so that would die of a first Ctrl-C and
outlive a kill. It would also take any Yosys on the PATH, and the text would vary by machine.
"""

from learnsynth.hardware.tools.runner import workspace
from learnsynth.hardware.tools.yosys import read_verilog, run_yosys

_INTERNAL = " ".join(
    f"-remove {name}"
    for name in ("generator", "top", "src", "amaranth.hierarchy", "amaranth.decoding")
)
_SCRIPT = (
    "read_rtlil design.il; proc -nomux -norom; memory_collect; "
    f"attrmap {_INTERNAL}; attrmap -modattr {_INTERNAL}; write_verilog -norename design.v"
)


def rtlil_to_verilog(rtlil: str) -> str:
    """What `verilog.convert` gives with `strip_internal_attrs`, less the banner."""
    with workspace({"design.il": rtlil}) as folder:
        run_yosys(_SCRIPT, folder)
        return read_verilog(folder / "design.v")


def verilog_to_rtlil(verilog: str, top: str) -> str:
    script = f"read_verilog circuit.v; hierarchy -top {top}; proc; opt_clean; "
    with workspace({"circuit.v": verilog}) as folder:
        run_yosys(script + "attrmap -remove src; write_rtlil circuit.il", folder)
        # The first line names the build of Yosys.
        return (folder / "circuit.il").read_text().partition("\n")[2]
