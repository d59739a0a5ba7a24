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
# A call that never returns seems to fall into the next block, which could close a false loop.
# The compiler expects such a call about once in a million times.
_NEVER = 1e-4
_IN_A_LOOP = 2
_SHORTLIST_PROBES = 2000
_LARGEST_SHORTLISTED_BYTES = 256 * 1024


@dataclass(slots=True)
class WeighedFunction:
    extent: Extent
    blocks: list[Block]
    frequencies: list[float]
    joules: list[float]
    """Of each block in one call, probes excluded."""

    def live_blocks(self) -> set[int]:
        return {index for index, frequency in enumerate(self.frequencies) if frequency > _NEVER}


class Frequencies:
    def __init__(self, binary: Binary, costs: CostTable | None = None) -> None:
        """`costs` take the place of the usual table."""
        self._binary, self._costs = binary, costs
        expected = np.nan_to_num(binary.probes.expected_counters(), nan=_MOST_EXPECTED)
        self._expected = expected.clip(0, _MOST_EXPECTED)
        self._scaled = np.zeros(len(expected), np.int64)

    def functions(self) -> list[Extent]:
        """Every function that has probes."""
        everywhere = self._binary.probes.that_ran(np.ones(len(self._expected)))
        return list(self._binary.extents_of(everywhere))

    def with_longest_loops(self, code_bytes: int) -> list[Extent]:
        """Return enough functions to fill `code_bytes`, chosen without decoding any.

        A counter that is expected to run several times in a call is in a loop, and the code between
        the probes on either side of it is probably in that loop too.
        """
        probes = self._binary.probes
        everywhere = np.array(probes.that_ran(np.ones(len(self._expected))))
        looping = np.array(probes.that_ran(self._expected >= _IN_A_LOOP), np.int64)
        places = everywhere.searchsorted(looping)
        lengths = everywhere.take(places + 1, mode="clip") - everywhere.take(
            places - 1, mode="clip"
        )
        longest = looping[np.argsort(-lengths, kind="stable")[:_SHORTLIST_PROBES]]

        def looping_bytes(extent: Extent) -> int:
            start, end = looping.searchsorted([extent.address, extent.address + extent.size])
            return min(int(lengths[start:end].sum()), extent.size)

        chosen = []
        extents = self._binary.extents_of(sorted(longest.tolist()))
        for extent in sorted(extents, key=looping_bytes, reverse=True):
            if code_bytes > 0 and extent.size <= _LARGEST_SHORTLISTED_BYTES:
                code_bytes -= extent.size
                chosen.append(extent)
        return chosen

    def weigh(self, extents: list[Extent]) -> Iterator[WeighedFunction]:
        for extent, function in zip(extents, self._binary.decode_all(extents), strict=True):
            counters = self._counters(extent)
            scale = _SCALED_SUM / max(float(self._expected[counters].sum()), 1)
            self._scaled[counters] = self._expected[counters] * scale
            blocks = function.blocks
            if self._costs:
                for each in (i for block in blocks for i in block.instructions):
                    each.picojoules = self._costs.picojoules(each.mnemonic, each.operands)
            frequencies = [count / scale for count in solve_counts(blocks, self._scaled)]
            joules = [
                frequency * sum(i.picojoules for i in block.instructions if not i.probe) / 1e12
                for block, frequency in zip(blocks, frequencies, strict=True)
            ]
            yield WeighedFunction(extent, blocks, frequencies, joules)

    def _counters(self, extent: Extent) -> list[int]:
        """The back end may copy a block with its counter, which is then listed for each copy."""
        probes = self._binary.probes.within(extent.address, extent.size)
        return [probe.counter for probe in probes if probe.counter is not None]
