"""A `perf record` of Intel PT: its start, its control commands and its end."""

import errno
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import Broken, Denied, Unavailable
from greencc.tracers.locked_memory import more_locked_memory
from greencc.tracers.pt.buffers import Buffers
from greencc.tracers.pt.confinement import confine_recorder
from greencc.tracers.pt.perf import complaint, environment, readable
from greencc.tracers.tools import Tool

TRY_PERF = "see what `perf record -e intel_pt//u true` says"
TIMEOUT_SECONDS = 30.0
_EVENT_NAME = "greencc_pt"
_MOST_SAID_BYTES = 1 << 16


class _NoRoomToLock(Denied):
    pass


class _NoMemory(Broken):
    """Some processors need a trace buffer to be one piece of physical memory."""


class Recorder:
    """It is tracing a process once it has been made. Raises Unavailable or OSError."""

    def __init__(self, perf: Tool, path: Path, pid: int, buffers: Buffers, cap_bytes: int) -> None:
        self.buffers, self._path, self._tracing = buffers, path, True
        self.fault: str | None = None
        """Once it has stopped: what perf said, if it did not end well."""
        command = [perf.path, "record", "-e", f"intel_pt/name={_EVENT_NAME}/u", "-p", str(pid)]
        command += ["-m", "{},{}".format(*buffers), "-o", str(path)]
        command += ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
        with ExitStack() as running:
            self._control, theirs = map(running.enter_context, socket.socketpair())
            self._stderr = running.enter_context(scratch_file())
            # In a session of its own, the terminal's signals are left to the program.
            recording = child(
                [*command, "--control", f"fd:{theirs.fileno()},{theirs.fileno()}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._stderr,
                env=environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                preexec_fn=partial(confine_recorder, cap_bytes),
            )
            self._process = running.enter_context(recording)
            theirs.close()
            if not self._tell("ping"):
                with suppress(subprocess.TimeoutExpired):  # it may close the socket, and then talk
                    self._process.wait(1)
                raise _refusal(self._said() or b"it did not answer")
            self._running = running.pop_all()

    @property
    def size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0

    def switch(self, tracing: bool, unless: int) -> None:
        """Pause or resume, and wait until perf has done so, or `unless` can be read.

        Only the trace pauses: mappings and task switches must be recorded throughout. perf takes a
        command only once it has caught up with its buffers, which may be never.
        """
        if tracing != self._tracing:
            self._tracing = tracing
            self._tell(f"{'enable' if tracing else 'disable'} {_EVENT_NAME}", unless)

    def stop(self) -> None:
        with self._running:
            with suppress(OSError):  # perf ends by itself with the last process that it traces
                self._control.send(b"stop\n")
            try:
                if (status := self._process.wait(TIMEOUT_SECONDS)) < 0:
                    self.fault = f"it got signal {-status}"
                # perf goes on after failing to write a piece of trace, and may then exit with 0.
                elif status or b"failed to write perf data" in self._said():
                    self.fault = complaint(self._said())
            except subprocess.TimeoutExpired:  # `child` then kills it
                self.fault = f"it did not stop within {TIMEOUT_SECONDS:g} s"

    def _tell(self, command: str, *unless: int) -> bool:
        try:
            self._control.send(f"{command}\n".encode())
            ready = readable([self._control.fileno(), *unless], TIMEOUT_SECONDS)
            return self._control.fileno() in ready and b"ack" in self._control.recv(64)
        except OSError:
            return False

    def _said(self) -> bytes:
        self._stderr.seek(0)
        return self._stderr.read(_MOST_SAID_BYTES)


def start_recorder(
    perf: Tool, path: Path, pid: int, tries: Sequence[Buffers], cap_bytes: int
) -> Recorder:
    """Start with the first buffers that the kernel grants perf. Raises Unavailable."""
    try:
        for buffers in tries[:-1]:
            with suppress(_NoRoomToLock, _NoMemory):
                return Recorder(perf, path, pid, buffers, cap_bytes)
        return Recorder(perf, path, pid, tries[-1], cap_bytes)
    except (OSError, subprocess.SubprocessError) as error:
        raise _refusal(str(error).encode()) from error


def _refusal(stderr: bytes) -> Unavailable:
    cause = f"`perf record` could not start Intel PT ({complaint(stderr)})"
    if b"error mapping pages" in stderr:
        return _NoRoomToLock(f"{cause}, even with its smallest buffers", more_locked_memory())
    if b"failed to mmap with %d " % errno.ENOMEM in stderr:
        return _NoMemory(cause, "free some memory")
    # greencc has opened perf events of its own by now, so the usual remedies do not apply.
    return (Denied if b"perf_event_paranoid" in stderr else Broken)(cause, TRY_PERF)
