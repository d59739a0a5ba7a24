"""Starts the user's program, or finds it running, and waits for it, staying out of its way."""

import ctypes
import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from greencc.base.cleanup import killed_with_us
from greencc.base.errors import Absent, Failed
from greencc.base.notices import Notice
from greencc.base.processes import TICK_NS, cpu_seconds, process_file, status_fields
from greencc.base.words import listed
from greencc.record.recording import Ending
from greencc.record.signals import FORWARDED, INTERRUPTS, Signals
from greencc.tracers.request import Request

_QUERY_PERSONALITY, _NO_RANDOM_ADDRESSES = -1, 0x40000
_START_FIELD = 19
_TRIM_SECONDS = 0.05  # between looks at a stderr that is growing fast
_GRACE_SECONDS = 0.05  # for those that the program told to end as it ended


class Attached:
    """A process that was already running. Signals end the recording and are not passed on."""

    def __init__(self, pid: int, signals: Signals) -> None:
        self.ending: Ending | None = None
        self._pid, self._signals = pid, signals
        try:
            words = process_file(pid, "cmdline").removesuffix(b"\0").split(b"\0")
        except OSError as error:
            raise Absent(f"there is no process {pid}", "look up its id with ps") from error
        self.command = [os.fsdecode(word) for word in words]

    def wait(self, seconds: float) -> bool:
        """Wait for a signal or for the time. Return True once there is no more to record."""
        self._signals.take(min(seconds, 0.1))
        try:
            gone = status_fields(self._pid)[0] == b"Z" and status_fields(self._pid)[17] == b"1"
        except (OSError, IndexError):
            gone = True
        return gone or self._signals.interrupted

    def cpu_seconds(self) -> tuple[float, float]:
        return cpu_seconds(self._pid)


class Program:
    """One that has no streams of ours gets a session of its own, so all of it can be stopped."""

    def __init__(
        self, request: Request, signals: Signals, before_exec: Callable[[], None] | None = None
    ) -> None:
        self._signals, self._stderr = signals, request.stderr
        self.ending: Ending | None = None
        self._early: list[int] = []
        placement = _openmp_placement(request.cpus) if request.cpus else {}
        folder = {"PWD": request.folder} if request.folder else {}
        request = replace(request, environment={**placement, **request.environment, **folder})
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, the status is lost
        # The program inherits the signal mask, so it is lifted for a moment.
        handlers = {
            number: signal.signal(number, lambda number, _: self._early.append(number))
            for number in (*FORWARDED, signal.SIGIO)
            if signal.getsignal(number) is not signal.SIG_IGN
        }
        held = signal.pthread_sigmask(signal.SIG_SETMASK, signals.mask)
        try:
            with _inheritance(request):
                self._process = _start(request, before_exec)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)
            for number, handler in handlers.items():
                signal.signal(number, handler)
        self._address = -self._process.pid if request.discard_output else self._process.pid
        self._guard = ExitStack()
        self._guard.enter_context(killed_with_us(self._address))

    def close(self) -> None:
        if self.ending is None or (self._signals.interrupted and self._address < 0):
            self._send(signal.SIGKILL)
            self._process.wait()
        self._guard.close()

    def _send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(self._address, number)

    def wait(self, seconds: float) -> bool:
        while self._early:
            number = self._early.pop()
            self._signals.interrupted |= number in INTERRUPTS
            if number in FORWARDED:
                self._send(number)
            seconds = 0
        if not self._has_ended():
            if self._stderr and self._stderr.trim():
                seconds = min(seconds, _TRIM_SECONDS)
            sent = self._signals.take(seconds)
            if sent and sent.si_signo in FORWARDED:
                pid = self._process.pid
                if not self._signals.reached(sent, pid) and sent.si_pid != pid:
                    self._send(sent.si_signo)
            else:
                self._has_ended()
        return self.ending is not None

    def cpu_seconds(self) -> tuple[float, float]:
        if self.ending:
            return self.ending.user_seconds, self.ending.system_seconds
        return cpu_seconds(self._process.pid)

    def _has_ended(self) -> bool:
        if self.ending is None:
            pid, status, usage = os.wait4(self._process.pid, os.WNOHANG)
            if pid:
                code = self._process.returncode = os.waitstatus_to_exitcode(status)
                code, faults = code if code >= 0 else 128 - code, usage.ru_minflt + usage.ru_majflt
                self.ending = Ending(code, usage.ru_utime, usage.ru_stime, faults)
        return self.ending is not None


Target = Program | Attached


def survivors_warning(
    born_after_ns: int, sampled: Mapping[int, str], folder: Path
) -> Notice | None:
    """Name the processes that a program left running, such as a child that became a daemon.

    Ours are those that were sampled, or whose environment names the recorder's folder.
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


@contextmanager
def _inheritance(request: Request) -> Iterator[None]:
    """Take on, for a moment, the settings that the program is to inherit."""
    with ExitStack() as undo:
        if request.cpus:
            undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, request.cpus)
        if request.no_aslr:
            personality = ctypes.CDLL(None).personality
            before = personality(_QUERY_PERSONALITY)
            undo.callback(personality, before)
            personality(before | _NO_RANDOM_ADDRESSES)
        yield


def _openmp_placement(cpus: list[int]) -> dict[str, str]:
    return {"OMP_PLACES": ",".join(f"{{{cpu}}}" for cpu in cpus), "OMP_PROC_BIND": "close"}


def _start(request: Request, before_exec: Callable[[], None] | None) -> "subprocess.Popen[bytes]":
    try:
        # Naming a folder keeps Python from posix_spawn, which leaves two signals ignored.
        folder = request.folder or (os.curdir if os.access(os.curdir, os.X_OK) else None)
        stream = subprocess.DEVNULL if request.discard_output else None
        return subprocess.Popen(
            request.command,
            stdin=stream,
            stdout=stream,
            stderr=request.stderr.descriptor if request.stderr else None,
            env=request.environment,
            close_fds=False,
            cwd=folder,
            start_new_session=request.discard_output,
            preexec_fn=before_exec,
        )
    except OSError as error:
        name = request.command[0]
        if error.errno == errno.ENOEXEC and _is_text(request.locate(name)):
            return _start(replace(request, command=["/bin/sh", *request.command]), before_exec)
        if error.errno != errno.ENOENT:
            remedy = "name a program for this machine that has execute permission"
            why = "it is a folder" if os.path.isdir(request.locate(name)) else error.strerror
            raise Failed(f"cannot run {name}: {why}", remedy, 126) from error
        remedy = "check the name and PATH"
        if os.path.isfile(request.locate(name)):
            remedy = "its interpreter is missing" if "/" in name else f"write it as ./{name}"
        raise Failed(f"cannot run {name}: not found", remedy, 127) from error


def _is_text(path: str) -> bool:
    """Shells run an executable text file as a script even with no #! line."""
    try:
        with open(path, "rb") as file:
            return b"\0" not in file.read(256)
    except OSError:
        return False
