"""Starts and stops child processes. `subprocess` would double the driver's start-up time."""

import os

from greencc.driver.plan import Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import NoReturn
else:
    import _signal as signal  # `signal` only adds enums, and importing those is slow

# Python ignores these, and its children would inherit that.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_INTERRUPTS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_TUNABLES = "GLIBC_TUNABLES"
# LLVM makes and frees many small objects, and a short compile spends long in page faults.
_FOR_MALLOC = ("hugetlb=1", f"top_pad={4 << 20}", "tcache_count=1000", "mxfast=0")


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


class Children:
    """Inside this context an interrupt raises Interrupted. No child outlives the context."""

    def __init__(self) -> None:
        self._running: set[int] = set()
        self._signals = [n for n in _INTERRUPTS if signal.getsignal(n) != signal.SIG_IGN]

    def __enter__(self) -> "Children":
        for number in self._signals:
            signal.signal(number, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_all()
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)

    def start(self, step: Step, streams: dict[int, int] | None = None) -> int:
        """Start `step`. `streams` maps its descriptors to ours."""
        # An interrupt must not fall between starting a child and noting it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
        try:
            pid = os.posix_spawn(
                step.arguments[0],
                step.arguments,
                _environment(step),
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, to) for to, fd in (streams or {}).items()],
                setsigdef=_IGNORED_BY_PYTHON,
                setsigmask=mask,
            )
            self._running.add(pid)
            return pid
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def wait(self, pid: int) -> int:
        """The child's exit status, or minus the signal that killed it."""
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)  # keeps the id ours until it is forgotten
        self._running.remove(pid)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def stop_all(self) -> None:
        for pid in self._running:
            os.kill(pid, signal.SIGTERM)
        for pid in list(self._running):
            self.wait(pid)

    def _interrupt(self, number: int, _: object) -> None:
        for other in self._signals:
            signal.signal(other, signal.SIG_IGN)  # a second one would cut the clean-up short
        raise Interrupted(number)


def become(step: Step) -> "NoReturn":
    """Replace this process, so that streams, signals and status are the step's own."""
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execve(step.arguments[0], step.arguments, _environment(step))


def die_of(number: int) -> "NoReturn":
    """End by a signal, since make and shells tell that from any exit status."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def tune_malloc() -> None:
    """Make the steps that are started from now on quicker, unless the user tunes glibc."""
    os.environ.setdefault(_TUNABLES, ":".join(f"glibc.malloc.{part}" for part in _FOR_MALLOC))


def _environment(step: Step) -> dict[bytes, bytes]:
    added = {os.fsencode(name): os.fsencode(value) for name, value in step.environment.items()}
    return {**os.environb, **added}
