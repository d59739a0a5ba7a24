"""Turns the paths in a build's debug information into paths from the repository's top."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from greencc.profile.model import Profile

COPY = "tree"
"""The folder of each side's copy. It has a parent of its own, where `../build` may go."""

# A compiler cache may answer with an object from the other side, or from an earlier gate.
_SIDE = re.compile(r".*/greencc-[0-9a-f]{20}/(?:base|work)/")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tcc", "")
_HOLDS_MANY_PROJECTS = re.compile(r"/(?:home(?:/[^/]+)?|root|tmp|var|opt|usr(?:/local)?|mnt|srv)?")


class Repository:
    """What `gate` knows of the sources, and profiles do not tell."""

    def __init__(self, top: str, files: Iterable[str], inside: str = ".") -> None:
        """`files` are those of both sides, and `inside` is where the build starts."""
        self._top, self._inside = top, inside
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for file in files:
            self._by_name[os.path.basename(file)].add(file)

    def find(self, path: str) -> str | None:
        """Return the file that a path stands for, whose start a prefix map or a cache changed."""
        if path.startswith(f"{self._top}/"):
            return path.removeprefix(f"{self._top}/")
        files = self._by_name.get(os.path.basename(path), set())
        for folder in (self._inside, "."):
            if (file := os.path.normpath(os.path.join(folder, path))) in files:
                return file
        parts = [part for part in path.split("/") if part not in ("", "..")]
        ranks = {file: self._rank(parts, file) for file in files}
        best = max(ranks.values(), default=None)
        found = [file for file, rank in ranks.items() if rank == best]
        if len(found) != 1:
            return None
        if os.path.isabs(path) and os.path.exists(path):  # in another clone, or another project
            with suppress(OSError):
                if filecmp.cmp(path, os.path.join(self._top, found[0]), shallow=False):
                    return found[0]
            return None
        return found[0]

    def _rank(self, parts: list[str], file: str) -> tuple[int, bool, bool]:
        """Prefer the longest shared end, then a file below the build's start, then a whole path."""
        own = file.split("/")
        shared = max(count for count in range(1, len(own) + 1) if parts[-count:] == own[-count:])
        return shared, file.startswith(f"{self._inside}/"), shared == len(own)


class Places:
    """The paths of one profile."""

    def __init__(self, profile: Profile, repository: Repository | None) -> None:
        self._repository = repository
        self._sources = {os.path.normpath(s.path) for run in profile.runs for s in run.sources}
        side = _SIDE.match(f"{profile.folder}/")
        self._side = side[0] if side else None
        # Profiles that an earlier release kept have the copy in the side's own folder.
        self._nested = not side or f"{profile.folder}/".startswith(f"{side[0]}{COPY}/")
        self._root = "" if side else _project_folder(profile.folder, self._sources)
        if profile.commit and self._root.startswith(top := f"{profile.commit.top}/"):
            self._root = top

    def relative(self, path: str) -> str:
        """A path outside the project stays as it is."""
        path = os.path.normpath(path)
        if side := _SIDE.match(path):
            return os.path.relpath(path, side[0] + COPY if self._nested else side[0])
        if self._repository and path in self._sources:
            return self._repository.find(path) or path
        return path.removeprefix(self._root)

    def is_own(self, path: str) -> bool:
        """Whether the file that was fingerprinted at this path is the one that this side built."""
        if not self._side:
            return True
        outside = os.path.isabs(path) and self.relative(path) == path
        return outside or path.startswith(self._side)


def _project_folder(run_folder: str, sources: set[str]) -> str:
    """Return the deepest folder that holds the sources and the run, with a final slash.

    A header is left out if all that it shares with the rest is a folder such as /home.
    """
    paths = {path for path in sources if os.path.isabs(path)}
    headers = {path for path in paths if os.path.splitext(path)[1] in _HEADERS}
    root = os.path.commonpath([os.path.abspath(run_folder), *map(os.path.dirname, paths - headers)])
    shared = (os.path.commonpath([root, os.path.dirname(header)]) for header in headers)
    root = min([root, *(one for one in shared if not _HOLDS_MANY_PROJECTS.fullmatch(one))], key=len)
    return "" if root == "/" else f"{root}/"
