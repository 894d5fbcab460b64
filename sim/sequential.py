"""Drive a sequential circuit with the samples of `job.json`, among stalls and resets."""

import json
import random
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

_STALL = 0.2


@cocotb.test()
async def drive_samples(dut: Any) -> None:
    """Answers go to `seen.json` as for `combinational`. One that changed in a stall is `?`."""
    job = json.loads(Path("job.json").read_text())
    ports, samples = [dut[name] for name in job["ports"]], [int(x, 16) for x in job["vectors"]]
    resets = {start: index for index, start in enumerate(job["starts"])}

    def shown() -> str:
        return "".join(str(port.value)[::-1] for port in ports)

    async def clock(sample: int, enable: int, reset: int = 0) -> str:
        """One cycle. Gives what the outputs showed just before its rising edge."""
        dut.clk.value, dut.x.value, dut.ce.value, dut.rst.value = 0, sample, enable, reset
        await Timer(1, "ns")
        before, dut.clk.value = shown(), 1
        await Timer(1, "ns")
        return before

    answers, seen = list[str](), []
    for position, sample in enumerate(samples):
        if position in resets:
            # Every other reset comes while `ce` is 0.
            seen.append(await clock(sample, (resets[position] + 1) % 2, 1))
            await clock(sample, 1)
        else:
            seen.append(await clock(sample, 1))
        if answers and set(seen) != {answers[-1]}:
            answers[-1] = "?"
        answers.append(shown())
        seen = []
        while random.random() < _STALL:
            seen.append(await clock(random.choice(samples), 0))
    Path("seen.json").write_text(json.dumps(answers))
