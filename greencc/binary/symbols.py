"""Where a file's functions start and end, and what they are called."""

import re
from typing import NamedTuple

import numpy as np

from greencc.binary.debug_files import SYMBOLS, file_with, mini_debug_info
from greencc.binary.demangling import demangle
from greencc.binary.elf import Elf, records
from greencc.binary.unwind import UnwindTable

SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("address", "<u8"),
        ("size", "<u8"),
    ]
)
FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_NO_TYPE = 0
_NOT_NAMES = ("$", ".L")  # AArch64's marks of code and data, and an assembler's own labels
PLT_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")


class Extent(NamedTuple):
    address: int
    size: int
    symbol: str | None


def function_name(symbol: str | None, address: int) -> str:
    return demangle(symbol) if symbol else f"[unknown {address:#x}]"


class Symbols:
    """Function extents from the symbol table, and from the unwind tables where it is stripped."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        if whole := file_with(elf, SYMBOLS):
            tables = [(whole, ".symtab", ".strtab")]
        else:  # MiniDebugInfo leaves out what the dynamic symbols have
            tables = [(elf, ".dynsym", ".dynstr")]
            tables += [(mini, ".symtab", ".strtab")] if (mini := mini_debug_info(elf)) else []
        self.stripped = tables[-1][1] == ".dynsym"
        self._names, parts = b"", []
        for source, table, names in tables:
            parts.append(records(source.section(table), SYMBOL).copy())
            parts[-1]["name"] += len(self._names)
            self._names += source.section(names)
        rows = np.concatenate(parts)
        types = rows["info"] & 15
        sized = np.isin(types, FUNCTION_TYPES) & (rows["size"] > 0)
        self._labels = rows[~sized & np.isin(types, (_NO_TYPE, *FUNCTION_TYPES))]
        rows = rows[sized]
        self._rows = rows[rows["address"].argsort(kind="stable")]
        self._starts = self._rows["address"].astype(np.int64)
        self._unwind = UnwindTable(elf)

    def find(self, address: int) -> Extent | None:
        return self._named(address) or self._stub(address) or self._by_unwind_entry(address)

    def called(self, symbol: str) -> list[Extent]:
        """Return the functions with this symbol, whichever suffix ThinLTO has given it."""
        stem = re.escape(symbol.partition(".llvm.")[0].encode())
        found = re.finditer(stem + rb"(?=[\0@]|\.llvm\.)", self._names)
        starts = self._starts[np.isin(self._rows["name"], [match.start() for match in found])]
        return [extent for start in sorted(set(starts.tolist())) if (extent := self._named(start))]

    def _named(self, address: int) -> Extent | None:
        end = int(self._starts.searchsorted(address, "right"))
        if not end:
            return None
        start = int(self._starts[end - 1])
        aliases = self._rows[int(self._starts.searchsorted(start)) : end]
        size = int(aliases["size"].max())
        return Extent(start, size, self._plainest(aliases)) if address < start + size else None

    def _plainest(self, aliases: np.ndarray) -> str | None:
        """Of several names, return `free`, and not `__libc_free` or `cfree`."""
        names = (self._name(offset) for offset in aliases["name"].tolist())
        proper = (name for name in names if name and not name.startswith(_NOT_NAMES))
        return min(proper, key=lambda n: (len(n) - len(n.lstrip("_")), len(n), n), default=None)

    def _name(self, offset: int) -> str:
        name = self._names[offset : self._names.find(b"\0", offset)]
        return name.partition(b"@")[0].decode("utf-8", "backslashreplace")

    def _stub(self, address: int) -> Extent | None:
        for name in PLT_SECTIONS:
            span = self._elf.sections.get(name)
            if span and 0 <= address - span.address < span.size:
                return Extent(span.address, span.size, "[plt]")
        return None

    def _by_unwind_entry(self, address: int) -> Extent | None:
        """Assembly often gives a symbol no size. It names an entry that starts exactly at it."""
        if not (found := self._unwind.find(address)):
            return None
        start, size, _ = found
        return Extent(start, size, self._plainest(self._labels[self._labels["address"] == start]))
