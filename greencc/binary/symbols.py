"""Where a file's functions start and end, and what they are called."""

from typing import NamedTuple

import numpy as np

from greencc.binary.elf import Elf, records
from greencc.binary.unwind import UnwindTable
from greencc.core.names import demangle

_SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("address", "<u8"),
        ("size", "<u8"),
    ]
)
_FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_PLT_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")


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
        source = elf if ".symtab" in elf.sections else elf.debug_file or elf
        self.stripped = ".symtab" not in source.sections
        table, names = (".dynsym", ".dynstr") if self.stripped else (".symtab", ".strtab")
        self._names = source.section(names)
        rows = records(source.section(table), _SYMBOL)
        rows = rows[np.isin(rows["info"] & 15, _FUNCTION_TYPES) & (rows["size"] > 0)]
        self._rows = rows[rows["address"].argsort(kind="stable")]
        self._starts = self._rows["address"].astype(np.int64)
        self._unwind = UnwindTable(elf)

    def find(self, address: int) -> Extent | None:
        return self._named(address) or self._stub(address) or self._unnamed(address)

    def _named(self, address: int) -> Extent | None:
        end = int(self._starts.searchsorted(address, "right"))
        if not end:
            return None
        start = int(self._starts[end - 1])
        aliases = self._rows[int(self._starts.searchsorted(start)) : end]
        size = int(aliases["size"].max())
        if address >= start + size:
            return None
        # Of several names, the plainest: `malloc`, not `__libc_malloc`.
        names = [self._name(offset) for offset in aliases["name"].tolist()]
        return Extent(start, size, min(names, key=lambda n: (len(n) - len(n.lstrip("_")), n)))

    def _name(self, offset: int) -> str:
        name = self._names[offset : self._names.find(b"\0", offset)]
        return name.partition(b"@")[0].decode("utf-8", "backslashreplace")

    def _stub(self, address: int) -> Extent | None:
        for name in _PLT_SECTIONS:
            span = self._elf.sections.get(name)
            if span and 0 <= address - span.address < span.size:
                return Extent(span.address, span.size, "[plt]")
        return None

    def _unnamed(self, address: int) -> Extent | None:
        found = self._unwind.find(address)
        return Extent(*found[:2], None) if found else None
