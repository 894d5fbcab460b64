"""Drive a combinational circuit with the vectors of `job.json`, and record what it answers."""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer


@cocotb.test()
async def drive_vectors(dut: Any) -> None:
    """The answers go to `seen.json` as bit strings, lowest bit first, so that X and Z show."""
    job = json.loads(Path("job.json").read_text())
    ports = [getattr(dut, name) for name in job["ports"]]
    answers = []
    for vector in job["vectors"]:
        dut.x.value = int(vector, 16)
        await Timer(1, "ns")
        answers.append("".join(str(port.value)[::-1] for port in ports))
    Path("seen.json").write_text(json.dumps(answers))
