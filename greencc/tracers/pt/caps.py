"""What a trace may cost. The kernel or greencc enforces each cap, so none relies on perf."""

import shutil
from pathlib import Path
from typing import NamedTuple

from greencc.base.limits import GIB, MIB

TRACE_BYTES = 24 * MIB
"""About 30 million taken branches, which perf decodes in some seconds."""
DECODING_SECONDS = 30.0
DECODER_BYTES = 2 * GIB
_COUNTS_PER_TRACE = 4
# The samples need room too, and the counts that come from decoding.
_FREE_PER_TRACE, _FREE_PER_NAMED_TRACE = 10, 2


class DecodingCaps(NamedTuple):
    seconds: float
    memory_bytes: int
    """Of perf."""
    counts_bytes: int
    """On disk."""


def trace_cap(folder: Path, named: bool, ranks: int = 1) -> int:
    """Return how large perf's file may grow. One that was `named` is held only by the disk."""
    disk = shutil.disk_usage(folder)
    free_bytes = disk.free // ranks if disk.total else 1 << 60  # some file systems give no size
    if named:
        return free_bytes // _FREE_PER_NAMED_TRACE
    return min(TRACE_BYTES, free_bytes // _FREE_PER_TRACE)


def decoding_caps(trace_bytes: int) -> DecodingCaps:
    return DecodingCaps(DECODING_SECONDS, DECODER_BYTES, _COUNTS_PER_TRACE * trace_bytes)
