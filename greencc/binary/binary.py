"""One executable or library, read lazily: only the functions that are asked for are decoded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from greencc.binary.blocks import Block, Code, cut
from greencc.binary.disassembly import READERS
from greencc.binary.elf import Elf
from greencc.binary.probes import Probe, ProbeColumns, Probes
from greencc.binary.symbols import Extent, Extents, Symbols


@dataclass(slots=True)
class Function:
    address: int
    size: int
    symbol: str | None
    blocks: list[Block]
    probes: list[Probe]


class Binary:
    def __init__(self, file: str | Elf) -> None:
        self.elf = Elf(file) if isinstance(file, str) else file
        self.symbols = Symbols(self.elf)
        self.probes = Probes(self.elf)

    def code(self, extents: Extents) -> tuple[Code, ProbeColumns]:
        """Return many functions as columns, with their probes."""
        probes = self.probes.within_each(extents.address, extents.size)
        return cut(self.elf, extents.address, extents.size, probes), probes

    def can_read(self, extents: Extents) -> np.ndarray:
        """Return whether each function has at least one instruction in the file."""
        _, sizes = self.elf.offsets_of(extents.address, extents.size)
        return sizes >= READERS[self.elf.isa].SHORTEST_BYTES

    def decode(self, extent: Extent) -> Function:
        return self.decode_all([extent])[0]

    def decode_all(self, extents: Sequence[Extent]) -> list[Function]:
        """Return functions as objects. That is far quicker for many at once than one by one."""
        blocks = self.code(Extents.of(extents))[0].objects()
        return [
            Function(*extent, its, self.probes.within(extent.address, extent.size))
            for extent, its in zip(extents, blocks, strict=True)
        ]

    def extents_of(self, addresses: list[int]) -> Iterator[Extent]:
        """The functions that hold these addresses, each once."""
        found = self.symbols.holding(np.array([at for at in addresses if at < 2**62], np.int64))
        return map(Extent, found.address.tolist(), found.size.tolist(), found.symbols)
