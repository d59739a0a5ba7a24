"""Finds the stored profile in which a binary last ran."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from greencc.base.errors import GreenccError
from greencc.profile.folder import FOLDER, last_kept
from greencc.profile.store import read_profile

_MOST_PROFILES = 100
_SOURCE_FOLDER = re.compile(rb"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", re.MULTILINE)
_TESTS = FOLDER / "tests"


class StoredProfiles:
    """Opens each profile once, however many binaries are asked about."""

    def __init__(self) -> None:
        self._objects: dict[Path, set[str]] = {}
        self._in_folder: dict[Path, list[Path]] = {}

    def of(self, binary: Path) -> Iterator[Path]:
        """Yield the newest first. A test is seldom typical work, so those of CTest come last."""
        noted = last_kept(str(binary))
        paths = {path for place in set(_places(binary)) for path in self._listed(place)}
        order = {}
        for path in paths | {noted} if noted else paths:
            with suppress(OSError):
                order[path] = path.parent.match(str(_TESTS)), -path.stat().st_mtime_ns
        for number, path in enumerate(sorted(order, key=order.__getitem__)):
            if (number < _MOST_PROFILES or path == noted) and str(binary) in self._binaries(path):
                yield path

    def _listed(self, place: Path) -> list[Path]:
        if place not in self._in_folder:
            self._in_folder[place] = []
            with suppress(OSError):
                for folder in (FOLDER, _TESTS):
                    self._in_folder[place] += (place / folder).glob("*.greencc")
        return self._in_folder[place]

    def _binaries(self, path: Path) -> set[str]:
        if path not in self._objects:
            self._objects[path] = set()
            with suppress(GreenccError):  # one damaged profile must not hide the others
                objects = read_profile(path, ["objects"]).runs[0].objects
                self._objects[path] = {each.path for each in objects}
        return self._objects[path]


def _places(binary: Path) -> Iterator[Path]:
    """Where a person would have run it: here, beside or above it, or in its source folder."""
    yield Path.cwd()
    for folder in binary.parents:
        yield folder
        with suppress(OSError):
            if found := _SOURCE_FOLDER.search((folder / "CMakeCache.txt").read_bytes()):
                yield Path(os.fsdecode(found[1]))
