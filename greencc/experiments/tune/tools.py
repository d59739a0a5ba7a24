"""Runs the compiler's tools, and measures what they make."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import Failed
from greencc.driver.plan import Step


class OutOfTime(Exception):
    """The search's time ran out in the middle of a build or a run."""


class Steps:
    """Runs steps from any thread, and can end all that are running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._halted = False

    def run(self, step: Step, directory: str, what: str) -> float:
        """Run a step, and return the CPU seconds that it took."""
        variables = {**os.environ, "PWD": directory, **step.environment}
        with scratch_file() as printed, ExitStack() as running:
            streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
            with self._lock:
                if self._halted:
                    raise OutOfTime
                process = running.enter_context(
                    child(
                        step.arguments,
                        cwd=directory,
                        env=variables,
                        start_new_session=True,
                        **streams,
                    )
                )
                self._groups.add(process.pid)
                running.callback(self._groups.discard, process.pid)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                printed.seek(0)
                cause = _cause(os.fsdecode(printed.read())) or f"status {process.returncode}"
                raise Failed(f"cannot {what} ({cause})", "check that it builds with clang")
        return usage.ru_utime + usage.ru_stime

    @contextmanager
    def halted(self) -> Iterator[None]:
        """Kill the running steps, and start none inside this."""
        with self._lock:
            self._halted = True
            for group in list(self._groups):
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
        yield
        self._halted = False


run_step = Steps().run


def _cause(printed: str) -> str:
    lines = printed.splitlines() or [""]
    return next((line for line in lines if "error" in line or "undefined" in line), lines[0])


def code_bytes(path: Path) -> int:
    """The size of the machine code in an object, a program or a shared library."""
    with open(path, "rb") as file:
        sections = ELFFile(file).iter_sections()
        return sum(one["sh_size"] for one in sections if one["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
