"""Collects the slots in which instrumented threads count. docs/counters.md gives their format."""

import fcntl
import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from greencc.base.notices import Notice
from greencc.core.events import Decoder
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tracer import Evidence, MappedFile, Start, Tracer, Witness

_HEADER = struct.Struct("<8sQ2Q16xQ16xQ16x4000s")
_MAGIC = b"GCCSLOT1"
_BEGUN_MODE, _FAILED_MODE = 0o600, 0o400
_COLLECTION_NS = 1_000_000_000
_MOST_PER_NS = 16  # no thread adds to one counter faster than this


class Counters(Tracer):
    def __init__(self, folder: Path, witness: Witness | None = None) -> None:
        self.folder = folder / "slots"
        self.folder.mkdir()
        self.totals: dict[MappedFile, np.ndarray] = {}
        """The measured counts of all threads and processes, for each executable or library."""
        self._witness, self._started_ns = witness, time.monotonic_ns()
        self._collected_ns = 0
        self._collected: dict[MappedFile, np.ndarray] = {}
        self._at_start: dict[MappedFile, np.ndarray] = {}
        self._lengths: dict[MappedFile, int] = {}
        self._noticed: set[str] = set()
        self.shared = False
        """Some thread could not get a slot of its own, and counted in another's."""
        self.damaged = False
        self.missing = False
        """A slot found no room, or it was wiped or removed."""
        self.rebuilt: set[str] = set()
        """Paths whose counts from before a rebuild are left out."""

    def prepare(self, environment: dict[str, str]) -> None:
        environment["GREENCC_RECORDING"] = str(self.folder)

    def switch(self, measuring: bool) -> None:
        now = self._read(live=True)
        if measuring:
            self._at_start = now
            return
        for file, counts in now.items():
            gained = (counts - self._at_start.get(file, 0)).clip(0)
            self.totals[file] = self.totals.get(file, 0) + gained

    def drain(self, decoder: Decoder, last: bool) -> None:
        """Look at the new slots, which is cheap. Now and then, collect those that have ended."""
        if due := (now := time.monotonic_ns()) >= self._collected_ns + _COLLECTION_NS:
            self._collected_ns = now
        self._read(live=False, only_new=not due)

    def discard(self) -> None:
        self.totals.clear()

    def linger(self) -> None:
        """The program's new threads and children still make slots, which must not pile up."""
        self._read(live=False)

    def finish(self, evidence: Evidence) -> None:
        evidence.tracer, evidence.counters = Tracing.COUNT, self.totals
        evidence.counts_lost = self.damaged or self.missing or bool(self.rebuilt)
        evidence.warnings += self._losses()

    def _losses(self) -> Iterator[Notice]:
        if self.shared:
            yield Notice(
                "slot-shared",
                "A thread or child could not create a file for its counters and shared "
                "another's, so counts may be low",
                "It needs a free descriptor, room in TMPDIR, and to stay the same user",
            )
        if self.damaged:
            yield Notice(
                "counters-overwritten",
                "The program wrote over some of its counters, which are left out",
                "Look for the stray write with -fsanitize=address",
            )
        if self.missing:
            yield Notice(
                "counts-missing",
                f"The counts of some threads are missing: {self.folder.parents[1]} was full, or "
                "their files were too large, wiped or deleted",
                "Set TMPDIR to a larger disk, raise `ulimit -f`, or look for a stray write with "
                "-fsanitize=address",
            )
        for path in sorted(self.rebuilt):
            yield Notice(
                "rebuilt",
                f"{path} was rebuilt between two of its runs, so one version's counts are left "
                "out, and its samples may be misplaced",
                "Give each version a path of its own",
                path,
            )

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
            status = os.fstat(file.fileno())
            failed = status.st_mode & 0o777 == _FAILED_MODE
            if failed or (status.st_size and _is_unlocked(file.fileno())):
                slot = file.read()
                # A thread that is killed as it makes its slot has counted nothing.
                begun = os.fstat(file.fileno()).st_mode & 0o777 == _BEGUN_MODE
                if any(slot[: len(_MAGIC)]) or not begun:
                    self._add(slot, self._collected)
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
        """None, with the reason noted, if its counts cannot be used."""
        header = _HEADER.unpack_from(slot.ljust(_HEADER.size, b"\0"))
        magic, _, seconds, nanoseconds, shared, modified_ns, mapping = header
        file = None
        with suppress(ValueError):
            file = MappedFile.from_maps(mapping.partition(b"\0")[0])
        if magic != _MAGIC or not file or not file.path:
            self.damaged |= any(magic)
            self.missing |= not any(magic)
            return None
        self.shared |= bool(shared)
        created_ns = seconds * 10**9 + nanoseconds
        if self._witness and not self._witness.admits(file, modified_ns, created_ns):
            self.rebuilt.add(file.path)
            return None
        return file

    def _add(self, slot: bytes, totals: dict[MappedFile, np.ndarray]) -> None:
        if not (file := self._owner(slot)):
            return
        size = len(slot) - _HEADER.size
        if size < 0 or size != _HEADER.unpack_from(slot)[1]:
            self.damaged = True
            return
        counts = np.frombuffer(slot, np.int64, size // 8, _HEADER.size)
        most = (time.monotonic_ns() - self._started_ns) * _MOST_PER_NS
        if counts.view(np.uint64).max(initial=0) > most:
            self.damaged = True
        elif self._lengths.setdefault(file, len(counts)) != len(counts):
            self.rebuilt.add(file.path)
        else:
            totals[file] = totals.get(file, 0) + counts


def choose(request: Request) -> Start | None:
    return None if request.pid else lambda supplies: Counters(supplies.scratch, supplies.witness)


def _is_unlocked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
