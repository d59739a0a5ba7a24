"""Keeps each executable and library open from when it is first seen, so a rebuild loses nothing."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass

from greencc.base.errors import BadInput
from greencc.tracers.tracer import MappedFile

DELETED = " (deleted)"  # what the kernel adds to the path of a mapped file that is gone
_MOST_FILES = 256  # the usual limit on descriptors is 1,024, and reading the files takes more
_HEAD_BYTES = 4096
_BUILD_ID_NOTE = b"\3\0\0\0GNU\0"


@dataclass(frozen=True)
class _Held:
    descriptor: int
    status: os.stat_result
    head: bytes
    since_ns: int

    def is_unchanged(self) -> bool:
        """False once it has been written over in place. A build id tells that from `touch`."""
        now = os.fstat(self.descriptor)
        return (
            now.st_size == self.status.st_size
            and os.pread(self.descriptor, _HEAD_BYTES, 0) == self.head
            and (now.st_mtime_ns == self.status.st_mtime_ns or _BUILD_ID_NOTE in self.head)
        )


class HeldFiles:
    def __init__(self) -> None:
        self._held: dict[MappedFile, _Held] = {}

    def hold(self, path: str, inode: int | None = None, through: str | None = None) -> None:
        """Open `path`, by another name if one is given, provided that it is still that inode."""
        path = path.removesuffix(DELETED)
        known = inode is not None and MappedFile(path, inode) in self._held
        if known or len(self._held) >= _MOST_FILES or not os.path.isfile(through or path):
            return
        with suppress(OSError), open(through or path, "rb", buffering=0) as opened:
            status, head = os.fstat(opened.fileno()), opened.read(_HEAD_BYTES)
            file = MappedFile(path, status.st_ino)
            if inode in (None, file.inode) and head[:4] == b"\x7fELF" and file not in self._held:
                self._held[file] = _Held(os.dup(opened.fileno()), status, head, time.time_ns())

    def admits(self, file: MappedFile, modified_ns: int, counted_at_ns: int) -> bool:
        """A short child's file may be rebuilt, even with the same inode, before it is held."""
        self.hold(file.path, file.inode)
        held = self._held.get(self.as_loaded(file))
        if held and modified_ns and counted_at_ns < held.since_ns:
            return modified_ns == held.status.st_mtime_ns
        return True

    def as_loaded(self, file: MappedFile) -> MappedFile:
        """One name for a held file, whether it was seen before or after its deletion."""
        plain = MappedFile(file.path.removesuffix(DELETED), file.inode)
        return plain if plain in self._held else file

    def locate(self, file: MappedFile, started_at: float) -> str:
        """A path at which this process and its children can read the code that ran."""
        path = file.path.removesuffix(DELETED)
        if held := self._held.get(MappedFile(path, file.inode)):
            if not held.is_unchanged():
                raise BadInput(f"{path} was written over after it was loaded")
            with suppress(OSError):
                if os.path.samestat(held.status, os.stat(path)):
                    return path
            return f"/proc/{os.getpid()}/fd/{held.descriptor}"
        try:
            status = os.stat(path)
        except OSError as error:
            raise BadInput(f"{path} is gone ({error.strerror})") from error
        # Some file systems show a mapping another inode than they show stat, so that is no proof.
        suspect = file.path != path or started_at <= status.st_ctime <= time.time()
        if suspect and status.st_ino != file.inode:
            raise BadInput(f"{path} was rebuilt after it was loaded")
        return path

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1].descriptor)
