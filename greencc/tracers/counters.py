"""Collects the slots in which instrumented threads count. docs/counters.md gives their format."""

import fcntl
import os
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_HEADER = struct.Struct("<8sQ16x16xQ40x4000s")
_MAGIC = b"GCCSLOT1"
_MOST_PER_NS = 16  # no thread adds to one counter faster than this


@dataclass(frozen=True)
class MappedFile:
    path: str
    inode: int


class Counters:
    def __init__(self, folder: Path, on_file: Callable[[str, int], None] | None = None) -> None:
        """`on_file` is told the path and inode of each executable or library that counts."""
        self.folder = folder / "slots"
        self.folder.mkdir()
        self.totals: dict[MappedFile, np.ndarray] = {}
        """The measured counts of all threads and processes, for each executable or library."""
        self._on_file, self._started_ns = on_file, time.monotonic_ns()
        self._collected: dict[MappedFile, np.ndarray] = {}
        self._at_start: dict[MappedFile, np.ndarray] = {}
        self._lengths: dict[MappedFile, int] = {}
        self._noticed: set[str] = set()
        self._blank: set[str] = set()
        self.shared = False
        """Some thread could not get a slot of its own, and counted in another's."""
        self.damaged = False
        self.missing = False
        """A slot was never filled in, or it was wiped or removed."""

    def prepare(self, environment: dict[str, str]) -> None:
        environment["GREENCC_RECORDING"] = str(self.folder)

    def switch(self, measuring: bool, last: bool = False) -> None:
        """Begin or end a measured span. Counting is on from the start."""
        now = self._read(live=True)
        self.missing |= last and bool(self._blank)
        if measuring:
            self._at_start = now
            return
        for file, counts in now.items():
            gained = (counts - self._at_start.get(file, 0)).clip(0)
            self.totals[file] = self.totals.get(file, 0) + gained

    def notice(self) -> None:
        """Look at the new slots alone, which is cheap enough to do often."""
        self._read(live=False, only_new=True)

    def collect(self) -> None:
        """Add up and delete the slots that are no longer mapped."""
        self._read(live=False)

    def _read(self, live: bool, only_new: bool = False) -> dict[MappedFile, np.ndarray]:
        """All counts so far, with or without those of the slots still in use."""
        in_use: dict[MappedFile, np.ndarray] = {}
        try:
            names = set(os.listdir(self.folder))
        except FileNotFoundError:
            names, self.missing = set(), True
        self.missing |= not self._noticed <= names
        for name in names - self._noticed if only_new else names:
            with suppress(FileNotFoundError):
                self._read_slot(name, in_use if live else None)
        for mapped, counts in self._collected.items() if live else ():
            in_use[mapped] = counts + in_use.get(mapped, 0)
        return in_use

    def _read_slot(self, name: str, in_use: dict[MappedFile, np.ndarray] | None) -> None:
        path = f"{self.folder}/{name}"
        with open(path, "rb", buffering=0) as file:
            # A slot is locked before it is given a size, so this order leaves no gap.
            size = os.fstat(file.fileno()).st_size
            ended = _is_unlocked(file.fileno())
            if ended and not size:  # it is about to be locked, or there was no room for it
                self._blank.add(name)
                return
            self._blank.discard(name)
            if ended:
                self._add(file.read(), self._collected)
                os.unlink(path)
                self._noticed.discard(name)
                return
            ready = name in self._noticed or self._notice(name, file.fileno())
            if ready and in_use is not None:
                self._add(file.read(), in_use)

    def _notice(self, name: str, descriptor: int) -> bool:
        """False for a slot that is still being filled in. Its magic is written last."""
        if not any(os.pread(descriptor, len(_MAGIC), 0)):
            return False
        self._noticed.add(name)
        self._owner(os.pread(descriptor, _HEADER.size, 0))
        return True

    def _owner(self, slot: bytes) -> MappedFile | None:
        magic, _, _, mapping = _HEADER.unpack_from(slot.ljust(_HEADER.size))
        # A line of /proc/self/maps: addresses, permissions, offset, device, inode and path.
        fields = mapping.partition(b"\0")[0].split(None, 5)
        if magic != _MAGIC or len(fields) != 6 or not fields[4].isdigit():
            return None
        file = MappedFile(os.fsdecode(fields[5]), int(fields[4]))
        if self._on_file and file not in self._lengths:
            self._on_file(file.path, file.inode)
        return file

    def _add(self, slot: bytes, totals: dict[MappedFile, np.ndarray]) -> None:
        magic, size, shared, _ = _HEADER.unpack_from(slot.ljust(_HEADER.size, b"\0"))
        if not any(magic):
            self.missing = True
            return
        file = self._owner(slot)
        if not file or size != len(slot) - _HEADER.size:
            self.damaged = True
            return
        self.shared |= bool(shared)
        counts = np.frombuffer(slot, np.int64, size // 8, _HEADER.size)
        most = (time.monotonic_ns() - self._started_ns) * _MOST_PER_NS
        possible = counts.view(np.uint64).max(initial=0) <= most
        if possible and self._lengths.setdefault(file, len(counts)) == len(counts):
            totals[file] = totals.get(file, 0) + counts
        else:
            self.damaged = True


def _is_unlocked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
