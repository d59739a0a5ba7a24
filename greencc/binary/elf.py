"""An ELF file's bytes, by address and by section."""

import os
import weakref
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from greencc.base.errors import BadInput

_ISAS = {"EM_X86_64": "x86-64", "EM_AARCH64": "aarch64"}
_RELATIVE_RELOCATION = {"x86-64": 8, "aarch64": 1027}
_RELOCATION = np.dtype([("address", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_DEBUG_FOLDER = "/usr/lib/debug/.build-id"


class Span(NamedTuple):
    address: int
    offset: int
    size: int


class Elf:
    """A 64-bit little-endian executable or shared library for x86-64 or AArch64."""

    def __init__(self, path: str) -> None:
        self.path = path
        if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would wait
            raise BadInput(f"{path} is not a regular file", "name a linked program or library")
        try:
            with open(path, "rb") as file:
                # Not a mapping, which would raise SIGBUS if the file were written over.
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
                status = os.fstat(self._descriptor)
                self._size, self.modified_at = status.st_size, status.st_mtime
                self._read_headers(file)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}", "check the path") from error
        except (ELFError, ValueError, OverflowError) as error:
            raise BadInput(
                f"{path} is not a whole ELF file ({error})", "name a linked program or library"
            ) from error

    def _read_headers(self, file: BinaryIO) -> None:
        elf = ELFFile(file)
        machine = elf.header["e_machine"]
        if machine not in _ISAS or elf.elfclass != 64 or not elf.little_endian:
            raise BadInput(f"{self.path} is for {machine}", "greencc reads x86-64 and AArch64")
        if elf.header["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise BadInput(f"{self.path} is not linked", "name a program or a shared library")
        self.isa = _ISAS[machine]
        self._segments = [
            Span(segment["p_vaddr"], segment["p_offset"], segment["p_filesz"])
            for segment in elf.iter_segments("PT_LOAD")
        ]
        self.sections = {
            section.name: Span(section["sh_addr"], section["sh_offset"], section["sh_size"])
            for section in elf.iter_sections()
        }

    def section(self, name: str) -> bytes:
        span = self.sections.get(name)
        return self._bytes(span.offset, span.size) if span else b""

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes at a virtual address; fewer where its segment ends."""
        for segment in self._segments:
            inside = address - segment.address
            if 0 <= inside < segment.size:
                return self._bytes(segment.offset + inside, min(size, segment.size - inside))
        return b""

    def _bytes(self, offset: int, size: int) -> bytes:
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
        rows = records(self.section(".rela.dyn"), _RELOCATION)
        rows = rows[rows["type"] == _RELATIVE_RELOCATION[self.isa]]
        rows = rows[rows["address"].argsort()]
        return rows["address"].copy(), rows["addend"]

    @cached_property
    def build_id(self) -> str | None:
        # After a 12-byte note header and the name "GNU\0".
        return self.section(".note.gnu.build-id")[16:].hex() or None

    @cached_property
    def debug_file(self) -> "Elf | None":
        """The separate symbols that a distribution's debug package installs."""
        if self.build_id:
            path = f"{_DEBUG_FOLDER}/{self.build_id[:2]}/{self.build_id[2:]}.debug"
            if os.access(path, os.R_OK):
                return Elf(path)
        return None


def records(data: bytes, dtype: np.dtype) -> np.ndarray:
    """The whole records at the start of `data`."""
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)
