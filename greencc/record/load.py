"""How busy the machine is."""

import time
from collections import defaultdict
from collections.abc import Mapping

from greencc.base.processes import TICK_NS

_STAT_PATH = "/proc/stat"
_USED = (1, 2, 3, 6, 7)  # user, nice, system, and hard and soft interrupts
_UNUSED = (4, 5, 8)  # idle, I/O and stolen


def busy_ns() -> int:
    """CPU time used by everything, greencc included, from an arbitrary start."""
    return sum(busy_ns_by_socket({}).values())


def busy_ns_by_socket(sockets: Mapping[int, int]) -> dict[int, int]:
    """The same, given each CPU's socket.

    The whole is what idle time leaves, which a tickless kernel measures and rounds only once. Time
    that a hypervisor took is nobody's here. Sockets are told apart by their CPUs' user and system
    time. That is only sampled, but an idle CPU adds no rounding to it.
    """
    try:
        with open(_STAT_PATH, "rb") as file:
            whole, *each = (line.split() for line in file if line.startswith(b"cpu"))
    except (OSError, ValueError):
        return {}
    whole_ns = time.monotonic_ns() * len(each) - _sum_ns(whole, _UNUSED)
    if len(set(sockets.values())) < 2:
        return {next(iter(sockets.values()), 0): whole_ns}
    sampled_ns = [_sum_ns(fields, _USED) for fields in each]
    unsampled_ns = (whole_ns - sum(sampled_ns)) // max(len(each), 1)
    busy: dict[int, int] = defaultdict(int)
    for fields, used_ns in zip(each, sampled_ns, strict=True):
        busy[sockets.get(int(fields[0][3:]), 0)] += used_ns + unsampled_ns
    return dict(busy)


def _sum_ns(fields: list[bytes], columns: tuple[int, ...]) -> int:
    return sum(int(fields[column]) for column in columns) * TICK_NS
