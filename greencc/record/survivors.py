"""Finds the processes that a program left running, such as a child that became a daemon."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from greencc.base.notices import Notice
from greencc.base.processes import TICK_NS, process_file, status_fields
from greencc.base.words import listed

_START_FIELD = 19
_GRACE_SECONDS = 0.05  # for those that the program told to end as it ended


def survivors_warning(
    born_after_ns: int, sampled: Mapping[int, str], folder: Path
) -> Notice | None:
    """Ours are those that were sampled, or whose environment names the recorder's folder.

    Neither sign is enough: there may be no sampler, and servers write a title over theirs.
    """

    def name_if_ours(pid: int) -> str | None:
        with suppress(OSError, IndexError):
            fields = status_fields(pid)
            young = (int(fields[_START_FIELD]) + 1) * TICK_NS >= born_after_ns
            if young and fields[0] != b"Z" and int(fields[1]) != os.getpid():  # not a helper
                name = Path(f"/proc/{pid}/comm").read_text(errors="replace").removesuffix("\n")
                # The name tells a sampled process from a later one with its id.
                if sampled.get(pid) == name or bytes(folder) in process_file(pid, "environ"):
                    return name
        return None

    pids = list(filter(name_if_ours, map(int, filter(str.isdigit, os.listdir("/proc")))))
    time.sleep(_GRACE_SECONDS if pids else 0)
    alive = {pid: name for pid in pids if (name := name_if_ours(pid))}
    if not alive:
        return None
    return Notice(
        "survivors",
        f"The program ended but left {listed([f'{name} ({pid})' for pid, name in alive.items()])} "
        "running, whose later work is not in this profile",
        f"Keep a daemon in the foreground, or record it with `greencc run --pid {min(alive)}`",
    )
