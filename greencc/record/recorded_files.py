"""Finds the programs and libraries of a recording that perf made earlier, maybe elsewhere."""

import math
import os
from collections import Counter
from contextlib import suppress

from greencc.base.errors import BadInput, GreenccError
from greencc.binary.debug_files import in_perfs_cache, places_for_debug_files
from greencc.binary.elf import Elf
from greencc.core.events import GENERATED
from greencc.record.held import HeldFiles, Located
from greencc.record.identity import DELETED
from greencc.tracers.perf_data import PerfData
from greencc.tracers.tracer import MappedFile

SYMFS = "copy the recorded files into a folder, at their full paths, and name it with --symfs"


def has_build_id(elf: Elf, recorded: str) -> bool:
    """An old perf pads a short build id with zeros, and every perf cuts a long one."""
    return (elf.build_id or "").ljust(len(recorded), "0")[: len(recorded)] == recorded


class RecordedFiles(HeldFiles):
    remedy = SYMFS.capitalize()

    def __init__(self, data: PerfData, root: str) -> None:
        """Recorded paths are looked up under `root`."""
        super().__init__()
        self._data, self._root = data, root
        self._build_ids: dict[MappedFile, str | None] = {}
        self._versions: Counter[str] = Counter()
        self._readable: dict[MappedFile, str] = {}
        self._numbers: dict[str, int] = {}
        self._is_local = data.texts.get("host", os.uname().nodename) == os.uname().nodename

    def with_build_id(self, path: str, build_id: str) -> MappedFile:
        """Return the name for a mapping that came with a build id in place of an inode."""
        file = MappedFile(path, self._numbers.setdefault(build_id, len(self._numbers) + 1))
        self._build_ids[file] = build_id
        return file

    def hold(self, file: MappedFile, pid: int | None = None) -> None:
        if file.path == GENERATED:
            if self._root or self._is_local:  # another machine's process ids mean nothing here
                self.jit.expect(file.inode, self._root)
        elif file not in self._build_ids:
            self._build_ids[file] = None
            self._versions[file.path] += 1

    def as_loaded(self, file: MappedFile) -> MappedFile:
        return super().as_loaded(file) if file.path == GENERATED else file

    def readable(self, file: MappedFile) -> str:
        if file not in self._readable:
            self._readable[file] = super().readable(file)
        return self._readable[file]

    def locate(self, file: MappedFile, started_at: float) -> Located:
        path = file.path.removesuffix(DELETED)
        # The header goes by path, so it cannot say which of two files at one path it means.
        by_path = self._data.build_ids.get(file.path) if self._versions[file.path] == 1 else None
        if not (build_id := self._build_ids.get(file) or by_path):
            return self._without_build_id(file, path)
        found = None
        for place in (self._root + path, in_perfs_cache(build_id, "elf")):
            with suppress(GreenccError):
                if has_build_id(elf := Elf(place, path), build_id):
                    return self._with_debug_paths(elf)
                found = found or elf.build_id or "none"
        if found:
            ids = f"build id {found[:12]}, recorded {build_id[:12]}"
            raise BadInput(f"{path} has changed since it was recorded ({ids})")
        raise BadInput(f"{self._root}{path} is missing or cannot be read")

    def _without_build_id(self, file: MappedFile, path: str) -> Located:
        if self._root and self._versions[file.path] == 1:
            return self._with_debug_paths(Elf(self._root + path, path))
        if not self._is_local:
            raise BadInput(f"{path} was recorded on another machine, without a build id")
        if Elf(super().locate(file, math.inf).path).modified_at > self._data.modified_at:
            raise BadInput(f"{path} has changed since it was recorded")
        return Located(path)

    def _with_debug_paths(self, elf: Elf) -> Located:
        places = places_for_debug_files(elf) if self._root else []
        return Located(elf.path, tuple(self._root + place for place in places))
