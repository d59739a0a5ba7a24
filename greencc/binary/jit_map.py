"""Names for code that is made at run time, from a map in perf's format.

Each line is `START SIZE NAME`, with both numbers in hexadecimal: see
tools/perf/Documentation/jit-interface.txt of Linux.
"""

import re
from collections.abc import Collection

import numpy as np

_ENTRY = re.compile(r"\s*(?:0x)?([0-9a-f]{1,16})\s+(?:0x)?([0-9a-f]{1,16})\s+(\S.*)", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_LAST_ADDRESS = 2**64 - 1


class JitMap:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.bad_lines: list[int] = []
        """The numbers of the lines that are not entries."""
        self._names: list[str] = []
        spans = []
        for number, line in enumerate(_LINE_END.split(text), 1):
            if entry := _ENTRY.fullmatch(line):
                start = int(entry[1], 16)
                spans.append((start, min(start + int(entry[2], 16), _LAST_ADDRESS)))
                self._names.append(entry[3].rstrip())
            elif line.strip():
                self.bad_lines.append(number)
        self._spans = np.array(spans, np.uint64).reshape(-1, 2)

    def look_up(self, addresses: Collection[int]) -> tuple[dict[int, str], set[int]]:
        """Return the names of the addresses that have one, and the addresses that had several.

        A map has no times, so where a runtime reused an address the last name stands.
        """
        wanted = sorted(addresses)
        bounds = np.array(wanted, np.uint64).searchsorted(self._spans)
        names: dict[int, str] = {}
        reused = set()
        for entry in np.flatnonzero(bounds[:, 0] < bounds[:, 1])[::-1].tolist():
            for address in wanted[slice(*bounds[entry])]:
                if names.setdefault(address, self._names[entry]) != self._names[entry]:
                    reused.add(address)
        return names, reused
