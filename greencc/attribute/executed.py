"""Turns what a tracer saw of each instruction into the blocks of the functions that ran."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from greencc.attribute.shares import Tally
from greencc.binary.binary import Binary
from greencc.binary.blocks import Code
from greencc.binary.instructions import Transfer
from greencc.binary.symbols import Extent

LONGEST_INSTRUCTION_BYTES = 15
_LONGEST_GAP_BYTES = 64


@dataclass
class Executed:
    """What Intel PT or valgrind saw of one file. Addresses are virtual."""

    counts: Mapping[int, int] = field(default_factory=dict)
    """By instruction."""
    entries: set[int] = field(default_factory=set)
    """Where control arrived by a branch."""
    whole: bool = True
    """The counts are of the whole run, and not of some windows."""
    has_gaps: bool = False
    """Some of what ran in those is missing."""
    simulated: bool = False
    """They go with simulated events, so they come before the counters' own."""
    in_totals: bool = True
    """They are part of the run's counted totals."""
    spent: dict[int, Tally] = field(default_factory=dict)
    """Each instruction's part of the traced time and energy."""
    named: dict[str, Tally] = field(default_factory=dict)
    """The same for code that could not be read, by its symbol, which may be empty."""
    binary: Binary | None = None
    problem: str | None = None
    """Why there is no `binary`."""


def unlisted_extents(binary: Binary, executed: Executed) -> Iterator[Extent]:
    """Stretches of code that ran outside every function, as start-up code and stubs do."""
    start, listed_until = None, 0
    for address in sorted(executed.counts):
        if address >= listed_until and (extent := binary.symbols.find(address)):
            listed_until = extent.address + extent.size
        if address < listed_until:
            continue
        start = address if start is None else start
        gap = range(address + 1, address + _LONGEST_GAP_BYTES)
        end = next((at for at in gap if at in executed.counts or binary.symbols.find(at)), None)
        if end is None or binary.symbols.find(end):
            yield Extent(start, (end or address + LONGEST_INSTRUCTION_BYTES) - start, None)
            start = None


def entries(code: Code, among: np.ndarray, executed: Executed) -> np.ndarray:
    """Return the instructions that a jump landed on. The disassembly does not show them all."""
    # valgrind shows each round of a `rep` as a jump to itself.
    among = among[~code.instructions.by_form(_repeats)[among]]
    landed = np.fromiter(executed.entries, np.int64, len(executed.entries))
    found: np.ndarray = among[np.isin(code.instructions.address[among], landed)]
    return found


def block_counts(code: Code, executed: Executed) -> np.ndarray:
    """How often each block was entered: the count of its first instruction that does not repeat."""
    count, starts = len(code.instructions), code.starts[:-1]
    once = np.where(code.instructions.by_form(_repeats), count, np.arange(count))
    first = np.minimum.reduceat(once, starts)
    addresses = code.instructions.address[np.where(first < count, first, starts)].tolist()
    return np.array([executed.counts.get(address, 0) for address in addresses], np.int64)


def calls(code: Code, symbols: Sequence[str | None], counts: np.ndarray) -> np.ndarray:
    """Each function's first block's count, or -1 if a loop in the function comes back to it."""
    blocks, entry = code.blocks, code.blocks.first[:-1]
    reached = np.zeros(len(counts) + 1, bool)
    reached[blocks.successor[np.isin(blocks.transfer, (Transfer.BRANCH, Transfer.JUMP))]] = True
    reached[[case for cases in blocks.cases for case in cases]] = True
    unnamed = np.array([symbol in (None, "", "[plt]") for symbol in symbols], bool)
    calls: np.ndarray = np.where(reached[entry] | unnamed, -1, counts[entry])
    return calls


def _repeats(mnemonic: str, _operands: str) -> bool:
    return mnemonic.startswith("rep") and not mnemonic.endswith("ret")
