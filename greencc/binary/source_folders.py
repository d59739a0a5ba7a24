"""Finds the sources that line tables name by relative paths, as those that greencc adds do."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from greencc.base.errors import GreenccError
from greencc.base.files import unescape_path
from greencc.base.paths import cache_dir
from greencc.binary.debug_files import file_with
from greencc.binary.elf import Elf
from greencc.binary.probes import notes

_SECTION = ".greencc.sources.v1"
_MOST_FOLDERS = 2000


class SourceFolders:
    """Looks from the binary outwards, and in the folders where greencc has compiled."""

    def __init__(self, elf: Elf) -> None:
        self._home = Path(os.path.abspath(elf.home)).parent
        self._built_at = elf.modified_at
        self._checksums = _noted_checksums(elf)
        self._own: dict[str, list[str]] = {}
        self._found: dict[str, str] = {}
        self._confirmed: dict[str, None] = {}
        """The folders in which a source had its checksum."""

    def resolve(self, name: str) -> str:
        """Return the whole path, or the name itself if no one file is known to be meant."""
        if not os.path.isabs(name) and name not in self._found:
            self._found[name] = self._search(name)
        return self._found.get(name, name)

    def _search(self, name: str) -> str:
        checksums = self._checksums.get(name, set())
        if len(checksums) > 1:
            return name
        # A name climbs to where the build's folder meets the sources, which is above the binary.
        tail = name.rpartition("../")[2]
        # With no checksum, as in libc's debug file, only this build's own folders could do.
        folders = self._folders if checksums else self._own_folders(name.removesuffix(tail))
        places = [(folder, name) for folder in (*self._confirmed, *folders)]
        places += [(str(folder), tail) for folder in (self._home, *self._home.parents)]
        own = None
        for folder, ending in places:
            path = os.path.normpath(os.path.join(folder, ending))
            if not os.path.isfile(unescape_path(path)):
                continue
            if checksums and _checksum(path) in checksums:
                # A source that was edited after the build beats its old copy in another checkout.
                if own and not self._may_be_own(folder, name) and self._is_edited(own):
                    break
                self._confirmed[folder] = None
                return path
            own = own or (path if self._may_be_own(folder, name) else None)
        return own or name

    def _own_folders(self, climb: str) -> list[str]:
        if climb not in self._own:
            self._own[climb] = [f for f in self._folders if self._may_be_own(f, climb)]
        return self._own[climb]

    def _is_edited(self, path: str) -> bool:
        return os.path.getmtime(unescape_path(path)) >= self._built_at

    def _may_be_own(self, folder: str, name: str) -> bool:
        root = os.path.normpath(os.path.join(folder, name.removesuffix(name.rpartition("../")[2])))
        home = os.path.join(self._home, "")
        is_near = home.startswith(os.path.join(root, "")) or f"{folder}/".startswith(home)
        return folder in self._confirmed or (is_near and folder in self._compiled_in)

    @cached_property
    def _compiled_in(self) -> list[str]:
        """The latest first."""
        with suppress(OSError, GreenccError):
            links = sorted(os.scandir(cache_dir("folders")), key=_age)
            for link in links[_MOST_FOLDERS:]:
                os.unlink(link)
            return [os.readlink(link) for link in links[:_MOST_FOLDERS]]
        return []

    @cached_property
    def _folders(self) -> list[str]:
        """The nearest to the binary first."""
        home = str(self._home)
        known = dict.fromkeys([home, *self._compiled_in])
        return sorted(known, key=lambda folder: -len(os.path.commonpath([home, folder])))


def ambiguous_sources(elf: Elf) -> list[str]:
    """Return the names that stand for several sources, which were compiled in different folders."""
    return [name for name, checksums in _noted_checksums(elf).items() if len(checksums) > 1]


def _noted_checksums(elf: Elf) -> dict[str, set[str]]:
    checksums: dict[str, set[str]] = {}
    for note in filter(None, notes(file_with(elf, (_SECTION,)) or elf, _SECTION)):
        checksum, _, name = note.partition(" ")
        checksums.setdefault(os.path.normpath(name), set()).add(checksum)
    return checksums


def _age(link: os.DirEntry[str]) -> int:
    return -link.stat(follow_symlinks=False).st_mtime_ns


def _checksum(path: str) -> str | None:
    with suppress(OSError):
        text = Path(unescape_path(path)).read_bytes()
        return hashlib.md5(text, usedforsecurity=False).hexdigest()
    return None
