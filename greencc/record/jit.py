"""Finds the map in which a process names its generated code: /tmp/perf-PID.map, as it sees that."""

import os
import re
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from greencc.base import limits
from greencc.base.errors import GreenccError
from greencc.base.notices import Notice
from greencc.base.processes import TICK_NS, status_fields
from greencc.base.reading import read_text
from greencc.binary.jit_map import JitMap

JIT = "[jit]"
"""The path of the object that holds a process's named generated code."""
_FOLDER = "/tmp"  # runtimes write here whatever TMPDIR is
_MOST_DESCRIPTORS = 128
_START_FIELD = 19
_CLOCK_SLACK_SECONDS = 0.05  # a file's time and a process's start both move by coarse ticks


@dataclass
class _Process:
    folder: str
    pid: int
    """In its own pid namespace."""
    born_at: float
    owner: int | None = None
    opened: str | None = None
    """Its map, if that was there early. It may be deleted before the run ends."""

    @property
    def path(self) -> str:
        return f"{self.folder}/perf-{self.pid}.map"


class JitMaps:
    def __init__(self) -> None:
        self._made_at = time.time()
        self._processes: dict[int, _Process] = {}
        self._maps: dict[int, JitMap | None] = {}
        self._descriptors: list[int] = []
        self.warnings: list[Notice] = []

    def follow(self, pid: int) -> None:
        """Note where a process's map will be, while it may still be alive to tell."""
        if pid in self._processes:
            return
        process = self._processes[pid] = _Process(_FOLDER, pid, self._made_at)
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/status").read_bytes()
            if inner := re.search(rb"^NSpid:.*\t(\d+)$", status, re.MULTILINE):
                process.pid = int(inner[1])
            process.owner = os.stat(f"/proc/{pid}").st_uid
            started = int(status_fields(pid)[_START_FIELD]) * TICK_NS / 1e9
            process.born_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + started
            if not os.path.samefile(theirs := f"/proc/{pid}/root{_FOLDER}", _FOLDER):
                process.folder = self._keep(theirs)
            if os.lstat(process.path).st_mtime >= process.born_at - _CLOCK_SLACK_SECONDS:
                process.opened = self._keep(process.path, os.O_NOFOLLOW)

    def expect(self, pid: int, root: str) -> None:
        """Note a process that was recorded earlier, whose files are under `root`."""
        self._processes.setdefault(pid, _Process(root + _FOLDER, pid, 0))

    def _keep(self, path: str, flags: int = 0) -> str:
        if len(self._descriptors) >= _MOST_DESCRIPTORS:
            return path
        self._descriptors.append(os.open(path, os.O_PATH | flags))
        return f"/proc/self/fd/{self._descriptors[-1]}"

    def map_of(self, pid: int) -> JitMap | None:
        """Read a process's map, once it has done its work."""
        if pid not in self._maps:
            self._maps[pid] = self._read(self._processes[pid]) if pid in self._processes else None
        return self._maps[pid]

    def _read(self, process: _Process) -> JitMap | None:
        name, path = f"{_FOLDER}/perf-{process.pid}.map", process.path
        try:
            if os.path.lexists(path) or not process.opened:
                status = os.lstat(path)
            else:
                status = os.stat(path := process.opened)
        except OSError:
            return None
        # Anybody can write to /tmp, and process ids come round again.
        if not stat.S_ISREG(status.st_mode):
            problem = "it is not a regular file"
        elif status.st_uid not in (0, os.geteuid(), process.owner):
            problem = "it belongs to another user"
        elif status.st_mtime < process.born_at - _CLOCK_SLACK_SECONDS:
            problem = "it is older than the process"
        else:
            try:
                text = read_text(path, limits.JIT_MAP_BYTES, "", errors="backslashreplace")
                return JitMap(name, text)
            except GreenccError as error:
                problem = error.cause.replace(path, "it")
        cause = f"{name} was not used to name generated code, because {problem}"
        self.warnings.append(Notice("jit-map-ignored", cause, "Delete it and run again", name))
        return None

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
