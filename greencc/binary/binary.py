"""One executable or library, read lazily: only the functions that are asked for are decoded."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greencc.binary.blocks import Block, cut
from greencc.binary.elf import Elf
from greencc.binary.probes import Probe, Probes
from greencc.binary.symbols import Extent, Symbols


@dataclass(slots=True)
class Function:
    address: int
    size: int
    symbol: str | None
    blocks: list[Block]
    probes: list[Probe]

    def block_index(self, address: int) -> int:
        return bisect_right(self.blocks, address, key=lambda block: block.address) - 1

    def calls(self, counters: np.ndarray) -> int | None:
        for probe in self.probes:
            if probe.counts_calls and probe.counter is not None:
                return int(counters[probe.counter])
        return None


class Binary:
    def __init__(self, file: str | Elf) -> None:
        self.elf = Elf(file) if isinstance(file, str) else file
        self.symbols = Symbols(self.elf)
        self.probes = Probes(self.elf)

    def decode(self, extent: Extent) -> Function:
        probes = self.probes.within(extent.address, extent.size)
        return Function(*extent, cut(self.elf, extent, probes), probes)

    def extents_of(self, addresses: list[int]) -> Iterator[Extent]:
        """The functions that hold these sorted addresses, each once."""
        end = 0
        for address in addresses:
            if address >= end and (extent := self.symbols.find(address)):
                end = extent.address + extent.size
                yield extent
