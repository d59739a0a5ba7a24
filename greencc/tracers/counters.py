"""Collects the slots in which instrumented threads count.

docs/how-it-works/counters.md gives their format.
"""

import fcntl
import os
import signal
import struct
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greencc.base.notices import Notice
from greencc.base.processes import seccomp_depth
from greencc.core.events import Decoder
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tracer import Evidence, FileCounts, MappedFile, Start, Tracer, Witness

_HEADER = struct.Struct("<8sQ2QIIQQ8xQQQQ4000s")
_VERSIONS = {b"GCCSLOT1": 1, b"GCCSLOT2": 2}
_MAGIC_BYTES = 8
_SLOT_SHARED, _FORK_SHARED, _MODULE_MISSING, _IN_SANDBOX, _EARLY_THREAD = 1, 2, 4, 8, 16
_ENDED = 32
_BEGUN_MODE, _FAILED_MODE = 0o600, 0o400
_COLLECTION_NS = 1_000_000_000
_MOST_PER_NS = 16  # no thread adds to one counter faster than this


_Totals = dict[tuple[MappedFile, int], np.ndarray]
"""For each executable or library, by the version of the runtime that counted."""


class _Header(NamedTuple):
    magic: bytes
    counter_bytes: int
    created_seconds: int
    created_nanoseconds: int
    taken_at_end: int
    own_at_end: int
    sum_at_end: int
    flags: int
    taken: int
    modified_ns: int
    slots: int
    slot_bytes: int
    mapping: bytes

    @classmethod
    def of(cls, group: bytes) -> "_Header":
        """A file of version 1 is a group of one slot."""
        header = cls(*_HEADER.unpack(group[: _HEADER.size].ljust(_HEADER.size, b"\0")))
        if _VERSIONS.get(header.magic) == 1:
            return header._replace(taken=1, slots=1, slot_bytes=header.counter_bytes)
        return header

    def counted_after_end(self, slots: np.ndarray) -> bool:
        """Whether a thread went on counting after another had run the module's destructors."""
        if not self.flags & _ENDED:
            return False
        sums = slots[: self.taken_at_end].sum(axis=1).tolist()
        del sums[self.own_at_end : self.own_at_end + 1]
        return bool(sum(sums) != self.sum_at_end)


class Counters(Tracer):
    def __init__(self, folder: Path, witness: Witness | None = None) -> None:
        self.folder = folder / "slots"
        self.folder.mkdir()
        self.folder.with_suffix(".greencc-process").write_bytes(struct.pack("<Q", seccomp_depth()))
        refusals = self.folder.with_suffix(".greencc-refusal")
        os.mkfifo(refusals)
        self._refusals = os.open(refusals, os.O_RDWR | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self._refusals)
        os.write(self._refusals, b"\0")  # a module that is loaded in a sandbox takes it
        self.totals: _Totals = {}
        """The measured counts of all threads and processes."""
        self._witness, self._started_ns = witness, time.monotonic_ns()
        self._collected_ns = 0
        self._collected: _Totals = {}
        self._at_start: _Totals = {}
        self._lengths: dict[tuple[MappedFile, int], int] = {}
        self._noticed: set[str] = set()
        self._flags: dict[MappedFile, int] = {}
        self._threaded: set[MappedFile] = set()
        self._cut_off: set[MappedFile] = set()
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
        evidence.tracer = Tracing.COUNT
        for (file, version), counts in self.totals.items():
            shared = bool(self._flags[file] & (_SLOT_SHARED | _FORK_SHARED | _EARLY_THREAD))
            known = FileCounts({}, file in self._threaded, shared)
            evidence.counters.setdefault(file, known).by_version[version] = counts
        refused = True
        with suppress(BlockingIOError):
            refused = not os.read(self._refusals, 1)
        evidence.counts_lost = self.damaged or self.missing or bool(self.rebuilt) or refused
        evidence.warnings += [*self._limits(refused, evidence.status), *self._losses()]

    def _limits(self, refused: bool, status: int) -> Iterator[Notice]:
        """What the runtime gave up, so as not to harm the program."""
        for file, flags in self._flags.items():
            name, why = os.path.basename(file.path), "could not create a file for its counters"
            remedy = "It needs a free descriptor, room in TMPDIR, and to stay the same user"
            if flags & _IN_SANDBOX:
                why = "may have been in a seccomp sandbox, where greencc makes no system call,"
                remedy = "Turn the program's sandbox off, or build its executable with greencc too"
            if flags & (_SLOT_SHARED | _FORK_SHARED):
                who = "thread or child" if flags & _SLOT_SHARED else "child"
                cause = f"A {who} {why} and shared another's counters, so {name}'s may be low"
                yield Notice("slot-shared", cause, remedy, name)
            if flags & _EARLY_THREAD:
                cause = f"A thread may have entered {name} before its constructors ran, so its "
                cause += "counts may be low"
                yield Notice("early-thread", cause, "Start that thread later", name)
            if file in self._cut_off:
                cause = f"A thread was still running in {name} when the program exited, so the "
                cause += "blocks that it was in may be off by one, or lack a loop's last pass; "
                cause += "calls are exact"
                yield Notice("running-at-exit", cause, "Join that thread before exit", name)
            if flags & _MODULE_MISSING:
                cause = f"A library that was loaded after {name} {why}, so it has no counts"
                yield Notice("library-not-counted", cause, f"{remedy}. Or load it earlier", name)
        if refused:
            yield Notice(
                "loaded-in-sandbox",
                "A program or library was loaded inside a seccomp sandbox, so it has no counts",
                "Start greencc inside that sandbox, load the code before it, or turn it off",
            )
        if status == 128 + signal.SIGSYS and self._flags:
            yield Notice(
                "killed-by-sandbox",
                "The program's sandbox killed it for a system call, which may have been greencc's",
                "Try --tracer none, and build the code that sets the sandbox up with greencc",
            )

    def _losses(self) -> Iterator[Notice]:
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

    def _read(self, live: bool, only_new: bool = False) -> _Totals:
        """All counts so far, with or without those of the slots still in use."""
        in_use: _Totals = {}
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

    def _read_slot(self, name: str, in_use: _Totals | None) -> None:
        path = f"{self.folder}/{name}"
        with open(path, "rb", buffering=0) as file:
            # A slot is locked before it is given a size, so this order leaves no gap.
            status = os.fstat(file.fileno())
            failed = status.st_mode & 0o777 == _FAILED_MODE
            if failed or (status.st_size and _is_unlocked(file.fileno())):
                slot = file.read()
                # A thread that is killed as it makes its slot has counted nothing.
                begun = os.fstat(file.fileno()).st_mode & 0o777 == _BEGUN_MODE
                if any(slot[:_MAGIC_BYTES]) or not begun:
                    self._add(slot, self._collected)
                os.unlink(path)
                self._noticed.discard(name)
                return
            ready = name in self._noticed or self._notice(name, file.fileno())
            if ready and in_use is not None:
                self._add(file.read(), in_use)

    def _notice(self, name: str, descriptor: int) -> bool:
        """False for a slot that is still being filled in. Its magic is written last."""
        if not any(os.pread(descriptor, _MAGIC_BYTES, 0)):
            return False
        self._noticed.add(name)
        self._owner(_Header.of(os.pread(descriptor, _HEADER.size, 0)))
        return True

    def _owner(self, header: _Header) -> MappedFile | None:
        """Return the file that the counts belong to, or note why they cannot be used."""
        file, magic = None, header.magic
        with suppress(ValueError):
            file = MappedFile.from_maps(header.mapping.partition(b"\0")[0])
        if magic not in _VERSIONS or not file or not file.path:
            self.damaged |= any(magic)
            self.missing |= not any(magic)
            return None
        created_ns = header.created_seconds * 10**9 + header.created_nanoseconds
        if self._witness and not self._witness.admits(file, header.modified_ns, created_ns):
            self.rebuilt.add(file.path)
            return None
        return file

    def _add(self, group: bytes, totals: _Totals) -> None:
        header = _Header.of(group)
        if not (file := self._owner(header)):
            return
        key, length = (file, _VERSIONS[header.magic]), header.counter_bytes // 8
        size, width = len(group) - _HEADER.size, header.slot_bytes // 8
        if size != header.slots * width * 8 or not 0 < length <= width <= size:
            self.damaged = True
            return
        slots = np.frombuffer(group, np.int64, offset=_HEADER.size).reshape(-1, width)
        most = (time.monotonic_ns() - self._started_ns) * _MOST_PER_NS
        if slots.view(np.uint64).max() > most:
            self.damaged = True
        elif self._lengths.setdefault(key, length) != length:
            self.rebuilt.add(file.path)
        else:
            totals[key] = totals.get(key, 0) + slots[:, :length].sum(axis=0)
            self._flags[file] = self._flags.get(file, 0) | header.flags
            if header.taken > 1:
                self._threaded.add(file)
            if header.counted_after_end(slots):
                self._cut_off.add(file)


def choose(request: Request) -> Start | None:
    return None if request.pid else lambda supplies: Counters(supplies.scratch, supplies.witness)


def _is_unlocked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
