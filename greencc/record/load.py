"""How busy the machine is."""

import time
from collections import defaultdict
from collections.abc import Mapping

from greencc.base.processes import TICK_NS


def busy_ns() -> int:
    """CPU time used by everything but this process, from an arbitrary start."""
    return sum(busy_ns_by_socket({}).values())


def busy_ns_by_socket(sockets: Mapping[int, int]) -> dict[int, int]:
    """The same, given each CPU's socket.

    It is taken as what idle time leaves, which a tickless kernel measures; user and system time
    are only sampled. Time that a hypervisor took is nobody's here.
    """
    try:
        with open("/proc/stat", "rb") as file:
            whole, *each = (line.split() for line in file if line.startswith(b"cpu"))
    except (OSError, ValueError):
        return {}
    now = time.monotonic_ns()

    def unused_ns(fields: list[bytes]) -> int:
        return (int(fields[4]) + int(fields[5]) + int(fields[8])) * TICK_NS  # idle, I/O, stolen

    busy: dict[int, int] = defaultdict(int)
    if len(set(sockets.values())) < 2:
        # Each line is rounded to a tick, so the kernel's own sum is the more precise.
        busy[next(iter(sockets.values()), 0)] = now * len(each) - unused_ns(whole)
    else:
        for fields in each:
            busy[sockets.get(int(fields[0][3:]), 0)] += now - unused_ns(fields)
    own_ns = time.process_time_ns() // len(busy)
    return {socket: used_ns - own_ns for socket, used_ns in busy.items()}
