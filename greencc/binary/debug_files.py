"""Finds the separate files that hold a binary's symbols and line tables.

The places are those of "Separate Debug Files" in GDB's manual, then perf's and debuginfod's caches.
"""

import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from greencc.base import limits
from greencc.base.errors import GreenccError
from greencc.binary import debuginfod
from greencc.binary.elf import Elf

SYMBOLS, LINES = (".symtab",), (".debug_line", ".zdebug_line")
_DEBUG_FOLDER = "/usr/lib/debug"


@dataclass
class _Search:
    found: list[Elf] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)


_searches: WeakKeyDictionary[Elf, _Search] = WeakKeyDictionary()


def file_with(elf: Elf, sections: tuple[str, ...]) -> Elf | None:
    """Return the binary itself if it has one of these sections, or else a debug file that does."""
    if _has(elf, sections):
        return elf
    return next((file for file in _search(elf).found if _has(file, sections)), None)


def stale_debug_files(elf: Elf) -> list[str]:
    """Return the files that have its debug file's name, but are damaged or of another build."""
    return _search(elf).stale


def fetch_debug_file(elf: Elf) -> None:
    """Ask the user's debuginfod servers, if there are any and this machine lacks something."""
    wanted = debuginfod.servers() and not (file_with(elf, SYMBOLS) and file_with(elf, LINES))
    if wanted and elf.build_id and (path := debuginfod.fetch(elf.build_id, elf.home)):
        _search(elf).found.append(Elf(path))


def places_for_debug_files(elf: Elf) -> list[str]:
    """Return the paths to try, on the system where the binary is at its `home`."""
    home = os.path.realpath(elf.home) if elf.home == elf.path else elf.home
    folder, name = os.path.split(home)
    name = _link(elf)[0] or f"{name}.debug"
    places = [f"{folder}/{name}", f"{folder}/.debug/{name}", f"{_DEBUG_FOLDER}{folder}/{name}"]
    # A package may still use /lib for what is loaded from /usr/lib.
    places += [f"{_DEBUG_FOLDER}{folder.removeprefix('/usr')}/{name}", _DEBUG_FOLDER + home]
    if build_id := elf.build_id:
        places.insert(0, f"{_DEBUG_FOLDER}/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    return [place for place in dict.fromkeys(places) if place != home]


def in_perfs_cache(build_id: str, name: str) -> str:
    """Return the path of what `perf record` or `perf buildid-cache` kept: "elf" or "debug"."""
    folder = os.environ.get("PERF_BUILDID_DIR") or os.path.expanduser("~/.debug")
    return f"{folder}/.build-id/{build_id[:2]}/{build_id[2:]}/{name}"


def mini_debug_info(elf: Elf) -> Elf | None:
    """Return the packed symbols that Fedora and its kin leave in a stripped file."""
    if packed := elf.section(".gnu_debugdata"):
        with suppress(lzma.LZMAError, GreenccError), open(os.memfd_create("symbols"), "wb") as file:
            file.write(lzma.LZMADecompressor().decompress(packed, limits.MINI_DEBUG_INFO_BYTES))
            file.flush()
            return Elf(f"/proc/self/fd/{file.fileno()}")
    return None


def _has(elf: Elf, sections: tuple[str, ...]) -> bool:
    return not elf.sections.keys().isdisjoint(sections)


def _search(elf: Elf) -> _Search:
    if elf not in _searches:
        search = _searches[elf] = _Search()
        for path in filter(os.path.isfile, _candidates(elf)):
            if file := _if_its_own(elf, path):
                search.found.append(file)
                if _has(file, SYMBOLS) and _has(file, LINES):
                    break
            elif _link(elf)[0]:
                search.stale.append(os.path.realpath(path))
    return _searches[elf]


def _candidates(elf: Elf) -> Iterator[str]:
    yield from elf.debug_paths
    yield from places_for_debug_files(elf)
    if elf.build_id:
        yield from (in_perfs_cache(elf.build_id, name) for name in ("debug", "elf"))
        yield from debuginfod.cached(elf.build_id)


def _if_its_own(elf: Elf, path: str) -> Elf | None:
    with suppress(OSError, GreenccError):
        file = Elf(path)
        if elf.build_id:
            return file if file.build_id == elf.build_id else None
        checksum = 0
        with open(path, "rb") as data:
            while chunk := data.read(limits.MIB):
                checksum = zlib.crc32(chunk, checksum)
        return file if checksum == _link(elf)[1] else None
    return None


def _link(elf: Elf) -> tuple[str, int | None]:
    """Return the file name in .gnu_debuglink, and the CRC-32 that follows its padding."""
    link = elf.section(".gnu_debuglink")
    name = os.path.basename(os.fsdecode(link.partition(b"\0")[0]))
    return name, int.from_bytes(link[-4:], "little") if name else None
