"""Keeps each executable and library open from when it is first seen.

A file is known by its device and inode, or by its build id. Its path is only a place to look, so a
rebuild or a mount namespace loses nothing, and never lends it another file's names.
"""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from greencc.base.errors import BadInput, GreenccError
from greencc.base.processes import family
from greencc.binary.debug_files import places_for_debug_files
from greencc.binary.elf import Elf
from greencc.binary.unwind import Rule
from greencc.core.events import GENERATED
from greencc.record.identity import DELETED, is_mapped_as, may_be_a_layer_of, views_of
from greencc.record.jit import JIT, JitMaps
from greencc.tracers.stacks import unwind_rule, vdso_rule
from greencc.tracers.tracer import MappedFile

_MOST_FILES = 256  # the usual limit on descriptors is 1,024, and reading the files takes more
_MOST_SEARCHES = 4  # for each file, since a search lists every process
_HEAD_BYTES = 4096
_BUILD_ID_NOTE = b"\3\0\0\0GNU\0"


class Located(NamedTuple):
    path: str
    """Where this process and its children can read the code that ran."""
    debug_paths: tuple[str, ...] = ()
    """Possible debug files, besides those in this machine's usual places."""
    replaced: bool = False
    """Its own path led to it when it was loaded, and no longer does."""


@dataclass(frozen=True)
class _Held:
    file: MappedFile
    descriptor: int
    status: os.stat_result
    head: bytes
    since_ns: int
    foreign: bool
    """Its path leads to it only under another root."""
    debug_files: list[int] = field(default_factory=list)

    def is_unchanged(self) -> bool:
        """False once it has been written over in place. A build id tells that from `touch`."""
        now = os.fstat(self.descriptor)
        return (
            now.st_size == self.status.st_size
            and os.pread(self.descriptor, _HEAD_BYTES, 0) == self.head
            and (now.st_mtime_ns == self.status.st_mtime_ns or _BUILD_ID_NOTE in self.head)
        )

    def is_same(self, status: os.stat_result, head: bytes) -> bool:
        """True for this very file, and for a copy with its build id."""
        is_copy = _BUILD_ID_NOTE in head and head == self.head
        return os.path.samestat(status, self.status) or (is_copy and self.is_unchanged())


class HeldFiles:
    remedy = "Leave it in place until the run ends"
    """For a file that cannot be read."""

    def __init__(self, ancestor: int | None = None) -> None:
        """The processes are those under `ancestor`, or by default under this one."""
        self._ancestor = ancestor or os.getpid()
        self._held: list[_Held] = []
        self._known: dict[MappedFile, _Held] = {}
        self._modified_ns: dict[MappedFile, int] = {}
        self._searches: Counter[MappedFile] = Counter()
        self.jit = JitMaps()

    def hold_path(self, path: str, pid: int | None = None) -> None:
        """Open whatever is at `path` now, or else the program that a process runs from there."""
        with suppress(OSError):
            status = os.stat(name := f"/proc/{pid}/exe" if pid else path)
            file = MappedFile(path.removesuffix(DELETED), status.st_ino, status.st_dev)
            self._take(file, name, pid)

    def hold(self, file: MappedFile, pid: int | None = None) -> None:
        """Open a mapped file, if it can still be found. `pid` is a process that mapped it."""
        if file.path == GENERATED:
            self.jit.follow(file.inode)
            return
        file = _plain(file)
        if file in self._known or (self._searches[file] >= _MOST_SEARCHES and not pid):
            return
        self._searches[file] += 1
        if file.path.startswith("/") and len(self._held) < _MOST_FILES:
            any(self._take(file, *place) for place in self._places(file.path, pid))

    def _places(self, path: str, pid: int | None) -> Iterator[tuple[str, int | None]]:
        """Yield each name that may lead to a file, with the process whose view that is."""
        for held in self._held:
            if held.file.path == path:
                yield _own_name(held.descriptor), None
        yield path, None
        if pid:
            yield from ((view, pid) for view in views_of(pid, path))
        for member in family(self._ancestor):
            yield from ((view, member) for view in views_of(member, path))

    def _take(self, file: MappedFile, name: str, pid: int | None = None) -> bool:
        """Return whether `name` leads to the file."""
        if not os.path.isfile(name):
            return False
        with suppress(OSError), open(name, "rb", buffering=0) as opened:
            if not is_mapped_as(opened.fileno(), file):
                return False
            status, head = os.fstat(opened.fileno()), opened.read(_HEAD_BYTES)
            if head[:4] != b"\x7fELF":
                return True
            twins = (h for h in self._held if h.file.path == file.path and h.is_same(status, head))
            if not (held := next(twins, None)):
                foreign = pid is not None and _has_own_view(pid, file.path)
                held = _Held(file, os.dup(opened.fileno()), status, head, time.time_ns(), foreign)
                self._held.append(held)
                if foreign:
                    held.debug_files.extend(_open_debug_files(held, f"/proc/{pid}/root"))
            self._known[file], self._modified_ns[file] = held, status.st_mtime_ns
            return True
        return False

    def admits(self, file: MappedFile, modified_ns: int, counted_at_ns: int) -> bool:
        """A short child's file may be rebuilt, even with the same inode, before it is held."""
        self.hold(file)
        held = self._known.get(_plain(file))
        if held and modified_ns and counted_at_ns < held.since_ns:
            return modified_ns == self._modified_ns[_plain(file)]
        return True

    def as_loaded(self, file: MappedFile) -> MappedFile:
        """One name for a held file, whoever saw it, and before or after its deletion."""
        if file.path == GENERATED:
            return file._replace(path=JIT) if self.jit.map_of(file.inode) else file
        if held := self._known.get(_plain(file)):
            return held.file
        with suppress(
            OSError, GreenccError
        ):  # perf and /proc may give one file two sets of numbers
            status = os.stat(self.locate(file, math.inf).path)
            return MappedFile(file.path, status.st_ino, status.st_dev)
        return file

    def locate(self, file: MappedFile, started_at: float) -> Located:
        path = file.path.removesuffix(DELETED)
        if held := self._known.get(_plain(file)):
            if not held.is_unchanged():
                raise BadInput(f"{path} was written over after it was loaded")
            with suppress(OSError):
                if os.path.samestat(held.status, os.stat(path)):
                    return Located(path)
            debug_paths = tuple(map(_own_name, held.debug_files))
            return Located(_own_name(held.descriptor), debug_paths, not held.foreign)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise BadInput(f"{path} is gone, or was in a container ({error.strerror})") from error
        try:
            if file.inode and is_mapped_as(descriptor, file):
                return Located(path)
            if file.path != path or started_at <= os.fstat(descriptor).st_ctime <= time.time():
                raise BadInput(f"{path} was rebuilt after it was loaded")
            if file.inode and not may_be_a_layer_of(descriptor, file):
                raise BadInput(f"{path} is not the file that ran, which has another inode")
        finally:
            os.close(descriptor)
        return Located(path)

    def readable(self, file: MappedFile) -> str:
        """Return a path that leads to a file while the program runs, or "" if there is none."""
        self.hold(file)
        with suppress(GreenccError):
            if file.path.startswith("/") and file.path != GENERATED:
                return self.locate(file, math.inf).path
        return ""

    def rule(self, path: str, inode: int, device: int, offset: int) -> Rule:
        if path == "[vdso]":
            return vdso_rule(offset)
        return unwind_rule(self.readable(MappedFile(path, inode, device)), inode, offset)

    def close(self) -> None:
        self.jit.close()
        self._known.clear()
        while self._held:
            held = self._held.pop()
            for descriptor in (held.descriptor, *held.debug_files):
                os.close(descriptor)


def _plain(file: MappedFile) -> MappedFile:
    return file._replace(path=file.path.removesuffix(DELETED))


def _own_name(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _has_own_view(pid: int, path: str) -> bool:
    """Return whether a process finds a file at a path, and not the one that greencc finds."""
    theirs = f"/proc/{pid}/root{path}"
    with suppress(OSError):
        return not os.path.samefile(theirs, path)
    return os.path.exists(theirs)


def _open_debug_files(held: _Held, root: str) -> Iterator[int]:
    """A mount namespace ends with its last process, so these cannot wait for the run's end."""
    with suppress(GreenccError):
        elf = Elf(_own_name(held.descriptor), home=held.file.path)
        for path in places_for_debug_files(elf):
            with suppress(OSError):
                if os.path.isfile(root + path):
                    yield os.open(root + path, os.O_RDONLY)
