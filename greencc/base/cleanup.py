"""Leaves no temporary and no process behind, however greencc ends.

`with` blocks clean up after errors and catchable signals. For SIGKILL, a shell in a session of its
own holds a list of what is left to do, and does it when its pipe from greencc closes.
"""

import atexit
import fcntl
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from greencc.base.errors import GreenccError, NotStored

# Each line replaces the last. One that was cut short has no newline, so `read` drops it.
_JANITOR = """trap '' HUP INT TERM; nl='\n'
while IFS= read -r line; do todo=$line; done; eval "$todo"
"""
_STOPS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_ABANDONED_SECONDS = 60
# A folder is renamed first, or a daemon could add files to it as fast as they were removed.
_GOING = "~"
_deferred: list[int] | None = None


class Stopped(KeyboardInterrupt):
    """A signal asked greencc to end."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def stoppable() -> Iterator[None]:
    """Inside this, SIGTERM and SIGHUP unwind the stack as Ctrl-C does."""

    def stop(number: int, _: object) -> None:
        if _deferred is None:
            raise Stopped(number)
        _deferred.append(number)

    with ExitStack() as undo:
        for number in _STOPS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off `Stopped`. Blocking the signals would not do, since children inherit that."""
    global _deferred
    if _deferred is not None or threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    _deferred = arrived
    try:
        yield
    finally:
        _deferred = None
        if arrived:
            raise Stopped(arrived[0])


class _Janitor:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._tasks: list[str] = []
        self._shell: subprocess.Popen[bytes] | None = None
        atexit.register(self._dismiss)

    def add(self, task: str) -> None:
        with uninterrupted(), self._lock:
            self._tasks.insert(0, task)
            self._tell()

    def remove(self, task: str) -> None:
        with uninterrupted(), self._lock:
            self._tasks.remove(task)
            self._tell()
            if not self._tasks:
                self._dismiss()

    def _tell(self) -> None:
        with suppress(OSError):  # without a shell, only the cover for SIGKILL is lost
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-c", _JANITOR],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])},
                start_new_session=True,
            )
            assert self._shell.stdin
            line = "; ".join(self._tasks).replace("\n", "'\"$nl\"'")
            unsent = os.fsencode(f"{line}\n")
            while unsent:
                unsent = unsent[self._shell.stdin.write(unsent) :]

    def _dismiss(self) -> None:
        shell, self._shell = self._shell, None
        if shell:
            shell.communicate()


_janitor = _Janitor()


@contextmanager
def killed_with_us(pid: int) -> Iterator[None]:
    """If greencc is killed inside this, kill a process, or the group `-pid`."""
    task = f"kill -9 {pid}"
    _janitor.add(task)
    try:
        yield
    finally:
        _janitor.remove(task)


@contextmanager
def child(command: Any, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A `Popen` that outlives neither the block nor greencc, so wait for it inside the block.

    With `start_new_session`, the same goes for all that it starts.
    """
    with ExitStack() as stack:
        with uninterrupted():
            process = stack.enter_context(subprocess.Popen(command, **options))
            group = options.get("start_new_session", False)
            stack.enter_context(killed_with_us(-process.pid if group else process.pid))
            stack.callback(_kill_group if group else subprocess.Popen.kill, process)
        yield process


def captured(command: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
    """Run a command with no input and keep its output. Nothing that it starts outlives it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with child(command, start_new_session=True, **pipes, **options) as process:
        stdout, stderr = map(os.fsdecode, process.communicate())
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _kill_group(leader: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Whatever is at `path` is removed on leaving this."""
    here, moved = (shlex.quote(os.path.abspath(path) + end) for end in ("", _GOING))
    remove = f"rm -rf {here} {moved}"
    task = f"mv {here} {moved}; {remove} || {{ chmod -R u+rwX {moved}; {remove}; }}"
    _janitor.add(task)
    try:
        yield path
    finally:
        _remove(path)
        _janitor.remove(task)  # not reached if a second signal cuts the removal short


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """A folder that only this user can enter, in `parent` or else in TMPDIR."""
    # Machines may share a TMPDIR without seeing each other's locks.
    prefix = f"greencc-{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
    with ExitStack() as stack:
        try:
            parent = os.path.realpath(parent or tempfile.gettempdir())
            _sweep(parent, prefix)
            folder = stack.enter_context(temporary(Path(parent, prefix + os.urandom(6).hex())))
            folder.mkdir(0o700)
        except OSError as error:
            raise _no_scratch(error) from error
        with suppress(OSError):
            stack.enter_context(_locked(folder))
        yield folder


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """A file with no name. What could not be flushed to it by the end no longer matters."""
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    except OSError as error:
        raise _no_scratch(error) from error
    try:
        yield file
    finally:
        with suppress(OSError):
            file.close()


def _no_scratch(error: OSError) -> GreenccError:
    return NotStored(
        f"cannot make temporary files: {error.strerror}",
        "set TMPDIR to a folder that has room and that you can write to",
    )


def _sweep(parent: str, prefix: str) -> None:
    """Remove this user's folders whose janitor died too, as when a whole cgroup is killed."""
    ours = re.compile(prefix + "[0-9a-f]{12}" + f"{_GOING}*")
    with suppress(OSError):
        for path in (Path(parent, name) for name in os.listdir(parent) if ours.fullmatch(name)):
            with suppress(OSError):
                status = path.lstat()
                old = status.st_mtime < time.time() - _ABANDONED_SECONDS
                if old and status.st_uid == os.geteuid():
                    with _locked(path):
                        _remove(path)


def _locked(folder: Path) -> AbstractContextManager[object]:
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return stack.pop_all()


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        with suppress(OSError):
            path.unlink()
        return
    with suppress(OSError):
        path = path.rename(f"{path}{_GOING}")
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # a build may have left a read-only folder
        for folder, inner, _ in os.walk(path):
            for name in inner:
                with suppress(OSError):
                    if not os.path.islink(place := os.path.join(folder, name)):
                        os.chmod(place, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def stop_status(stop: BaseException) -> int:
    """Return the status to exit with after an interrupt."""
    return 128 + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
