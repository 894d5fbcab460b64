"""Join the serial pins of the module `board` to a pseudo-terminal, until this process is ended."""

import os
import select
import tty
from typing import Any

import cocotb

from .serial_line import SerialLine


@cocotb.test()
async def bridge(dut: Any) -> None:
    line = SerialLine(dut)
    await line.power_on()
    near, far = os.openpty()
    tty.setraw(far)
    print(f"\nport {os.ttyname(far)}", flush=True)
    is_idle = True
    while True:
        # Simulated time stands still while neither side has anything to say.
        if select.select([near], [], [], None if is_idle else 0)[0]:
            await line.send(os.read(near, 1))
            is_idle = False
        else:
            is_idle = await line.stays_quiet()
        del line.heard[: os.write(near, line.heard)]
