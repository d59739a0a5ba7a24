"""Samples on the cpu-clock software event, which needs no hardware counters."""

import errno
import fcntl
import mmap
import os
import resource
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from greencc.base.errors import Denied
from greencc.base.processes import family, process_file
from greencc.core.events import Decoder, open_cpu_clock
from greencc.meters.sysfs import online_cpus
from greencc.tracers.request import Request
from greencc.tracers.sampler import PERIOD_NS, Sampler
from greencc.tracers.timers import Timers
from greencc.tracers.tracer import MappedFile, Start

# An ordinary user may lock 516 KiB per CPU in all, so two runs at once fit.
_RING_BYTES = 128 * 1024
_MOST_LOCKED_BYTES = 64 << 20
_SET_OUTPUT = 0x2405  # PERF_EVENT_IOC_SET_OUTPUT


class PerfEvents(Sampler):
    """Follows some threads, or the next program that the caller starts. Raises OSError."""

    name = "perf_event"

    def __init__(self, threads: Iterable[int] = (0,), stacks: bool = False) -> None:
        self._stacks = stacks
        self._descriptors: list[int] = []
        self._rings: list[mmap.mmap] = []
        self._ring_owners: dict[int, int] = {}
        self.sees_kernel = True
        cpus = online_cpus()
        self._ring_bytes = _stack_ring_bytes(len(cpus)) if stacks else _RING_BYTES
        try:
            for tid in threads:
                with suppress(ProcessLookupError):
                    # The kernel maps an inherited event's ring only if it is tied to one CPU.
                    for cpu in cpus:
                        self._open(tid, cpu)
        except OSError:
            self.close()
            raise

    def _open(self, tid: int, cpu: int) -> None:
        try:
            event = open_cpu_clock(tid, cpu, PERIOD_NS, self.sees_kernel, self._stacks)
        except PermissionError:
            if not self.sees_kernel:
                raise
            self.sees_kernel = False
            event = open_cpu_clock(tid, cpu, PERIOD_NS, self.sees_kernel, self._stacks)
        self._descriptors.append(event)
        if self._ring_owners.setdefault(cpu, event) == event:
            self._rings.append(self._map(event))
        else:
            fcntl.ioctl(event, _SET_OUTPUT, self._ring_owners[cpu])

    def _map(self, event: int) -> mmap.mmap:
        try:
            return mmap.mmap(event, mmap.PAGESIZE + self._ring_bytes)
        except PermissionError:  # other runs have locked their share of memory
            if self._ring_bytes <= mmap.PAGESIZE:
                raise
            self._ring_bytes //= 2
            return self._map(event)

    def drain(self, decoder: Decoder, last: bool) -> None:
        for ring in self._rings:
            decoder.drain_perf(ring, mmap.PAGESIZE)

    def cpu_ns(self) -> int:
        return sum(int.from_bytes(os.read(event, 8), "little") for event in self._descriptors)

    def close(self) -> None:
        while self._rings:
            self._rings.pop().close()
        while self._descriptors:
            os.close(self._descriptors.pop())


def choose(request: Request) -> Start:
    if pid := request.pid:
        return lambda supplies: attach(pid, supplies.decoder)
    return lambda supplies: open_sampler(supplies.scratch, request.stacks)


def open_sampler(scratch: Path, stacks: bool) -> Sampler:
    """Open perf events, or else the timers."""
    try:
        return PerfEvents(stacks=stacks)
    except OSError:
        return Timers(scratch, stacks)


def sees_kernel() -> bool:
    """Try perf events, and say whether they sample the kernel too. Raises Denied."""
    try:
        (events := PerfEvents()).close()
    except OSError as refusal:
        raise Denied(
            f"perf_event_open is refused ({refusal.strerror})", remedy(refusal)
        ) from refusal
    return events.sees_kernel


def _stack_ring_bytes(cpus: int) -> int:
    """A copy of the stack with each sample fills 512 KiB in 60 ms. Take more where it is free."""
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    spare = min(limit, _MOST_LOCKED_BYTES) if limit >= 0 and os.geteuid() else _MOST_LOCKED_BYTES
    return 1 << min(max(spare // cpus, 512 << 10), 4 << 20).bit_length() - 1


def attach(pid: int, decoder: Decoder) -> PerfEvents:
    """Sample a live process and its children, and tell the decoder what they already have."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # one event per thread and CPU
    threads = []
    for member in family(pid):
        with suppress(OSError):
            for task in Path(f"/proc/{member}/task").iterdir():
                name = (task / "comm").read_text(errors="replace").removesuffix("\n")
                decoder.add_thread(member, int(task.name), name)
                threads.append(int(task.name))
    try:
        events = PerfEvents(threads, stacks=decoder.calls is not None)
    except OSError as refusal:
        advice = (
            remedy(refusal) if os.access(f"/proc/{pid}/environ", os.R_OK) else "run as its user"
        )
        raise Denied(
            f"cannot attach to process {pid}: perf_event_open gave {refusal.strerror!r}",
            f"{advice}, or start it under `greencc run --delay`",
        ) from refusal
    for member in family(pid):
        with suppress(OSError):
            for line in process_file(member, "maps").splitlines():
                span, access, offset, _ = line.split(None, 3)
                if b"x" in access:
                    start, end = (int(address, 16) for address in span.split(b"-"))
                    file = MappedFile.from_maps(line)
                    decoder.add_mapping(member, start, end, int(offset, 16), file)
    return events


def remedy(refusal: OSError) -> str:
    """What would let perf_event_open succeed."""
    try:
        paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    except (OSError, ValueError):
        return "use a kernel with CONFIG_PERF_EVENTS"
    if refusal.errno == errno.EMFILE:
        return "raise `ulimit -n` to more than twice the number of CPUs"
    if paranoid > 2 and refusal.errno == errno.EACCES:
        return "run `sudo sysctl kernel.perf_event_paranoid=2`"
    return "in a container, allow the call with `docker run --cap-add PERFMON`"
