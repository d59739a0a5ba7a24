"""An ELF file's bytes, by address and by section.

pyelftools parses a library's hash tables just to list its sections, which every run would wait for.
"""

import os
import struct
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from greencc.base.errors import BadInput

_ISAS = {62: "x86-64", 183: "aarch64"}  # by e_machine
_LITTLE_ENDIAN_64 = b"\2\1"
_LINKED = (2, 3)  # ET_EXEC, ET_DYN
_PT_LOAD = 1
_SHN_XINDEX = 0xFFFF
_SHF_COMPRESSED = 0x800
# The fields that are needed of Elf64_Ehdr, Elf64_Phdr and Elf64_Shdr, as elf(5) lays them out.
_FILE_HEADER = struct.Struct("<4x2s10xHH4xQQQ8xH2xHH")
_SEGMENT_HEADER = struct.Struct("<I4xQQ8xQ16x")
_SECTION_HEADER = struct.Struct("<I4xQQQQI20x")
_RELATIVE_RELOCATION = {"x86-64": 8, "aarch64": 1027}
RELOCATION = np.dtype([("address", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])


class FileRange(NamedTuple):
    """Where a section or a segment lies, in memory and in the file."""

    address: int
    offset: int
    size: int


class Elf:
    """A 64-bit little-endian executable or shared library for x86-64 or AArch64."""

    def __init__(self, path: str, home: str = "", debug_paths: Sequence[str] = ()) -> None:
        """`home` is the path that it ran by, and `debug_paths` may hold its symbols."""
        self.path, self.home, self.debug_paths = path, home or path, debug_paths
        if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would wait
            raise BadInput(f"{path} is not a regular file", "name a linked program or library")
        try:
            with open(path, "rb") as file:
                # Not a mapping, which would raise SIGBUS if the file were written over.
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
                status = os.fstat(self._descriptor)
                self._size, self.modified_at = status.st_size, status.st_mtime
                self._read_headers()
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}", "check the path") from error
        except (ValueError, struct.error) as error:
            raise BadInput(
                f"{path} is not a whole ELF file ({error})", "name a linked program or library"
            ) from error

    def _read_headers(self) -> None:
        if self.bytes_at(0, 4) != b"\x7fELF":
            raise ValueError("it does not start as one")
        (header,) = self._table(_FILE_HEADER, 0, 1)
        layout, kind, machine, self.entry, *tables = header
        segments_at, sections_at, segments, sections, names = tables
        if machine not in _ISAS or layout != _LITTLE_ENDIAN_64:
            raise BadInput(
                f"{self.path} is for another kind of processor",
                "greencc reads 64-bit x86-64 and AArch64",
            )
        if kind not in _LINKED:
            raise BadInput(f"{self.path} is not linked", "name a program or a shared library")
        self.isa = _ISAS[machine]
        headers = self._table(_SEGMENT_HEADER, segments_at, segments)
        self._segments = [
            FileRange(address, offset, size)
            for use, offset, address, size in headers
            if use == _PT_LOAD
        ]
        self.compressed: set[str] = set()
        self.sections = self._read_sections(sections_at, sections, names) if sections_at else {}

    def _read_sections(self, offset: int, count: int, names_index: int) -> dict[str, FileRange]:
        # The first entry holds the numbers that are too large for the file's header.
        ((*_, large_count, large_index),) = self._table(_SECTION_HEADER, offset, 1)
        headers = self._table(_SECTION_HEADER, offset, count or large_count)
        names_index = large_index if names_index == _SHN_XINDEX else names_index
        if names_index >= len(headers):
            raise ValueError("its sections have no table of names")
        names = self.bytes_at(*headers[names_index][3:5])
        named = {names[h[0] : names.find(b"\0", h[0])].decode(errors="replace"): h for h in headers}
        self.compressed = {name for name, header in named.items() if header[1] & _SHF_COMPRESSED}
        return {name: FileRange(*header[2:5]) for name, header in named.items()}

    def _table(self, entry: struct.Struct, offset: int, count: int) -> list[tuple[Any, ...]]:
        if offset + count * entry.size > self._size:
            raise ValueError("it ends before its headers do")
        return list(entry.iter_unpack(self.bytes_at(offset, count * entry.size)))

    def section(self, name: str) -> bytes:
        span = self.sections.get(name)
        return self.bytes_at(span.offset, span.size) if span else b""

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes at a virtual address; fewer where its segment ends."""
        for segment in self._segments:
            inside = address - segment.address
            if 0 <= inside < segment.size:
                return self.bytes_at(segment.offset + inside, min(size, segment.size - inside))
        return b""

    def offsets_of(self, addresses: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where `read` would read each of many spans, and how many bytes it would get."""
        offsets, found = np.zeros_like(addresses), np.zeros_like(sizes)
        for address, offset, size in reversed(self._segments):
            if address < 2**62 and offset < self._size:
                inside, size = addresses - address, min(size, self._size - offset)
                here = (inside >= 0) & (inside < size)
                offsets[here] = offset + inside[here]
                found[here] = np.minimum(sizes[here], size - inside[here])
        return offsets, found

    def bytes_at(self, offset: int, size: int) -> bytes:
        size = min(size, self._size - offset)
        return os.pread(self._descriptor, size, offset) if size > 0 else b""

    def address_at(self, offset: int) -> int | None:
        """The virtual address at which a file offset is loaded."""
        for segment in self._segments:
            if 0 <= offset - segment.offset < segment.size:
                return segment.address + offset - segment.offset
        return None

    def pointer_at(self, address: int) -> int:
        """The address that is stored at an address, once the loader has relocated it."""
        places, values = self._relocations
        index = int(places.searchsorted(np.uint64(address)))
        if index < len(places) and places[index] == address:
            return int(values[index])
        return int.from_bytes(self.read(address, 8), "little")

    @cached_property
    def _relocations(self) -> tuple[np.ndarray, np.ndarray]:
        rows = records(self.section(".rela.dyn"), RELOCATION)
        rows = rows[rows["type"] == _RELATIVE_RELOCATION[self.isa]]
        rows = rows[rows["address"].argsort()]
        return rows["address"].copy(), rows["addend"]

    @cached_property
    def build_id(self) -> str | None:
        # After a 12-byte note header and the name "GNU\0".
        return self.section(".note.gnu.build-id")[16:].hex() or None


def records(data: bytes, dtype: np.dtype) -> np.ndarray:
    """The whole records at the start of `data`."""
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)
