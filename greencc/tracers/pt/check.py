"""Tries Intel PT for `doctor`."""

import subprocess
from contextlib import closing

from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import Broken
from greencc.tracers.locked_memory import read_limits
from greencc.tracers.perf_events import open_sampler
from greencc.tracers.pt.buffers import PAGE_BYTES, plan_buffers
from greencc.tracers.pt.caps import trace_cap
from greencc.tracers.pt.recorder import TRY_PERF, start_recorder
from greencc.tracers.pt.session import find_pt


def check_pt() -> str:
    """Start tracing as `run` does, beside the sampler, and describe it. Raises GreenccError."""
    perf, plan = find_pt(), plan_buffers(read_limits(), stacks=True)
    with (
        scratch_folder() as folder,
        child(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as waiting,
        closing(open_sampler(folder, stacks=True, most_ring_bytes=plan.ring_bytes)),
    ):
        cap_bytes = trace_cap(folder, named=False)
        recorder = start_recorder(perf, folder / "perf.data", waiting.pid, plan.tries, cap_bytes)
        recorder.stop()
    if recorder.fault:
        raise Broken(f"`perf record` started Intel PT and then failed ({recorder.fault})", TRY_PERF)
    kib = recorder.buffers.trace_pages * PAGE_BYTES >> 10
    return f"traces every block, in libraries too; {perf} started with {kib} KiB for each CPU"
