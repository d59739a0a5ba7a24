"""Runs units in parallel, and starts no more once one has failed."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from greencc.base.cleanup import child, temporary
from greencc.compdb.chainfile import Unit
from greencc.driver.plan import Step


@dataclass(frozen=True)
class Failure:
    index: int
    unit: Unit
    step: Step
    cause: str


class Runner:
    """Prints a line, and whatever its steps printed, as each unit ends."""

    def __init__(self, units: list[Unit], keep_temporaries: bool) -> None:
        self._units = units
        self._keep_temporaries = keep_temporaries
        self._lock = threading.Lock()  # guards what follows, and stderr
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._finished = 0
        self._interrupted = False
        self._failure: Failure | None = None

    def run(self, workers: int) -> Failure | None:
        # Units that write the same file run in order, so the last wins, as in a serial build.
        queues: dict[object, list[int]] = {}
        for index, unit in enumerate(self._units):
            key = os.path.realpath(Path(unit.directory, unit.output)) if unit.output else index
            queues.setdefault(key, []).append(index)
        with ThreadPoolExecutor(workers) as pool:
            try:
                list(pool.map(self._run_queue, queues.values()))
            except BaseException:
                with self._lock:
                    self._interrupted = True
                    for process in self._processes:
                        process.terminate()
                raise
        return self._failure

    def _run_queue(self, indexes: list[int]) -> None:
        for index in indexes:
            if self._failure or self._interrupted:
                return
            self._run_unit(index, self._units[index])

    def _run_unit(self, index: int, unit: Unit) -> None:
        printed = bytearray()
        failure = None
        with ExitStack() as unwanted:
            for name in [] if self._keep_temporaries else unit.temporaries:
                # A chain file is edited by hand, and may name a folder or a device.
                path = Path(os.path.abspath(os.path.join(unit.directory, name)))
                if path.is_file() or not os.path.lexists(path):
                    unwanted.enter_context(temporary(path))
            for step in unit.steps:
                if cause := self._run_step(unit, step, printed):
                    failure = Failure(index, unit, step, cause)
                    break
        if failure and unit.output and (output := Path(unit.directory, unit.output)).is_file():
            output.unlink()
        with self._lock:
            if not self._interrupted:
                self._failure = self._failure or failure
                self._finished += 1
                note = " failed" if failure else ""
                line = f"[{self._finished}/{len(self._units)}] {unit.file}{note}\n"
                sys.stderr.buffer.write(os.fsencode(line) + printed)
                sys.stderr.flush()

    def _run_step(self, unit: Unit, step: Step, printed: bytearray) -> str | None:
        """Run a step. Return why it failed, or None."""
        with ExitStack() as running:
            with self._lock:
                if self._interrupted:
                    return "was interrupted"
                try:
                    process = running.enter_context(_start(unit, step))
                except OSError as error:
                    return f"could not start ({error.filename}: {error.strerror})"
                self._processes.add(process)
            printed += process.communicate()[0]
            with self._lock:
                self._processes.remove(process)
        if process.returncode < 0:
            return f"was killed by signal {-process.returncode}"
        return f"exited with {process.returncode}" if process.returncode else None


def _start(unit: Unit, step: Step) -> AbstractContextManager[subprocess.Popen[bytes]]:
    if unit.output and os.path.isdir(unit.directory):
        # Some build tools make an object's folder only as they compile it.
        Path(unit.directory, unit.output).parent.mkdir(parents=True, exist_ok=True)
    return child(
        step.arguments,
        cwd=unit.directory,
        # Clang takes the directory that it records in debug information from PWD.
        env={**os.environ, "PWD": unit.directory, **step.environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
