"""Records Intel PT with `perf record`, attached to a program that stays greencc's own child."""

import errno
import os
import resource
import select
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greencc.base.cleanup import child, scratch_file, scratch_folder
from greencc.base.errors import Absent, Broken, Denied, Failed, Unavailable
from greencc.base.paths import sysfs_root
from greencc.core.branches import read_tsc
from greencc.tracers.perf_events import remedy, sees_kernel
from greencc.tracers.pt.perf import complaint, environment, find_perf
from greencc.tracers.pt.trace import Trace
from greencc.tracers.pt.windows import Windows
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tools import Tool
from greencc.tracers.tracer import Evidence, Start, Supplies, Tracer

_EVENT_NAME = "greencc_pt"
_FIRST_TO_PAUSE_ONE_EVENT = (5, 12)
_TIMEOUT_SECONDS = 30
# NTP changes the rate of CLOCK_MONOTONIC, so one comparison with the TSC does not last.
_CLOCK_SECONDS = 1.0
_GO, _STOP = b"g", b"s"
_REFUSED = 125
_DATA_PAGES, _FEWEST_TRACE_PAGES, _MOST_TRACE_PAGES = 32, 32, 1024
# Of the 129 pages that a user may lock on each CPU, what the sampler and perf's other ring leave.
_SPARE_PAGES = 129 - 2 * (_DATA_PAGES + 1)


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
    return partial(Session, find_pt(), request)


class Session(Tracer):
    """It starts before any sampler: perf would inherit the sampler's events, and be sampled."""

    def __init__(self, perf: Tool, request: Request, supplies: Supplies) -> None:
        self._perf, self._request, self._supplies = perf, request, supplies
        self._path = supplies.files.enter_context(scratch_folder()) / "perf.data"
        self._everything = request.tracer == Tracing.PT
        """It was asked for by name, so tracing never pauses and no program starts without it."""
        self._clock: list[tuple[int, int]] = []
        self._paused = False
        self._failure: Unavailable | None = None
        """Why perf did not start."""
        self._ours, self._theirs = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="greencc-pt")
        self._thread.start()
        self.before_exec = self._hold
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
        counts = self._supplies.files.enter_context(scratch_file())
        trace = self._decode(counts, evidence.ticks_ns(), from_exec=not self._request.pid)
        if not len(trace.slices):
            raise Failed("Intel PT recorded none of the program", "set-user-ID ones are not traced")
        evidence.tracer, evidence.trace = Tracing.PT, trace
        evidence.counts_libraries = self._everything

    def _decode(self, counts: BinaryIO, ticks_ns: np.ndarray, from_exec: bool) -> Trace:
        """The trace, with its times on CLOCK_MONOTONIC as the meter's ticks are."""
        # Imported late, since most machines have no PT and every run pays for imports.
        from greencc.tracers.perf_data import read_perf_data
        from greencc.tracers.pt.decode import decode_perf_data
        from greencc.tracers.pt.reader import Reader

        data = read_perf_data(self._path)
        monotonic_ns = np.array([time_ns for _, time_ns in self._clock])
        perf_ns = np.array([data.conversion.to_ns(tsc) for tsc, _ in self._clock])
        reader = Reader(counts, _convert(ticks_ns, monotonic_ns, perf_ns).tolist(), from_exec)
        decode_perf_data(self._perf, data, reader)
        trace = reader.finish()
        trace.whole = not self._paused
        slices = trace.slices
        for end in ("first_ns", "last_ns"):
            slices[end] = _convert(slices[end], perf_ns, monotonic_ns)
        slices["busy_ns"] = np.minimum(slices["busy_ns"], slices["last_ns"] - slices["first_ns"])
        return trace

    def _serve(self) -> None:
        # A script with no #! line is started twice, the second time through a shell.
        with self._ours:
            while request := self._ours.recv(4):
                try:
                    recorder = _Recorder(self._perf, self._path, int.from_bytes(request, "little"))
                except (Unavailable, OSError) as error:
                    self._failure = (
                        _failure(str(error).encode()) if isinstance(error, OSError) else error
                    )
                    self._supplies.restart()
                    self._ours.send(_STOP if self._everything else _GO)
                    continue
                try:
                    self._follow(recorder)
                finally:
                    recorder.stop()
                    self._compare_clocks()

    def _follow(self, recorder: "_Recorder") -> None:
        self._compare_clocks()
        self._switch(recorder, not self._request.delay_seconds)
        self._supplies.restart()
        self._ours.send(_GO)
        start = time.monotonic() + self._request.delay_seconds
        windows = None if self._everything else Windows()
        wait = self._request.delay_seconds
        while not select.select([self._ours], [], [], min(wait, _CLOCK_SECONDS))[0]:
            now = time.monotonic() - start
            wait = -now if now < 0 else windows.advance(now, recorder.size) if windows else np.inf
            self._switch(recorder, now >= 0 and (not windows or windows.open))
            if time.monotonic_ns() - self._clock[-1][1] >= _CLOCK_SECONDS * 1e9:
                self._compare_clocks()

    def _switch(self, recorder: "_Recorder", tracing: bool) -> None:
        self._paused |= not tracing
        recorder.switch(tracing)

    def _compare_clocks(self) -> None:
        tries = [(read_tsc(), time.monotonic_ns(), read_tsc()) for _ in range(5)]
        before, time_ns, after = min(tries, key=lambda reading: reading[2] - reading[0])
        self._clock.append(((before + after) // 2, time_ns))


class _Recorder:
    """A `perf record` that is tracing a process once it has been made."""

    def __init__(self, perf: Tool, path: Path, pid: int) -> None:
        self._path, self._tracing, self._running = path, True, ExitStack()
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_TIMEOUT_SECONDS)
        command = [perf.path, "record", "-e", f"intel_pt/name={_EVENT_NAME}/u", "-p", str(pid)]
        command += ["-m", f"{_DATA_PAGES},{_trace_pages()}", "-o", str(path)]
        command += ["--control", f"fd:{theirs.fileno()},{theirs.fileno()}"]
        command += ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        with scratch_file() as stderr:
            # In a session of its own, the terminal's signals are left to the program.
            recording = child(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env=environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            with theirs:
                self._process = self._running.enter_context(recording)
            if not self._tell("ping"):
                self.stop()
                stderr.seek(0)
                raise _failure(stderr.read())

    @property
    def size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def switch(self, tracing: bool) -> None:
        """Only the trace pauses. Mappings and task switches must be recorded throughout."""
        if tracing != self._tracing:
            self._tracing = tracing
            self._tell(f"{'enable' if tracing else 'disable'} {_EVENT_NAME}")

    def stop(self) -> None:
        with self._control, self._running:
            with suppress(OSError):  # perf ends by itself with the last process that it traces
                self._control.send(b"stop\n")
            with suppress(subprocess.TimeoutExpired):  # `child` then kills it
                self._process.wait(_TIMEOUT_SECONDS)

    def _tell(self, command: str) -> bool:
        try:
            self._control.send(f"{command}\n".encode())
            return b"ack" in self._control.recv(64)
        except OSError:
            return False


def _failure(stderr: bytes) -> Unavailable:
    cause = f"`perf record` could not start Intel PT ({complaint(stderr)})"
    if b"perf_event_mlock_kb" in stderr:
        return Denied(cause, "raise `ulimit -l`")
    if b"perf_event_paranoid" in stderr:
        return Denied(cause, remedy(OSError(errno.EACCES, "")))
    return Broken(cause, "see what `perf record -e intel_pt//u true` says")


def _trace_pages() -> int:
    """The largest buffer for each CPU that may be locked in memory. It is a power of two."""
    limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    if not os.geteuid() or limit == resource.RLIM_INFINITY:
        return _MOST_TRACE_PAGES
    pages = _SPARE_PAGES + limit // resource.getpagesize() // (os.cpu_count() or 1)
    return min(max(1 << pages.bit_length() - 1, _FEWEST_TRACE_PAGES), _MOST_TRACE_PAGES)


def _convert(times_ns: np.ndarray, known: np.ndarray, other: np.ndarray) -> np.ndarray:
    """From one clock to another, given some moments on both."""
    lead = other - known
    drift = np.interp(times_ns - known[0], known - known[0], lead - lead[0])
    converted: np.ndarray = times_ns + lead[0] + drift.round().astype(np.int64)
    return converted
