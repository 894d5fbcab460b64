"""The checks of `hil` on the pins of the module `board`, on a good line and on bad ones."""

from typing import Any

import cocotb
from cocotb.task import bridge, resume

from learnsynth._utils.errors import LearnsynthError
from learnsynth.hardware.verify.serial import check_board

from .serial_line import SerialLine


class PinLink:
    """A link for the host's own code. After the ping, it can drop a byte near a frame's end."""

    def __init__(self, line: SerialLine, drops: str) -> None:
        self.line, self.drops, self.writes = line, drops, 0
        self.write, self.read_until = resume(self._write), resume(self._read_until)

    async def _write(self, data: bytes) -> None:
        self.writes += 1
        await self.line.send(self._damaged(data, "request"))

    async def _read_until(self, end: bytes, size: int) -> bytes:
        while end not in self.line.heard and not await self.line.stays_quiet():
            pass
        frame = b"".join(bytes(self.line.heard).partition(end)[:2])
        del self.line.heard[: len(frame)]
        return self._damaged(frame, "reply")

    def _damaged(self, data: bytes, kind: str) -> bytes:
        if kind != self.drops or self.writes < 2:
            return data
        return data[:-3] + data[-2:]


async def fault_seen(line: SerialLine, drops: str = "", **changes: Any) -> str:
    job = line.job | changes
    rows, expected = ([bytes.fromhex(each) for each in job[key]] for key in ("rows", "expected"))
    try:
        await bridge(check_board)(
            PinLink(line, drops), bytes.fromhex(job["identity"]), rows, expected
        )
    except LearnsynthError as error:
        return str(error)
    return ""


@cocotb.test()
async def checks(dut: Any) -> None:
    line = SerialLine(dut)
    await line.power_on()
    few = {key: line.job[key][:2] for key in ("rows", "expected")}
    assert "another model" in await fault_seen(line, identity="00000000")
    assert "on the way to the board" in await fault_seen(line, "request", **few)
    assert "on the way from the board" in await fault_seen(line, "reply", **few)
    await line.send(b"half a frame")
    assert await fault_seen(line) == ""
    dut.running.value = 0
    assert "silent" in await fault_seen(line)
