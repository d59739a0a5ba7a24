"""Where a file's functions start and end, and what they are called."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from greencc.base.arrays import appended, changes, ranges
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
_HIGHEST = 2**62  # no code lies above it
_NOT_NAMES = ("$", ".L")  # AArch64's marks of code and data, and an assembler's own labels
PLT_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")


class Extent(NamedTuple):
    address: int
    size: int
    symbol: str | None


class Extents(NamedTuple):
    """Many extents, as columns."""

    address: np.ndarray
    size: np.ndarray
    symbols: list[str | None]

    @classmethod
    def of(cls, extents: Iterable[Extent]) -> "Extents":
        rows = list(extents)
        spans = [(row.address % _HIGHEST, row.size % _HIGHEST) for row in rows]
        address, size = np.array(spans, np.int64).reshape(-1, 2).T
        return cls(address, size, [row.symbol for row in rows])

    def joined(self, later: "Extents") -> "Extents":
        address, size = appended(self.address, later.address), appended(self.size, later.size)
        return Extents(address, size, self.symbols + later.symbols)

    def take(self, kept: np.ndarray) -> "Extents":
        return Extents(
            self.address[kept], self.size[kept], list(compress(self.symbols, kept.tolist()))
        )

    def owners(self, addresses: np.ndarray) -> np.ndarray:
        """Return the first extent that holds each of these sorted addresses, or -1."""
        first, stop = (addresses.searchsorted(self.address + end) for end in (0, self.size))
        found, holders = np.full(len(addresses), -1), np.arange(len(first)).repeat(stop - first)
        found[ranges(first, stop - first)[::-1].copy()] = holders[::-1].copy()
        return found


def function_name(symbol: str | None, address: int) -> str:
    if not symbol:
        return f"[unknown {address:#x}]"
    return demangle(symbol) if symbol[0] == "_" else symbol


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

    def holding(self, addresses: np.ndarray) -> Extents:
        """Return the functions that hold these addresses, each once.

        One is left out if an earlier one holds all of its addresses too.
        """
        addresses = np.sort(addresses, kind="stable")
        heads = np.flatnonzero(changes(self._starts))
        sizes = np.maximum.reduceat(self._rows["size"], heads).clip(0, _HIGHEST).astype(np.int64)
        starts, sizes = appended(self._starts[heads], 0), appended(sizes, 0)
        nearest = starts[:-1].searchsorted(addresses, "right") - 1
        named = (nearest >= 0) & (addresses - starts[nearest] < sizes[nearest])
        is_last = changes(nearest[named][::-1])[::-1]
        chosen, lasts = nearest[named][is_last], addresses[named][is_last]
        ends = appended(heads[1:], len(self._rows))[chosen]
        symbols = self._names_of(heads[chosen], ends)

        others: dict[Extent, int] = {}
        extent = None
        for address in addresses[~named].tolist():
            if not (extent and address < extent.address + extent.size):
                extent = self._stub(address) or self._by_unwind_entry(address)
            if extent:
                others[extent] = address
        found = Extents(starts[chosen], sizes[chosen], symbols).joined(Extents.of(others))
        lasts = appended(lasts, np.array(list(others.values()), np.int64))
        order = np.lexsort((lasts, found.address))
        reach = np.maximum.accumulate(appended(0, (found.address + found.size)[order]))[:-1]
        order = order[lasts[order] >= reach]
        return Extents(
            found.address[order], found.size[order], [found.symbols[n] for n in order.tolist()]
        )

    def _names_of(self, firsts: np.ndarray, ends: np.ndarray) -> list[str | None]:
        """Return the name of each group of aliases. Most have one plain name."""
        names, offsets = self._names, self._rows["name"][firsts].tolist()
        texts = b"\0".join([names[at : names.find(b"\0", at)] for at in offsets])
        found: list[Any] = texts.decode("utf-8", "backslashreplace").split("\0")[: len(offsets)]
        odd = [n for n, name in enumerate(found) if name[:1] in "$." or "@" in name]
        for index in (*odd, *np.flatnonzero(ends - firsts > 1).tolist()):
            found[index] = self._plainest(self._rows[firsts[index] : ends[index]])
        return found

    def called(self, symbol: str) -> list[Extent]:
        """Return the functions with this symbol, whichever suffix ThinLTO has given it."""
        starts = sorted(set(self._by_name.get(symbol.partition(".llvm.")[0], ())))
        return [extent for start in starts if (extent := self._named(start))]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        starts: dict[str, list[int]] = {}
        for offset, start in zip(self._rows["name"].tolist(), self._starts.tolist(), strict=True):
            starts.setdefault(self._name(offset).partition(".llvm.")[0], []).append(start)
        return starts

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
