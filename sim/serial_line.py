"""The far end of the serial line of the module `board`."""

import json
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import FallingEdge, Timer

# An iCE40 is held in reset for 15 microseconds.
_POWER_ON_CLOCKS = 400


class SerialLine:
    """`heard` has the bytes that the board has sent."""

    def __init__(self, board: Any) -> None:
        self.board, self.heard = board, bytearray()
        self.job = json.loads(Path("job.json").read_text())
        self._bit_ns = self.job["clock_ns"] * self.job["divisor"]

    async def power_on(self) -> None:
        await Timer(_POWER_ON_CLOCKS * self.job["clock_ns"], "ns")
        cocotb.start_soon(self._listen())

    async def send(self, data: bytes) -> None:
        for byte in data:
            for place in range(10):
                self.board.rx.value = (0x200 | byte << 1) >> place & 1
                await Timer(self._bit_ns, "ns")

    async def stays_quiet(self) -> bool:
        """Wait for longer than any gap before a reply or within one."""
        before = len(self.heard)
        await Timer(25 * self._bit_ns, "ns")
        return len(self.heard) == before

    async def _listen(self) -> None:
        while True:
            await FallingEdge(self.board.tx)
            await Timer(self._bit_ns // 2, "ns")
            bits = 0
            for place in range(9):
                await Timer(self._bit_ns, "ns")
                bits |= int(self.board.tx.value) << place
            assert bits >> 8, "a byte has no stop bit"
            self.heard.append(bits & 0xFF)
