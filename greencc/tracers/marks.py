"""Receives what a program says through greencc.h: regions, and requests to start and stop."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from greencc.core.events import Decoder, answer_request
from greencc.tracers.request import Request
from greencc.tracers.ring import create_ring
from greencc.tracers.tracer import Start, Tracer


class Marks(Tracer):
    """A request raises SIGIO, which the caller must have blocked."""

    def __init__(self, folder: Path) -> None:
        self._ring_path, self._pipe_path = folder / "marks", folder / "switch"
        self._ring = create_ring(self._ring_path)
        os.mkfifo(self._pipe_path, 0o600)
        # For reading only: each read would signal a descriptor that could also write.
        self._pipe = os.open(self._pipe_path, os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(self._pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self._pipe, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def prepare(self, environment: dict[str, str]) -> None:
        environment["GREENCC_MARKS_V1"] = str(self._ring_path)
        environment["GREENCC_SWITCH_V1"] = str(self._pipe_path)

    def requests(self) -> Iterator[bool]:
        """True to start and False to stop. The program waits until the next one is asked for."""
        with suppress(BlockingIOError):
            for request in os.read(self._pipe, 4096):
                yield request == ord("1")
                answer_request(self._ring)

    def drain(self, decoder: Decoder, last: bool) -> None:
        decoder.drain_ring(self._ring, last)

    def close(self) -> None:
        self._pipe_path.unlink(missing_ok=True)
        for _ in self.requests():
            pass
        os.close(self._pipe)
        self._ring.close()


def choose(request: Request) -> Start | None:
    return None if request.pid else lambda supplies: Marks(supplies.scratch)
