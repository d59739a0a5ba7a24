"""Reads what the plugin recorded in a binary. docs/counters.md gives the formats."""

from typing import NamedTuple

import numpy as np

from greencc.base.errors import BadInput
from greencc.binary.elf import Elf, records

_RECORD = np.dtype(
    [("address", "<i8"), ("counter", "<i8"), ("expected", "<f4"), ("size", "<u2"), ("kind", "<u2")]
)
_LOOKUP, _ENTRY = 0, 2
_COUNTERS = "greencc_counters_v1"
_MOST_COUNTERS = 1 << 26
RUNTIME_PREFIX = "__greencc_"


class Probe(NamedTuple):
    address: int
    size: int
    counter: int | None
    """The index of the counter that it feeds. None for the lookup of the thread's counters."""
    counts_calls: bool


class Probes:
    def __init__(self, elf: Elf) -> None:
        span = elf.sections.get(_COUNTERS)
        self.counter_count = span.size // 8 if span else 0
        if self.counter_count > _MOST_COUNTERS:
            raise BadInput(f"{elf.path} has a damaged table of counters", "build it again")
        rows = records(elf.section(".greencc.probes.v1"), _RECORD).copy()
        rows["counter"] = (rows["counter"] - (span.address if span else 0)) // 8
        # Some linkers keep the records of functions that they dropped, with null addresses.
        rows = rows[(rows["counter"] >= 0) & (rows["counter"] < self.counter_count)]
        self._rows = rows[rows["address"].argsort()]
        self._addresses = self._rows["address"].copy()
        self._counting = self._rows[self._rows["kind"] != _LOOKUP]

        fields = elf.section(".greencc.skipped.v1").decode("utf-8", "replace").split("\0")
        self.skipped: list[tuple[str, str]] = list(zip(fields[::2], fields[1::2], strict=False))
        """Each source file that greencc compiled without probes, with the reason."""
        text = elf.section(".greencc.flags.v1").decode("utf-8", "replace")
        self.flags = sorted(set(filter(None, text.split("\0"))))
        """Each distinct compiler and set of code-generation flags."""

    def __bool__(self) -> bool:
        return len(self._rows) > 0

    def within(self, address: int, size: int) -> list[Probe]:
        start, end = self._addresses.searchsorted([address, address + size])
        return [
            Probe(at, length, None if kind == _LOOKUP else counter, kind == _ENTRY)
            for at, counter, _, length, kind in self._rows[start:end].tolist()
        ]

    def that_ran(self, counters: np.ndarray) -> list[int]:
        """The addresses of the probes whose counters are not zero, in order."""
        ran = counters[self._counting["counter"]] > 0
        addresses: list[int] = self._counting["address"][ran].tolist()
        return addresses

    def expected_counters(self) -> np.ndarray:
        """Each counter's value after one call of its function, as the compiler expects it."""
        expected = np.zeros(self.counter_count)
        expected[self._counting["counter"]] = self._counting["expected"]
        return expected
