"""Reads what the plugin recorded in a binary. docs/how-it-works/counters.md gives the formats."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from greencc.base.arrays import ranges
from greencc.base.errors import BadInput
from greencc.binary.elf import Elf, records

_FIELDS = [("expected", "<f4"), ("size", "<u2"), ("kind", "<u2")]
_RECORD = np.dtype([("address", "<i8"), ("counter", "<i8"), *_FIELDS, ("edge", "<u2")])
# By version. From version 2 on, each address is relative to its own field.
_STORED = {
    version: np.dtype([("address", width), ("counter", width), *_FIELDS])
    for version, width in ((1, "<i8"), (2, "<i4"))
}
_KIND_BITS = 2
_UPKEEP, _ENTRY = 0, 2
_MOST_COUNTERS = 1 << 26
RUNTIME_PREFIX = "__greencc_"


class Probe(NamedTuple):
    address: int
    size: int
    """Zero if it only marks a loop's block, whose counter is added to at the loop's exits."""
    counter: int | None
    """The index of its block's counter. None for a lookup of counters, and at a loop's exit."""
    counts_calls: bool


class ProbeColumns(NamedTuple):
    """The probes of many functions, with the fields of a Probe. A lookup's `counter` is -1."""

    function: np.ndarray
    address: np.ndarray
    size: np.ndarray
    counter: np.ndarray
    counts_calls: np.ndarray


class CountedEdges(NamedTuple):
    """Columns with a row for each counter. Those of one function are together, its calls first."""

    function: np.ndarray
    key: np.ndarray
    """What the plugin knows the function by."""
    edge: np.ndarray
    address: np.ndarray


class Probes:
    def __init__(self, elf: Elf) -> None:
        self._lengths: dict[int, int] = {}
        self.counter_count = 0
        """Of all versions together, numbered from the oldest's on."""
        rows = np.concatenate([self._read(elf, version) for version in _STORED])
        self._rows = rows[rows["address"].argsort()]
        self._addresses = self._rows["address"].copy()
        self._counting = self._rows[self._rows["kind"] != _UPKEEP]

        fields = notes(elf, ".greencc.skipped.v1")
        self.skipped = list(zip(fields[::2], fields[1::2], strict=False))
        """Each source file that greencc compiled without probes, with the reason."""
        self.flags = sorted(set(filter(None, notes(elf, ".greencc.flags.v1"))))
        """Each distinct compiler and set of code-generation flags."""

    def _read(self, elf: Elf, version: int) -> np.ndarray:
        name, stored = f".greencc.probes.v{version}", _STORED[version]
        span = elf.sections.get(f"greencc_counters_v{version}")
        length = self._lengths[version] = span.size // 8 if span else 0
        if length > _MOST_COUNTERS:
            raise BadInput(f"{elf.path} has a damaged table of counters", "build it again")
        found = records(elf.section(name), stored)
        rows = np.zeros(len(found), _RECORD)
        for field in stored.names or ():
            rows[field] = found[field]
        rows["edge"], rows["kind"] = np.divmod(found["kind"], 1 << _KIND_BITS)
        if version > 1 and len(rows):
            places = elf.sections[name].address % 2**62 + stored.itemsize * np.arange(len(rows))
            rows["address"] += places
            rows["counter"] += places + 4
        rows["counter"] = (rows["counter"] - (span.address % 2**62 if span else 0)) // 8
        # Some linkers keep the records of functions that they dropped, with null addresses.
        rows = rows[(rows["counter"] >= 0) & (rows["counter"] < length)]
        rows["counter"] += self.counter_count
        self.counter_count += length
        return rows

    def join(self, by_version: Mapping[int, np.ndarray]) -> np.ndarray | None:
        """Return all counters, from those that each runtime kept. None if they are another's."""
        if any(len(counts) != self._lengths.get(version) for version, counts in by_version.items()):
            return None
        parts = (by_version.get(v, np.zeros(n, np.int64)) for v, n in self._lengths.items())
        return np.concatenate(list(parts))

    def __bool__(self) -> bool:
        return len(self._rows) > 0

    def within(self, address: int, size: int) -> list[Probe]:
        start, end = self._addresses.searchsorted([address, address + size])
        return [
            Probe(at, length, None if kind == _UPKEEP else counter, kind == _ENTRY)
            for at, counter, _, length, kind, _ in self._rows[start:end].tolist()
        ]

    def within_each(self, addresses: np.ndarray, sizes: np.ndarray) -> ProbeColumns:
        starts, ends = (self._addresses.searchsorted(addresses + end) for end in (0, sizes))
        rows, functions = (
            ranges(starts, ends - starts),
            np.arange(len(starts)).repeat(ends - starts),
        )
        at, size, counter, kind = (
            self._rows[n][rows] for n in ("address", "size", "counter", "kind")
        )
        return ProbeColumns(
            functions, at, size, np.where(kind == _UPKEEP, -1, counter), kind == _ENTRY
        )

    def that_ran(self, counters: np.ndarray) -> list[int]:
        """The addresses of the probes whose counters are not zero, in order."""
        ran = counters[self._counting["counter"]] > 0
        addresses: list[int] = self._counting["address"][ran].tolist()
        return addresses

    def edges(self) -> CountedEdges:
        """Return the counters of each function that a recorded run can place anew."""
        rows = self._rows[self._rows["counter"] >= self._lengths[1]]
        lookups, counting = rows[rows["kind"] == _UPKEEP], rows[rows["kind"] != _UPKEEP]
        counting = counting[counting["counter"].argsort(kind="stable")]
        # A function's counters start with that of its calls, whose lookup holds the key.
        keys = np.zeros(self.counter_count, np.uint32)
        keys[lookups["counter"]] = lookups["expected"].view(np.uint32)
        entries = np.maximum.accumulate(counting["counter"] * (counting["kind"] == _ENTRY))
        kept = keys[entries] > 0
        return CountedEdges(
            entries[kept], keys[entries][kept], counting["edge"][kept], counting["address"][kept]
        )

    def expected_counters(self) -> np.ndarray:
        """Each counter's value after one call of its function, as the compiler expects it."""
        expected = np.zeros(self.counter_count)
        expected[self._counting["counter"]] = self._counting["expected"]
        return expected


def notes(elf: Elf, section: str) -> list[str]:
    return elf.section(section).decode("utf-8", "backslashreplace").split("\0")
