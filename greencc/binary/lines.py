"""Source locations of addresses, with the calls that were inlined there."""

import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from greencc.base.arrays import appended
from greencc.binary.debug_files import LINES, file_with
from greencc.binary.elf import Elf, FileRange
from greencc.binary.source_folders import SourceFolders
from greencc.core.dwarf import SplitDwarf, find_places
from greencc.driver.toolchain import find_llvm_tool

_SECTIONS = "info abbrev line line_str str str_offsets addr ranges rnglists"
_ZLIB = b"\1\0\0\0"  # the first field of Elf64_Chdr
_COMPRESSION_HEADER_BYTES, _GNU_HEADER_BYTES = 24, 12
_MOST_REMEMBERED_BYTES = 4 << 20
_ANSWER = re.compile(rb"(?m)^0x0*([0-9a-f]+)\n((?:(?!0x[0-9a-f]+\n).*\n)*)")
_LOCATION = re.compile(rb"(.*):(\d{1,9}|\?)(?: \(discriminator \d+\))?")
_remembered = lru_cache(16)(zlib.decompress)

_Found = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[bytes]]


class Location(NamedTuple):
    file: str | None
    line: int | None


NOWHERE = Location(None, None)


@dataclass
class Places:
    """A place is a line, as it was inlined at another place. -1 stands for none.

    `file`, `line` and `outer` are by place, and end in one more -1, so that -1 indexes them too.
    """

    addresses: np.ndarray
    """In order."""
    innermost: np.ndarray
    """The place of each."""
    file: np.ndarray
    line: np.ndarray
    outer: np.ndarray
    paths: list[str]
    unread: bool = False
    """There are line tables, and no tool that can read them."""

    @classmethod
    def nowhere(cls, addresses: Collection[int] = (), unread: bool = False) -> "Places":
        none = np.full(1, -1, np.int32)
        places = none.repeat(len(addresses))
        return cls(np.asarray(addresses, np.int64), places, none, none, none, [], unread)

    def at(self, addresses: np.ndarray) -> np.ndarray:
        """Return the innermost place of each of some of the addresses."""
        found: np.ndarray = self.innermost[self.addresses.searchsorted(addresses)]
        return found

    def keep_only(self, addresses: np.ndarray) -> None:
        self.addresses, self.innermost = addresses, self.at(addresses)

    def frames(self, address: int) -> list[Location]:
        """Return an address's frames, the innermost first."""
        index, found = int(self.addresses.searchsorted(address)), []
        known = index < len(self.addresses) and self.addresses[index] == address
        place = self.innermost.item(index) if known else -1
        while place >= 0:
            line = self.line.item(place)
            found.append(Location(self.paths[self.file.item(place)], line if line > 0 else None))
            place = self.outer.item(place)
        return found

    def nearest(self, wanted: np.ndarray) -> np.ndarray:
        """Return, for each place, the innermost of its frames for which `wanted` is true."""
        found = np.arange(len(self.outer), dtype=np.int32)
        found[-1] = -1
        pending = np.flatnonzero(~wanted[:-1])
        while len(pending):
            found[pending] = outer = self.outer[found[pending]]
            pending = pending[(outer >= 0) & ~wanted[outer]]
        return found


@cache
def symbolizer() -> list[str] | None:
    """A command that reads addresses, and prints each with its inlined frames."""
    if llvm := find_llvm_tool("llvm-symbolizer"):
        return [llvm, "--output-style=GNU", "--functions=none", "-a", "-i", "-e"]
    return [gnu, "-a", "-i", "-e"] if (gnu := shutil.which("addr2line")) else None


def locate(elf: Elf, addresses: Collection[int]) -> dict[int, list[Location]]:
    """For each address its frames, the innermost first. Empty where there are no line tables."""
    places = places_of(elf, np.array(sorted({at for at in addresses if at < 2**63}), np.int64))
    return {address: places.frames(address) for address in addresses}


def places_of(elf: Elf, addresses: np.ndarray) -> Places:
    """`addresses` are in order. Only split DWARF, or DWARF packed with zstd, needs a tool."""
    if not len(addresses) or not (source := file_with(elf, LINES)):
        return Places.nowhere(addresses)
    if not (found := _read(source, addresses)):
        if not (command := symbolizer()):
            return Places.nowhere(addresses, unread=True)
        found = symbolize([*command, source.path], addresses)
    innermost, files, lines, outers, names = found
    folders, paths = SourceFolders(elf), dict[str, int]()
    plain = (os.path.normpath(name.decode("utf-8", "backslashreplace")) for name in names)
    numbers = np.array(
        [paths.setdefault(folders.resolve(name), len(paths)) for name in plain], "i4"
    )
    files, lines, outers = (appended(its, np.int32(-1)) for its in (numbers[files], lines, outers))
    return Places(addresses, innermost, files, lines, outers, list(paths))


class _OnDisk(NamedTuple):
    """A section that is read a piece at a time, since it may be of gigabytes."""

    elf: Elf
    span: FileRange

    def __getitem__(self, part: slice) -> bytes:  # type: ignore[override]
        start, stop, _ = part.indices(min(self.span.size, 2**62))
        return self.elf.bytes_at(self.span.offset + start, stop - start)


def unpack_early(source: Elf) -> None:
    """Unpack a debug file's largest section ahead of `places_of`. Another thread may do this."""
    name = ".debug_info"
    if name in source.compressed and source.sections[name].size <= _MOST_REMEMBERED_BYTES:
        with suppress(zlib.error):
            _unpacked(source.section(name)[_COMPRESSION_HEADER_BYTES:])


def _read(elf: Elf, addresses: np.ndarray) -> _Found | None:
    sections: dict[str, bytes | _OnDisk] = {}
    try:
        for name in _SECTIONS.split():
            if packed := elf.section(f".zdebug_{name}"):
                sections[name] = _unpacked(packed[_GNU_HEADER_BYTES:])
            elif f".debug_{name}" not in elf.compressed:
                sections[name] = _OnDisk(
                    elf, elf.sections.get(f".debug_{name}", FileRange(0, 0, 0))
                )
            elif (packed := elf.section(f".debug_{name}")).startswith(_ZLIB):
                sections[name] = _unpacked(packed[_COMPRESSION_HEADER_BYTES:])
            else:
                return None
        return find_places(sections, addresses)
    except (SplitDwarf, zlib.error):
        return None


def _unpacked(packed: bytes) -> bytes:
    """Repeats share a library's, such as libc's. A larger one would hold too much memory."""
    return (_remembered if len(packed) <= _MOST_REMEMBERED_BYTES else zlib.decompress)(packed)


def symbolize(command: list[str], addresses: np.ndarray) -> _Found:
    """Return what `find_places` does, from one run of a tool."""
    result = subprocess.run(
        command,
        input="\n".join(map(hex, addresses.tolist())).encode(),
        capture_output=True,
        # A report must not wait on a network for debug files.
        env=os.environ | {"DEBUGINFOD_URLS": ""},
    )
    paths: dict[bytes, int] = {}
    rows: list[tuple[int, int, int]] = []

    @cache
    def place_of(text: bytes) -> int:
        place = -1
        for found in filter(None, map(_LOCATION.fullmatch, reversed(text.splitlines()))):
            if found[1] not in (b"??", b""):
                line = int(found[2].replace(b"?", b"0")) or -1
                rows.append((paths.setdefault(found[1], len(paths)), line, place))
                place = len(rows) - 1
        return place

    known = {int(answer[1], 16): place_of(answer[2]) for answer in _ANSWER.finditer(result.stdout)}
    innermost = np.array([known.get(address, -1) for address in addresses.tolist()], np.int32)
    files, lines, outers = np.array(rows, np.int32).reshape(-1, 3).T
    return innermost, files, lines, outers, list(paths)
