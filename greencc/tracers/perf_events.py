"""Samples on the cpu-clock software event, which needs no hardware counters."""

import errno
import fcntl
import mmap
import os
import resource
import select
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

from greencc.base.errors import Denied
from greencc.base.processes import family, process_file
from greencc.core.events import (
    MOST_COPY_BYTES,
    Decoder,
    Pump,
    open_cpu_clock,
    open_page_faults,
    open_uninherited,
)
from greencc.meters.access import perf_remedy
from greencc.meters.sysfs import online_cpus
from greencc.tracers.kernel_symbols import kernel_names
from greencc.tracers.locked_memory import (
    FAULTS_RING_BYTES,
    UNLIMITED,
    more_locked_memory,
    read_limits,
    wanted_ring_bytes,
)
from greencc.tracers.request import Request
from greencc.tracers.sampler import PERIOD_NS, Sampler
from greencc.tracers.timers import Timers
from greencc.tracers.tracer import Evidence, MappedFile, Start

# Each sample takes the room of a whole copy. The ring is emptied when a quarter full.
_SAMPLES_IN_A_RING = 32
_LONGEST_REST_NS = 8_000_000  # closing waits for it
_SET_OUTPUT = 0x2405  # PERF_EVENT_IOC_SET_OUTPUT
_NO_ROOM = "too little is left of the memory that this user's perf events may lock, all together"


class _NoRoomToLock(PermissionError):
    pass


class PerfEvents(Sampler):
    """Follows some threads, or the next program that the caller starts. Raises OSError."""

    name = "perf_event"
    counts_switches = True

    def __init__(
        self,
        threads: Sequence[int] = (0,),
        stacks: bool = False,
        most_ring_bytes: int = UNLIMITED,
        ranks: int = 1,
    ) -> None:
        """`ranks` of one job may be doing the same on this machine."""
        self.sees_kernel = True
        self.timers: Timers | None = None
        """They sample the kernel's time, where this may not."""
        cpus = online_cpus()
        self._unlikely = set(cpus) - os.sched_getaffinity(0) if ranks > 1 else set()
        """The CPUs of other ranks. The program can still move there, so they get small rings."""
        ring_bytes = min(wanted_ring_bytes(read_limits(), stacks, ranks), most_ring_bytes)
        while True:
            try:
                with ExitStack() as opened:
                    self._open(opened, threads, cpus, ring_bytes, stacks)
                    self._opened = opened.pop_all()
                return
            except _NoRoomToLock:  # other runs have locked their share of memory
                if (ring_bytes := ring_bytes // 2) < mmap.PAGESIZE:
                    raise

    def _open(
        self, opened: ExitStack, threads: Sequence[int], cpus: list[int], size: int, stacks: bool
    ) -> None:
        copy_bytes = min(max(size // _SAMPLES_IN_A_RING, min(size // 8, 8192)), MOST_COPY_BYTES)
        smallest = min(self._ring_bytes(cpu, size) for cpu in cpus)
        room = min(size // 4, smallest // 2)
        copy_bytes, wake_bytes = (copy_bytes, copy_bytes) if stacks else (0, room)
        rest_ns = min(room // copy_bytes * PERIOD_NS, _LONGEST_REST_NS) if stacks else 0
        self._clocks: list[int] = []
        owners: dict[int, int] = {}
        rings = []
        poll = opened.enter_context(select.epoll())
        # The kernel maps an inherited event's ring only if it is tied to one CPU.
        for tid, cpu in product(threads, cpus):
            try:
                event = self._open_clock(tid, cpu, copy_bytes, wake_bytes)
            except ProcessLookupError:
                continue
            opened.callback(os.close, event)
            self._clocks.append(event)
            if owners.setdefault(cpu, event) == event:
                rings.append(opened.enter_context(_map(event, self._ring_bytes(cpu, size))))
                poll.register(event, select.EPOLLIN | select.EPOLLET)
            else:
                fcntl.ioctl(event, _SET_OUTPUT, owners[cpu])
        if 0 in threads:
            # The kernel may trade two tasks' events at a context switch, if they have the same set.
            # The program must not end up with greencc's own, which report nothing at its exit.
            opened.callback(os.close, open_uninherited())
            # An ending thread writes to each CPU's ring, and would race with that CPU's samples.
            for cpu in cpus:
                faults_bytes = self._ring_bytes(cpu, FAULTS_RING_BYTES)
                event = open_page_faults(cpu, self.sees_kernel, faults_bytes // 4)
                opened.callback(os.close, event)
                rings.append(opened.enter_context(_map(event, faults_bytes)))
                poll.register(event, select.EPOLLIN | select.EPOLLET)
        self._pump = Pump(rings, mmap.PAGESIZE, copy_bytes, rest_ns)
        opened.callback(os.close, bell := os.eventfd(0))
        poll.register(bell, select.EPOLLIN)
        thread = threading.Thread(target=self._pump.run, args=[poll.fileno()], name="pump")
        thread.start()
        opened.callback(thread.join)
        opened.callback(os.eventfd_write, bell, 1)
        opened.callback(self._pump.stop)

    def _ring_bytes(self, cpu: int, usual: int) -> int:
        return max(usual // 4, mmap.PAGESIZE) if cpu in self._unlikely else usual

    def _open_clock(self, tid: int, cpu: int, copy_bytes: int, wake_bytes: int) -> int:
        try:
            return open_cpu_clock(tid, cpu, PERIOD_NS, self.sees_kernel, copy_bytes, wake_bytes)
        except PermissionError:
            if not self.sees_kernel:
                raise
            self.sees_kernel = False
            return self._open_clock(tid, cpu, copy_bytes, wake_bytes)

    def prepare(self, environment: dict[str, str]) -> None:
        if self.timers:
            self.timers.prepare(environment)

    def drain(self, decoder: Decoder, last: bool) -> None:
        decoder.drain_pump(self._pump)
        if self.timers:
            self.timers.drain(decoder, last)

    def cpu_ns(self) -> int:
        return sum(int.from_bytes(os.read(event, 8), "little") for event in self._clocks)

    def close(self) -> None:
        self._clocks = []
        self._opened.close()
        if self.timers:
            self.timers.close()

    def finish(self, evidence: Evidence) -> None:
        super().finish(evidence)
        evidence.kernel_names = kernel_names


def _map(event: int, size: int) -> mmap.mmap:
    try:
        return mmap.mmap(event, mmap.PAGESIZE + size)
    except PermissionError as error:
        raise _NoRoomToLock(*error.args) from error


def choose(request: Request) -> Start:
    if pid := request.pid:
        return lambda supplies: attach(pid, supplies.decoder)
    return lambda supplies: open_sampler(
        supplies.scratch, request.stacks, supplies.most_ring_bytes, request.node_ranks
    )


def open_sampler(
    scratch: Path, stacks: bool, most_ring_bytes: int = UNLIMITED, ranks: int = 1
) -> Sampler:
    """Open perf events, or else the timers."""
    try:
        events = PerfEvents(stacks=stacks, most_ring_bytes=most_ring_bytes, ranks=ranks)
    except OSError:
        return Timers(scratch, stacks)
    if stacks and not events.sees_kernel:  # for the lines that the kernel's time is owed to
        with ExitStack() as undo:
            undo.callback(events.close)
            events.timers = Timers(scratch, stacks, kernel_only=True)
            undo.pop_all()
    return events


def sees_kernel() -> bool:
    """Try perf events, and say whether they sample the kernel too. Raises Denied."""
    try:
        (events := PerfEvents()).close()
    except _NoRoomToLock as refusal:
        raise Denied(_NO_ROOM, remedy(refusal)) from refusal
    except OSError as refusal:
        raise Denied(
            f"perf_event_open is refused ({refusal.strerror})", remedy(refusal)
        ) from refusal
    return events.sees_kernel


def attach(pid: int, decoder: Decoder) -> PerfEvents:
    """Sample a live process and its children, and tell the decoder what they already have."""
    # There is an event for each thread and CPU, and Intel PT may have locked the user's share.
    for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_MEMLOCK):
        _, most = resource.getrlimit(kind)
        resource.setrlimit(kind, (most, most))
    threads = []
    for member in family(pid):
        with suppress(OSError):
            for task in Path(f"/proc/{member}/task").iterdir():
                name = (task / "comm").read_text(errors="replace").removesuffix("\n")
                decoder.add_thread(member, int(task.name), name)
                threads.append(int(task.name))
    try:
        events = PerfEvents(threads, stacks=decoder.calls is not None)
    except _NoRoomToLock as refusal:
        raise Denied(f"cannot attach to process {pid}: {_NO_ROOM}", remedy(refusal)) from refusal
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
    if isinstance(refusal, _NoRoomToLock):
        return more_locked_memory()
    if refusal.errno == errno.EMFILE:
        return "raise `ulimit -n` to more than three times the number of CPUs"
    return perf_remedy(refusal)
