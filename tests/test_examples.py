"""The worked examples, and the Yosys command that one of them shows."""

import runpy
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from hardware_support import icarus

import learnsynth
from learnsynth.hardware.tools.runner import workspace
from learnsynth.hardware.tools.yosys import run_yosys

EXAMPLES = Path(__file__).parent.parent / "examples"


def yosys(script, status=0):
    """In a process of its own, which an error of Yosys ends."""
    command = [sys.executable, "-m", "learnsynth", "yosys", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_the_script_fills_its_black_box_and_the_netlist_sorts_the_flowers(cli, tmp_path, write):
    shutil.copytree(EXAMPLES / "yosys", tmp_path, dirs_exist_ok=True)
    cli("example", "iris")
    yosys("sorter.ys")
    model = learnsynth.load("iris-run")
    steps = "".join(
        f"{{width, length}} = {x}; #1 clk = 1; #1 clk = 0; $display(chute);\n"
        for x in model.encode("iris.test.csv")
    )
    bench = f"""
        module bench;
          reg clk = 0; reg [6:0] length; reg [5:0] width; wire [2:0] chute;
          sorter tested (.clk(clk), .measured(1'b1), .length(length), .width(width), .chute(chute));
          initial begin {steps} end
        endmodule"""
    assert "SB_LUT4" in Path("sorter_netlist.v").read_text()
    script = "read_verilog n.v; read_verilog -defer +/ice40/cells_sim.v; prep -flatten -top sorter"
    with workspace({"n.v": Path("sorter_netlist.v").read_text()}) as folder:
        run_yosys(f"{script}; write_verilog -noattr flat.v", folder)
        chutes = icarus(tmp_path, write("bench.v", bench), folder / "flat.v").split()
    codes = {"setosa": "1", "versicolor": "2", "virginica": "4"}
    assert chutes == [codes[label] for label in model.predict("iris.test.csv")]
    assert model.evaluate("iris.test.csv")["accuracy"] > 0.85


def test_a_run_is_added_under_any_name_and_a_black_box_must_fit(cli, orchard, write):
    shutil.copytree(orchard.run, "my run")
    write("box.v", "(* blackbox *) module box(input [1:0] x, output y); endmodule")
    script = """
        help learnsynth
        learnsynth "my run"
        learnsynth "my run" --name late --pipeline 2
        write_verilog both.v
        read_verilog box.v
        learnsynth "my run" --name box
    """
    done = yosys(write("my script.ys", script), status=2)
    assert "error: the black box box has the ports (input [1:0] x, output [0:0] y)" in done.stderr
    assert "--max-luts" in done.stdout
    written = Path("both.v").read_text()
    assert "module circuit(x, y);" in written and "module late(clk, ce, x, y);" in written


def test_an_error_of_yosys_is_a_failure(cli, write):
    done = yosys(write("bad.ys", "no_such_command"), status=1)
    assert "no_such_command" in done.stdout + done.stderr


def test_the_amaranth_design_counts_the_labels(orchard, capsys):
    runpy.run_path(str(EXAMPLES / "amaranth" / "counter.py"))["main"](orchard.run, orchard.test)
    lines = (line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert {label: int(count) for label, count in lines} == Counter(orchard.labels)
