"""Which socket and core each CPU is, and where a parallel program goes."""

import itertools
import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from greencc.base.errors import BadUsage
from greencc.base.paths import sysfs_root
from greencc.meters.sysfs import cpu_place

PLACEMENTS = ("circular", "sequential")


class Core(NamedTuple):
    socket: int
    die: int
    number: int
    """Each die may number its cores from zero."""


def read_topology(sysfs: str | None = None) -> dict[int, Core]:
    """Every online CPU. A tree that holds only meters leaves this to /sys."""
    for root in (sysfs or sysfs_root(), "/sys"):
        folders = Path(root, "devices/system/cpu").glob("cpu[0-9]*/topology")
        if cpus := sorted(int(folder.parent.name[3:]) for folder in folders):
            return {cpu: Core(*cpu_place(root, cpu)) for cpu in cpus}
    return {cpu: Core(0, 0, cpu) for cpu in sorted(os.sched_getaffinity(0))}


def choose_cpus(
    count: int, placement: str, topology: dict[int, Core], allowed: Collection[int]
) -> list[int]:
    """CPUs in the order that threads should take them. Whole cores go before their siblings."""
    usable = [cpu for cpu in topology if cpu in allowed]
    if count > len(usable):
        raise BadUsage(
            f"--cpus {count} is more than the {len(usable)} CPUs that this job may use",
            "ask for fewer, or widen the job's cpuset",
        )
    taken: Counter[Core] = Counter()
    sockets: dict[int, list[tuple[int, int]]] = {}
    for cpu in usable:
        sockets.setdefault(topology[cpu].socket, []).append((taken[topology[cpu]], cpu))
        taken[topology[cpu]] += 1
    queues = [[cpu for _, cpu in sorted(sockets[socket])] for socket in sorted(sockets)]
    turns = itertools.zip_longest(*queues) if placement == "circular" else queues
    return [cpu for turn in turns for cpu in turn if cpu is not None][:count]
