"""What one call of a function costs, for the calls that an edit adds or takes away."""

from collections.abc import Mapping
from typing import NamedTuple

from greencc.analysis.estimate.frequencies import Frequencies
from greencc.analysis.estimate.loops import find_loops
from greencc.analysis.estimate.versions import Addresses
from greencc.binary.binary import Binary
from greencc.profile import model


class Price(NamedTuple):
    picojoules: float
    """Of the callee's own instructions."""
    is_whole: bool
    """It calls nothing in turn, and has no loop that was not counted."""


class Callees:
    def __init__(
        self,
        binary: Binary,
        frequencies: Frequencies,
        addresses: Addresses,
        recorded: Mapping[str, model.Function],
    ) -> None:
        """`recorded` has the functions of the run, in any of its binaries, by symbol."""
        self._binary, self._addresses, self._recorded = binary, addresses, recorded
        self._frequencies = frequencies

    def price(self, symbol: str) -> Price:
        """Return its mean in the run, or else what the compiler expects of code with no loop."""
        ran = self._recorded.get(symbol)
        mean = (
            1e12 * ran.counted_joules / ran.calls if ran and ran.calls and ran.counted_joules else 0
        )
        extents = self._binary.symbols.called(symbol)
        if len(extents) != 1 or not self._binary.probes.within(*extents[0][:2]):
            return Price(mean, False)
        (function,) = self._frequencies.weigh(extents)
        live = function.live_blocks()
        is_leaf = not any(self._addresses.callee(function.blocks[i], extents[0]) for i in live)
        if mean:
            return Price(mean, is_leaf)
        if find_loops(function.blocks, live):
            return Price(0, False)
        return Price(1e12 * sum(function.joules), is_leaf)
