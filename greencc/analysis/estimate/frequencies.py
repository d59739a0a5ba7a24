"""How often the compiler expects each machine block to run in one call of its function."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greencc.binary.binary import Binary
from greencc.binary.blocks import Block
from greencc.binary.costs import CostTable
from greencc.binary.counts import solve_counts
from greencc.binary.symbols import Extent

# The solver works in 64-bit integers. A function's counters are scaled to add up to this.
_SCALED_SUM = 2.0**56
# Beyond this, in a nest of eight loops or so, the scale would leave too little for outer blocks.
_MOST_EXPECTED = 2.0**40
_SHORTLIST_COUNTERS = 2000
_LARGEST_SHORTLISTED_BYTES = 256 * 1024


@dataclass(slots=True)
class WeighedFunction:
    extent: Extent
    blocks: list[Block]
    frequencies: list[float]
    joules: list[float]
    """Of each block in one call, probes excluded."""


class Frequencies:
    def __init__(self, binary: Binary, costs: CostTable | None = None) -> None:
        """`costs` take the place of the usual table."""
        self._binary, self._costs = binary, costs
        expected = np.nan_to_num(binary.probes.expected_counters(), nan=_MOST_EXPECTED)
        self._expected = expected.clip(0, _MOST_EXPECTED)
        self._scaled = np.zeros(len(expected), np.int64)

    def functions(self) -> list[Extent]:
        """Every function that has probes."""
        return self._holding(np.ones(len(self._expected)))

    def likely_costliest(self, code_bytes: int) -> list[Extent]:
        """Enough functions to fill `code_bytes`, chosen without decoding any.

        Every loop holds a counter, and no block runs more often than all of a function's counters
        together, so their sum times its size bounds its cost.
        """
        hottest = np.zeros(len(self._expected))
        hottest[np.argsort(-self._expected, kind="stable")[:_SHORTLIST_COUNTERS]] = 1

        def bound(extent: Extent) -> float:
            return float(self._expected[self._counters(extent)].sum()) * extent.size

        chosen = []
        for extent in sorted(self._holding(hottest), key=bound, reverse=True):
            if code_bytes > 0 and extent.size <= _LARGEST_SHORTLISTED_BYTES:
                code_bytes -= extent.size
                chosen.append(extent)
        return chosen

    def weigh(self, extents: list[Extent]) -> Iterator[WeighedFunction]:
        for extent in extents:
            counters = self._counters(extent)
            scale = _SCALED_SUM / max(float(self._expected[counters].sum()), 1)
            self._scaled[counters] = self._expected[counters] * scale
            blocks = self._binary.decode(extent).blocks
            if self._costs:
                for each in (i for block in blocks for i in block.instructions):
                    each.picojoules = self._costs.picojoules(each.mnemonic, each.operands)
            frequencies = [count / scale for count in solve_counts(blocks, self._scaled)]
            joules = [
                frequency * sum(i.picojoules for i in block.instructions if not i.probe) / 1e12
                for block, frequency in zip(blocks, frequencies, strict=True)
            ]
            yield WeighedFunction(extent, blocks, frequencies, joules)

    def _holding(self, counters: np.ndarray) -> list[Extent]:
        """The functions that hold the counters that are not zero."""
        return list(self._binary.extents_of(self._binary.probes.that_ran(counters)))

    def _counters(self, extent: Extent) -> list[int]:
        """The back end may copy a block with its counter, which is then listed for each copy."""
        probes = self._binary.probes.within(extent.address, extent.size)
        return [probe.counter for probe in probes if probe.counter is not None]
