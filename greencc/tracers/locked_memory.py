"""How much memory perf's buffers may lock, and how much of it the sampler takes.

The kernel charges a buffer to its user, who has `perf_event_mlock_kb` for each online CPU among all
of their processes. What does not fit there is charged to the process that maps it, up to its
RLIMIT_MEMLOCK. See `perf_mmap` in Linux's kernel/events/core.c.
"""

import mmap
import resource
from pathlib import Path
from typing import NamedTuple

from greencc.base.processes import has_capability
from greencc.meters.access import Grant
from greencc.meters.sysfs import number, online_cpus

UNLIMITED = 1 << 62
FAULTS_RING_BYTES = max(32 << 10, mmap.PAGESIZE)  # for 680 threads that end at once
_LEAST_RING_BYTES = {False: 128 << 10, True: 512 << 10}  # without stacks, and with them
SHRUNK_RING_BYTES = 256 << 10  # a smaller one holds too few copies of the stack
_MOST_RING_BYTES = {False: 1 << 20, True: 4 << 20}
_MOST_LOCKED_BYTES = 64 << 20
_MOST_BYTES_OF_ALL_RANKS = 1 << 30
_MORE_MLOCK_KB = 1024  # for each CPU: the sampler's usual rings, and perf's smallest usual buffers
_CAP_IPC_LOCK = 14


class Limits(NamedTuple):
    cpus: int
    mlock_kb: int
    """The sysctl."""
    soft_bytes: int
    """RLIMIT_MEMLOCK, as the sampler has it."""
    hard_bytes: int
    """What a helper can raise that to."""
    exempt: bool = False
    """The kernel should hold this process to neither limit. In a user namespace it still does."""


def read_limits() -> Limits:
    limits = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    soft, hard = (limit if limit >= 0 else UNLIMITED for limit in limits)
    exempt = has_capability(_CAP_IPC_LOCK) or perf_setting("paranoid") < 0
    return Limits(len(online_cpus()), perf_setting("mlock_kb"), soft, hard, exempt)


def perf_setting(name: str) -> int:
    return number(Path(f"/proc/sys/kernel/perf_event_{name}")) or 0


def more_locked_memory() -> Grant:
    """An ordinary user cannot raise `ulimit -l`, so the remedy is the sysctl."""
    settings = "/etc/sysctl.d/70-greencc-mlock.conf"
    kb = perf_setting("mlock_kb") + _MORE_MLOCK_KB
    return Grant(
        "let perf lock more memory",
        [
            f"echo kernel.perf_event_mlock_kb={kb} | sudo tee {settings}",
            f"sudo sysctl -p {settings}",
        ],
        f"Every user can then keep {kb} KiB for each CPU from being swapped out.",
    )


def wanted_ring_bytes(limits: Limits, stacks: bool, ranks: int = 1) -> int:
    """Return the size that the sampler tries first for each CPU's ring. It is a power of two."""
    spare = min(UNLIMITED if limits.exempt else limits.soft_bytes, _MOST_LOCKED_BYTES)
    spare, least = min(spare, _MOST_BYTES_OF_ALL_RANKS // ranks), _LEAST_RING_BYTES[stacks]
    least = min(least, SHRUNK_RING_BYTES) if ranks > 1 else least
    wanted = min(max(spare // limits.cpus, least), _MOST_RING_BYTES[stacks])
    return 1 << wanted.bit_length() - 1
