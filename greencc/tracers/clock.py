"""Follows the CPU time of a run that is not sampled."""

import os

from greencc.core.events import open_cpu_clock
from greencc.tracers.request import Request
from greencc.tracers.tracer import Start, Supplies, Tracer


class CpuClock(Tracer):
    """The CPU time of the next program that the caller starts, and of all that it starts."""

    def __init__(self) -> None:
        self._event = open_cpu_clock(0, -1, 0, False)

    def cpu_ns(self) -> int:
        return int.from_bytes(os.read(self._event, 8), "little")

    def close(self) -> None:
        os.close(self._event)


def choose(request: Request) -> Start | None:
    return None if request.pid else _start


def _start(_: Supplies) -> Tracer:
    try:
        return CpuClock()
    except OSError:  # the total still comes from the kernel, when the program ends
        return Tracer()
