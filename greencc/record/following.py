"""Keeps up with a running program, and tracks which parts of the run are being measured."""

import os
import time
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from greencc.base.errors import NotStored
from greencc.base.processes import cpu_seconds
from greencc.core.events import Decoder
from greencc.meters.event_energy import EventEnergy
from greencc.meters.meter import Mark, ignore_mark
from greencc.record.held import HeldFiles
from greencc.record.load import busy_ns_by_socket
from greencc.record.program import Target
from greencc.record.recording import Ending, Spool, checkpoint_type
from greencc.record.usage import UsageReader
from greencc.tracers.request import Request, Tracing
from greencc.tracers.sampler import Sampler
from greencc.tracers.tracer import MappedFile, Tracer

# /proc/stat ticks at 10 ms, so shorter windows could not tell other processes from the program.
_WINDOW_NS = 100_000_000
_UNTRACED_WINDOW_NS = 250_000_000
# A record can reach its ring a little after its time stamp, and rings are read one by one.
_SETTLING_NS = 20_000_000
_STACKS_WAIT_NS = 25_000_000
# At the start, and for a while after a stack has outgrown its sample, threads are looked at often.
_HURRIED_WAIT_NS = 5_000_000
_HURRY_NS = 100_000_000
# The meter is read at every update until the program has had no sample for this long.
_ASLEEP_NS = 100_000_000
_LEAST_FREE_BYTES = 4 << 20
_NEVER = 2**62


@dataclass
class Sources:
    samples: Spool
    thread_energy: BinaryIO
    decoder: Decoder
    held: HeldFiles
    tracers: list[Tracer] = field(default_factory=list)
    events: EventEnergy | None = None
    mark_meter: Mark = ignore_mark
    out_of_room: bool = False
    """The window was closed early, while what it had recorded could still be kept."""


class Follower:
    """Measures while both the user's window and the program's own switch are open."""

    def __init__(self, request: Request, sources: Sources, sockets: Mapping[int, int]) -> None:
        self._request, self._sources, self._sockets = request, sources, sockets
        self._socket_count = max(sockets.values()) + 1
        self._window_ns = _UNTRACED_WINDOW_NS if request.tracer == Tracing.NONE else _WINDOW_NS
        sampler = next((tracer for tracer in sources.tracers if isinstance(tracer, Sampler)), None)
        self._calls = sources.decoder.calls if sampler else None
        self._usage = sampler and UsageReader(
            sources.decoder,
            with_switches=not sampler.counts_switches,
            born_after_ns=0 if request.pid else time.clock_gettime_ns(time.CLOCK_BOOTTIME),
        )
        self._began_ns = self._sampled_ns = time.monotonic_ns()
        self._checkpoints = array("q")
        self._checkpoint_ns = self._files_held = 0
        self._measuring = not request.delay_seconds
        # Only samples have a use for every update, and not where it shows other ranks' work too.
        self._wants_updates = sampler is not None and request.node_ranks == 1
        self._polls_fast = self._wants_updates and self._measuring
        self._switch: bool | None = None
        self._cpu_seconds = np.zeros(2)
        """User and system time of the spans that have ended, less the start of the open one."""
        self.partial = bool(request.delay_seconds or request.pid)
        """Some of the program's life was not measured."""
        if request.pid and self._measuring:
            self._cpu_seconds -= cpu_seconds(request.pid)
        if self._usage:
            self._usage.read_all()
        sources.decoder.switch(self._measuring, 0)
        self.started_at = time.time()
        self._checkpoint()

    def restart(self) -> None:
        """Leave out the time so far, in which a tracer was being attached."""
        del self._checkpoints[:]
        self.started_at, self._sampled_ns = time.time(), time.monotonic_ns()
        self._checkpoint()

    @property
    def checkpoints(self) -> np.ndarray:
        return np.frombuffer(self._checkpoints, checkpoint_type(self._socket_count))

    def follow(self, target: Target) -> Ending:
        """Until the program ends, or the window does."""
        request, tracers = self._request, self._sources.tracers
        opens_ns = self._checkpoint_ns + round(request.delay_seconds * 1e9)
        duration = request.duration_seconds
        closes_ns = _NEVER if duration is None else opens_ns + round(duration * 1e9)
        failure = None
        while True:
            now = time.monotonic_ns()
            due_ns = min(
                self._checkpoint_ns + self._window_ns, opens_ns if now < opens_ns else closes_ns
            )
            ended = target.wait(max(min(due_ns - now, self._longest_wait_ns(now)), 0) / 1e9)
            now = time.monotonic_ns()
            if ended or now >= closes_ns or self._sources.out_of_room:
                break
            try:
                for switch in (switch for tracer in tracers for switch in tracer.requests()):
                    if switch and self._switch is None:
                        self._discard(target)
                    self._switch = switch
                    self._set_measuring(target, switch and now >= opens_ns)
                self._set_measuring(target, self._switch is not False and now >= opens_ns)
                if now >= self._checkpoint_ns + self._window_ns:
                    self._checkpoint()
                    if self._usage:
                        self._usage.read_some()
                    self._sources.out_of_room = self._measuring and _is_nearly_full(
                        self._sources.samples
                    )
                self._gather(_SETTLING_NS)
                self._pace_meter(now)
            except OSError as error:
                failure, self._checkpoint_ns = error, now  # the program is left to finish its work
        self.partial |= target.ending is None
        try:
            if not self._measuring:
                self._checkpoint()
            self._set_measuring(target, False, last=True)
            self._sources.samples.flush()
            self._sources.thread_energy.flush()
        except OSError as error:
            failure = failure or error
        if failure:
            raise NotStored(
                f"cannot keep the samples: {failure.strerror}", "set TMPDIR to a larger disk"
            )
        user, system = self._cpu_seconds.tolist()
        system = min(max(system, 0), max(user + system, 0))  # the two are divided by coarse ticks
        total = max(float(self._cpu_seconds.sum()), 0)
        ending = target.ending or Ending(None, 0, 0)
        return replace(ending, user_seconds=total - system, system_seconds=system)

    def _longest_wait_ns(self, now_ns: int) -> int:
        if not self._calls:
            return self._window_ns
        hurried = now_ns < max(self._began_ns, self._calls.last_starved_ns) + _HURRY_NS
        return _HURRIED_WAIT_NS if hurried else _STACKS_WAIT_NS

    def _pace_meter(self, now_ns: int) -> None:
        fast = self._wants_updates and self._measuring and now_ns < self._sampled_ns + _ASLEEP_NS
        if fast != self._polls_fast:
            self._polls_fast = fast
            self._sources.mark_meter(fast)

    def _set_measuring(self, target: Target, measuring: bool, last: bool = False) -> None:
        """The work of switching is done outside the measured time."""
        if measuring == self._measuring:
            return
        self.partial |= not last
        if not measuring:
            self._checkpoint(measuring)
        used = target.cpu_seconds()
        self._cpu_seconds += np.negative(used) if measuring else used
        for tracer in self._sources.tracers:
            tracer.switch(measuring)
        self._gather(0, last)
        if self._usage:
            self._usage.read_all()
        self._measuring = measuring
        self._sources.decoder.switch(measuring, time.monotonic_ns())
        if measuring:
            self._sampled_ns = time.monotonic_ns()  # a window may be over before its samples show
            self._pace_meter(self._sampled_ns)
            self._checkpoint()

    def _discard(self, target: Target) -> None:
        self._set_measuring(target, False)
        self._cpu_seconds[:] = 0
        self._sources.decoder.clear()
        for tracer in self._sources.tracers:
            tracer.discard()
        self.checkpoints["measuring"] = 0

    def _checkpoint(self, measuring: bool | None = None) -> None:
        self._checkpoint_ns = time.monotonic_ns()
        self._sources.mark_meter(self._polls_fast)
        busy = busy_ns_by_socket(self._sockets)
        self._checkpoints.extend(
            [
                self._checkpoint_ns,
                self._measuring if measuring is None else measuring,
                max((tracer.cpu_ns() for tracer in self._sources.tracers), default=0),
                *(busy.get(socket, 0) for socket in range(self._socket_count)),
            ]
        )

    def _gather(self, settling_ns: int, last: bool = False) -> None:
        sources, now = self._sources, time.monotonic_ns()
        for tracer in sources.tracers:
            tracer.drain(sources.decoder, last)
        samples = sources.decoder.take_samples(now - settling_ns, is_live=not last)
        if samples:
            self._sampled_ns = now
        for file in sources.decoder.files[self._files_held :]:
            sources.held.hold(MappedFile(*file), sources.decoder.mappers[self._files_held])
            self._files_held += 1
        energy = sources.events.take(last) if sources.events else b""
        if self._measuring:
            sources.samples.write(samples)
            sources.thread_energy.write(energy)


def _is_nearly_full(spool: Spool) -> bool:
    disk = os.fstatvfs(spool.fileno())
    free_blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return disk.f_blocks > 0 and free_blocks * disk.f_frsize < _LEAST_FREE_BYTES
