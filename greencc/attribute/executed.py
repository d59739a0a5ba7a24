"""Turns what a tracer saw of each instruction into the blocks of the functions that ran."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from greencc.attribute.shares import Tally
from greencc.binary.binary import Binary, Function
from greencc.binary.blocks import Block
from greencc.binary.instructions import Transfer
from greencc.binary.symbols import Extent

LONGEST_INSTRUCTION_BYTES = 15
_LONGEST_GAP_BYTES = 64
_JUMPS = (Transfer.BRANCH, Transfer.JUMP, Transfer.INDIRECT_JUMP)


@dataclass
class Executed:
    """What Intel PT or valgrind saw of one file. Addresses are virtual."""

    counts: Mapping[int, int] = field(default_factory=dict)
    """By instruction."""
    entries: set[int] = field(default_factory=set)
    """Where control arrived by a branch."""
    whole: bool = True
    """The counts are of the whole run, and not of some windows."""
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


def cut_at_entries(function: Function, entries: set[int]) -> None:
    """Start a block wherever a jump landed that the disassembly does not show."""
    blocks = []
    for block in function.blocks:
        code = block.instructions
        for index in range(len(code) - 1, 0, -1):
            # valgrind shows each round of a `rep` as a jump to itself.
            if code[index].address in entries and not _repeats(code[index].mnemonic):
                blocks.append(
                    replace(block, address=code[index].address, instructions=code[index:])
                )
                block, code = Block(block.address, code[:index]), code[:index]
        blocks.append(block)
    function.blocks = sorted(blocks, key=lambda block: block.address)


def block_counts(function: Function, counts: Mapping[int, int]) -> list[int]:
    """How often each block was entered."""

    def first(block: Block) -> int:
        once = (i.address for i in block.instructions if not _repeats(i.mnemonic))
        return next(once, block.address)

    return [counts.get(first(block), 0) for block in function.blocks]


def calls(function: Function, counts: list[int]) -> int | None:
    """The first block's count, unless a loop in the function comes back to it."""
    loops = any(b.transfer in _JUMPS and function.address in b.targets for b in function.blocks)
    return None if loops or not function.symbol or function.symbol == "[plt]" else counts[0]


def _repeats(mnemonic: str) -> bool:
    return mnemonic.startswith("rep") and not mnemonic.endswith("ret")
