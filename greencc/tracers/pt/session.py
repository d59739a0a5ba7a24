"""Records Intel PT with `perf record`, attached to a program that stays greencc's own child."""

import os
import socket
import threading
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greencc.base.cleanup import scratch_file, scratch_folder
from greencc.base.errors import Absent, BadInput, Broken, Denied, Failed, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.base.processes import family
from greencc.base.words import quantity
from greencc.core.branches import read_tsc
from greencc.tracers.locked_memory import read_limits
from greencc.tracers.perf_events import sees_kernel
from greencc.tracers.pt.buffers import plan_buffers
from greencc.tracers.pt.caps import decoding_caps, trace_cap
from greencc.tracers.pt.perf import find_perf, readable
from greencc.tracers.pt.recorder import Recorder, start_recorder
from greencc.tracers.pt.trace import TRACE_CUT, Trace
from greencc.tracers.pt.windows import Windows
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tools import Tool
from greencc.tracers.tracer import Evidence, Start, Supplies, Tracer, sparing_samples

_FIRST_TO_PAUSE_ONE_EVENT = (5, 12)
# NTP changes the rate of CLOCK_MONOTONIC, so one comparison with the TSC does not last.
_CLOCK_SECONDS = 1.0
_GO, _STOP = b"g", b"s"
_REFUSED = 125
_TRACE_ALL = "use `--tracer pt` to trace all of it"
_NOTHING = (
    "Intel PT recorded none of the program",
    ("A set-user-ID program cannot be traced; for any other, see `greencc doctor`"),
)


def find_pt() -> Tool:
    """Return the perf to record with. Raises Unavailable."""
    if not Path(sysfs_root(), "bus/event_source/devices/intel_pt").is_dir():
        raise Absent(
            "this machine has no Intel PT",
            "use an Intel CPU from Broadwell on, outside a virtual machine, or --tracer valgrind",
        )
    try:
        perf = find_perf()
    except Unavailable as problem:
        cause = f"Intel PT needs perf, and {problem.cause}"
        raise Broken(cause, problem.remedy) from problem
    if perf.version < _FIRST_TO_PAUSE_ONE_EVENT:
        raise Broken(f"{perf} cannot pause Intel PT", "install 5.12 or later")
    try:
        sees_kernel()
    except Denied as refusal:
        raise refusal.within("Intel PT cannot start, since ") from None
    return perf


def choose(request: Request) -> Start:
    perf = find_pt()
    # perf takes no list of CPUs beside a process, so each rank's would have buffers on all.
    if request.node_ranks > 1 and request.tracer != Tracing.PT:
        raise Absent("ranks that share a node are sampled", "use `--tracer pt` to trace them")
    return partial(Session, perf, request)


class Session(Tracer):
    """It starts before any sampler: perf would inherit the sampler's events, and be sampled."""

    def __init__(self, perf: Tool, request: Request, supplies: Supplies) -> None:
        self._perf, self._request, self._supplies = perf, request, supplies
        self._path = supplies.files.enter_context(scratch_folder()) / "perf.data"
        self._everything = request.tracer == Tracing.PT
        """It was asked for by name, so tracing never pauses and no program starts without it."""
        plan = plan_buffers(read_limits(), request.stacks, self._everything, request.node_ranks)
        self._tries, supplies.most_ring_bytes = plan.tries, plan.ring_bytes
        self._cap_bytes = trace_cap(self._path.parent, self._everything, request.node_ranks)
        self._cut: Notice | None = None
        """Why the trace ends before the program does."""
        self._clock: list[tuple[int, int]] = []
        self._paused = False
        self._failure: GreenccError | None = None
        """Why perf did not start."""
        self._ours, self._theirs = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="greencc-pt")
        self._thread.start()
        self.before_exec = self._hold
        # perf follows only the children that a process starts from now on.
        self._misses_children = bool(request.pid and family(request.pid)[1:])
        if request.pid:
            self._attach(request.pid)

    def _attach(self, pid: int) -> bool:
        """Wait until a process is being traced, or cannot be. False if it should not go on."""
        self._theirs.send(pid.to_bytes(4, "little"))
        return self._theirs.recv(1) == _GO

    def _hold(self) -> None:
        self._ours.close()  # or the wait would outlive greencc
        if not self._attach(os.getpid()):
            os._exit(_REFUSED)

    def check(self) -> None:
        if self._failure and self._everything:
            raise self._failure

    def close(self) -> None:
        self._theirs.shutdown(socket.SHUT_WR)
        self._thread.join()
        self._theirs.close()

    def finish(self, evidence: Evidence) -> None:
        if self._failure:
            raise self._failure
        try:
            with sparing_samples(evidence):
                counts = self._supplies.files.enter_context(scratch_file())
                trace = self._decode(counts, evidence.ticks_ns(), from_exec=not self._request.pid)
            if not len(trace.slices):
                raise BadInput(*_NOTHING)
        except BadInput as problem:
            if self._cut:
                raise Failed(self._cut.subject, self._cut.remedy) from problem
            raise
        evidence.tracer, evidence.trace = Tracing.PT, trace
        evidence.counts_libraries = self._everything and not self._cut
        evidence.warnings += [self._cut] if self._cut else []

    def _decode(self, counts: BinaryIO, ticks_ns: np.ndarray, from_exec: bool) -> Trace:
        """The trace, with its times on CLOCK_MONOTONIC as the meter's ticks are."""
        # Imported late, since most machines have no PT and every run pays for imports.
        from greencc.tracers.perf_data import mend, read_perf_data
        from greencc.tracers.pt.decode import decode_perf_data
        from greencc.tracers.pt.reader import Reader

        mend(self._path)
        data = read_perf_data(self._path)
        if not data.has_intel_pt:
            raise BadInput(*_NOTHING)
        monotonic_ns = np.array([time_ns for _, time_ns in self._clock])
        perf_ns = np.array([data.conversion.to_ns(tsc) for tsc, _ in self._clock])
        reader = Reader(counts, _convert(ticks_ns, monotonic_ns, perf_ns).tolist(), from_exec)
        caps = None if self._everything else decoding_caps(self._cap_bytes)
        if reached := decode_perf_data(self._perf, data, reader, caps):
            self._cut = _cut_short(reached, _TRACE_ALL)
        counts.flush()
        trace = reader.finish()
        trace.whole = not (self._paused or self._cut or self._misses_children)
        slices = trace.slices
        for end in ("first_ns", "last_ns"):
            slices[end] = _convert(slices[end], perf_ns, monotonic_ns)
        slices["busy_ns"] = np.minimum(slices["busy_ns"], slices["last_ns"] - slices["first_ns"])
        return trace

    def _serve(self) -> None:
        # A script with no #! line is started twice, the second time through a shell.
        with self._ours:
            while request := self._ours.recv(4):
                pid = int.from_bytes(request, "little")
                try:
                    self._path.unlink(missing_ok=True)  # or perf would keep it, as perf.data.old
                    recorder = start_recorder(
                        self._perf, self._path, pid, self._tries, self._cap_bytes
                    )
                except GreenccError as error:
                    self._failure = error
                    self._supplies.restart()
                    self._ours.send(_STOP if self._everything else _GO)
                    continue
                try:
                    self._follow(recorder)
                finally:
                    recorder.stop()
                    self._compare_clocks()
                self._cut = self._why_cut(recorder)

    def _why_cut(self, recorder: Recorder) -> Notice | None:
        if not recorder.fault:
            return None
        if recorder.size < self._cap_bytes:
            return _cut_short(f"`perf record` failed ({recorder.fault})", "")
        cause = f"perf's file reached its cap of {quantity(self._cap_bytes, 'B')}"
        return _cut_short(cause, "set TMPDIR to a larger disk" if self._everything else _TRACE_ALL)

    def _follow(self, recorder: Recorder) -> None:
        self._compare_clocks()
        self._switch(recorder, not self._request.delay_seconds)
        self._supplies.restart()
        self._ours.send(_GO)
        start = time.monotonic() + self._request.delay_seconds
        windows = None if self._everything else Windows(self._cap_bytes)
        wait = self._request.delay_seconds
        while not readable([self._ours.fileno()], min(wait, _CLOCK_SECONDS)):
            now = time.monotonic() - start
            wait = -now if now < 0 else windows.advance(now, recorder.size) if windows else np.inf
            self._switch(recorder, now >= 0 and (not windows or windows.open))
            if time.monotonic_ns() - self._clock[-1][1] >= _CLOCK_SECONDS * 1e9:
                self._compare_clocks()

    def _switch(self, recorder: Recorder, tracing: bool) -> None:
        self._paused |= not tracing
        recorder.switch(tracing, unless=self._ours.fileno())

    def _compare_clocks(self) -> None:
        tries = [(read_tsc(), time.monotonic_ns(), read_tsc()) for _ in range(5)]
        before, time_ns, after = min(tries, key=lambda reading: reading[2] - reading[0])
        self._clock.append(((before + after) // 2, time_ns))


def _cut_short(cause: str, remedy: str) -> Notice:
    effect = "Intel PT covers only the start of the run, and samples the rest,"
    return Notice(TRACE_CUT, f"{effect} because {cause}", remedy, cause)


def _convert(times_ns: np.ndarray, known: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Convert times from one clock to another, given some moments on both."""
    lead = other - known
    drift = np.interp(times_ns - known[0], known - known[0], lead - lead[0])
    converted: np.ndarray = times_ns + lead[0] + drift.round().astype(np.int64)
    return converted
