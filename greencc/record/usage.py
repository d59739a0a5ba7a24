"""Reads living threads' wake-ups, context switches and page faults from /proc.

A sampler reports them as a thread ends. These readings serve the edges of a window, and threads
that are killed.
"""

import re
from collections import deque
from pathlib import Path

from greencc.base.processes import TICK_NS
from greencc.core.events import Decoder

_SWITCHES = re.compile(rb"voluntary_ctxt_switches:\s*(\d+)")
# Counted from the field after the name.
_MINOR_FAULTS, _MAJOR_FAULTS, _START = 7, 9, 19
_THREADS_AT_A_TIME = 4


class UsageReader:
    def __init__(self, decoder: Decoder, with_switches: bool, born_after_ns: int) -> None:
        """A thread that is older has the id of one that ran in another namespace."""
        self._decoder, self._with_switches = decoder, with_switches
        self._born_after_ns = born_after_ns
        self._due: deque[tuple[int, int]] = deque()

    def read_all(self) -> None:
        for task in self._decoder.tasks.living():
            self._read(*task)

    def read_some(self) -> None:
        """Take the threads in turns, so that the cost does not grow with their number."""
        self._due = self._due or deque(self._decoder.tasks.living())
        for _ in range(min(len(self._due), _THREADS_AT_A_TIME)):
            self._read(*self._due.popleft())

    def _read(self, pid: int, tid: int) -> None:
        folder, tasks = Path(f"/proc/{pid}/task/{tid}"), self._decoder.tasks
        try:
            head, _, rest = (folder / "stat").read_bytes().rpartition(b")")
            status = (folder / "status").read_bytes() if self._with_switches else b""
        except OSError:
            tasks.end(tid)
            return
        fields = rest.split()
        if len(fields) > _START and (int(fields[_START]) + 1) * TICK_NS >= self._born_after_ns:
            wakeups, preemptions = map(int, _SWITCHES.findall(status) or (0, 0))
            faults = int(fields[_MINOR_FAULTS]) + int(fields[_MAJOR_FAULTS])
            tasks.tell_totals(pid, tid, wakeups, preemptions, faults)
            self._decoder.names[tid] = head.partition(b"(")[2].decode(errors="replace")
