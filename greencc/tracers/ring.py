"""The file behind pass_plugin/include/greencc_ring.h."""

import mmap
import os
from pathlib import Path

from greencc.base.errors import NotStored
from greencc.core.events import RING_FILE_BYTES


def create_ring(path: Path) -> mmap.mmap:
    with open(path, "w+b") as file:
        # Reserved, or a full disk would kill the program with SIGBUS.
        try:
            os.posix_fallocate(file.fileno(), 0, RING_FILE_BYTES)
        except OSError as error:
            raise NotStored(
                f"cannot reserve {RING_FILE_BYTES >> 20} MiB in {path.parent}: {error.strerror}",
                "set TMPDIR to a larger disk, or raise `ulimit -f`",
            ) from error
        return mmap.mmap(file.fileno(), 0)
