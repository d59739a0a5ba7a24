"""A function as it was recorded and as it is now, in one form that leaves out addresses."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from greencc.analysis.estimate.loops import Graph, Loop, control_flow, find_loops
from greencc.analysis.estimate.renumbering import Line
from greencc.binary.blocks import READERS, Block
from greencc.binary.costs import load_costs, split_instruction
from greencc.binary.elf import Elf
from greencc.binary.instructions import INCIDENTAL_MNEMONICS, Instruction, Transfer
from greencc.binary.symbols import Extent
from greencc.profile import model

BRANCH = "branch"
UNNAMED = "[unnamed]"
"""Stands for the callee of an indirect call."""

_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d+)\b")
_X86_PLACE = re.compile(r"\[rip[^]]*\]|fs:\[[^]]*\]")
_STACK_SLOT = re.compile(r"\[r?sp\b[^]]*\]")
_REGISTER = re.compile(r"\b(?!ptr|byte|\w*word)[a-z]\w*")
_LOWEST_FIXED_ADDRESS = 0x10000
_ROOM_TO_SHRINK = 1 << 20


class Operation(NamedTuple):
    """One of the program's own instructions."""

    line: Line
    name: str
    """Its mnemonic, or BRANCH for any conditional jump."""
    shape: str
    """Its operands without registers, stack slots and addresses. A call has its callee."""
    picojoules: int
    is_of_edit: bool
    """Its line was edited, or it was inlined into one that was."""

    @property
    def is_incidental(self) -> bool:
        return self.name.startswith(INCIDENTAL_MNEMONICS) or self.name == "b"


def stem(symbol: str) -> str:
    """Return a symbol without ThinLTO's suffix, which changes with any edit to its file."""
    return symbol.partition(".llvm.")[0]


class Addresses:
    """Takes out of one build's instructions what changes whenever other code moves."""

    def __init__(self, elf: Elf, symbol_at: Callable[[int], str | None]) -> None:
        self.isa, self._is_x86 = READERS[elf.isa], elf.isa == "x86-64"
        self._symbol_at = symbol_at
        spans = [span for span in elf.sections.values() if span.address]
        start = min((span.address for span in spans), default=0)
        end = max((span.address + span.size for span in spans), default=0) + _ROOM_TO_SHRINK
        # Only code that is not position-independent holds whole addresses.
        self._fixed = range(start, end) if start >= _LOWEST_FIXED_ADDRESS else range(0)

    def symbol_at(self, address: int) -> str | None:
        symbol = self._symbol_at(address)
        return symbol and stem(symbol)

    def callee(self, block: Block, function: Extent) -> str | None:
        """Return the symbol that a block ends by calling, or by jumping to."""
        if block.transfer is Transfer.CALL and not block.targets:
            return UNNAMED
        if block.transfer in (Transfer.CALL, Transfer.JUMP, Transfer.BRANCH):
            target = block.targets[0]
            if block.transfer is Transfer.CALL:
                return self.symbol_at(target) or UNNAMED
            if not 0 <= target - function.address < function.size:
                return self.symbol_at(target)
        return None

    def operands(self, mnemonic: str, operands: str) -> str:
        if self.isa.transfer(mnemonic, operands)[1] is not None:
            return ""
        if self._is_x86:
            operands = _X86_PLACE.sub("[]", operands)
            return _NUMBER.sub(self._unless_address, operands) if self._fixed else operands
        # AArch64 builds an address from a page and an offset, which looks like any other number.
        holds_offset = mnemonic.startswith(("adr", "add")) or "[" in operands
        return _NUMBER.sub("", operands) if holds_offset else operands

    def _unless_address(self, number: re.Match[str]) -> str:
        return "" if number[0].startswith("0x") and int(number[0], 16) in self._fixed else number[0]


@dataclass
class Version:
    extent: Extent
    blocks: list[Block]
    operations: list[list[Operation]]
    """Of each block."""
    callees: list[str | None]
    unlikely: Container[int] = ()
    """The blocks that the compiler expects never to run, such as those that throw."""

    @cached_property
    def graph(self) -> Graph:
        return control_flow(self.blocks, range(len(self.blocks)))

    @cached_property
    def picojoules(self) -> list[int]:
        return [sum(operation.picojoules for operation in block) for block in self.operations]

    @cached_property
    def lines(self) -> set[Line]:
        return {operation.line for block in self.operations for operation in block}

    @cached_property
    def loops(self) -> list[Loop]:
        return find_loops(self.blocks, range(len(self.blocks)))

    def test_line(self, loop: Loop) -> Line | None:
        """The branch that ends a loop carries the line of its `for` or `while`."""
        latch = self.operations[loop.tests[0]] if loop.tests else []
        return latch[-1].line if latch else None

    def executed(self, counts: Sequence[int]) -> Iterator[tuple[Operation, int]]:
        for block, count in zip(self.operations, counts, strict=True):
            for operation in block if count else ():
                yield operation, count

    def cost(self, counts: Sequence[int], blocks: Iterable[int] | None = None) -> int:
        chosen = range(len(counts)) if blocks is None else blocks
        return sum(counts[index] * self.picojoules[index] for index in chosen)

    def cost_by_line(self, counts: Sequence[int]) -> Counter[Line]:
        costs: Counter[Line] = Counter()
        for operation, count in self.executed(counts):
            costs[operation.line] += count * operation.picojoules
        return costs

    def calls(self, counts: Sequence[int]) -> Counter[str]:
        calls: Counter[str] = Counter()
        for block, callee, count in zip(self.blocks, self.callees, counts, strict=True):
            if callee and block.transfer is not Transfer.BRANCH:  # which may not be taken
                calls[callee] += count
        return calls


def version(
    extent: Extent, blocks: list[Block], lines: Mapping[int, list[Line]], addresses: Addresses
) -> Version:
    """`lines` has each instruction's line by its address, then those that it was inlined into."""
    callees = [addresses.callee(block, extent) for block in blocks]
    operations = []
    for block, callee in zip(blocks, callees, strict=True):
        own = [
            Operation(
                lines[i.address][0],
                i.mnemonic,
                _shape(addresses.operands(i.mnemonic, i.operands)),
                i.picojoules,
                any(line.edited for line in lines[i.address]),
            )
            for i in block.instructions
            if not i.probe
        ]
        if own and block.transfer is Transfer.BRANCH:
            own[-1] = own[-1]._replace(name=BRANCH)
        if own and callee:
            own[-1] = own[-1]._replace(shape=callee)
        operations.append(own)
    return Version(extent, blocks, operations, callees)


@cache
def _shape(operands: str) -> str:
    return _REGISTER.sub("", _STACK_SLOT.sub("[=]", operands))


def recorded_blocks(
    rows: Iterable[tuple[model.Block, list[model.Instruction]]], isa: str
) -> tuple[list[Block], list[int]]:
    """Return the blocks that ran, with their counts. An empty one stands for each gap."""
    price, transfer = load_costs(isa).picojoules, READERS[isa].transfer
    blocks: list[Block] = []
    counts: list[int] = []
    end = None
    for row, stored in rows:
        if end not in (None, row.address):
            blocks.append(Block(end or 0, transfer=Transfer.TRAP))
            counts.append(0)
        end = row.address + row.size
        block = Block(row.address)
        for each, following in zip(stored, [*(i.address for i in stored[1:]), end], strict=True):
            text = split_instruction(each.text)
            size = following - each.address
            block.instructions.append(
                Instruction(each.address, size, *text, price(*text), bool(each.probe))
            )
        last = block.instructions[-1]
        block.transfer, target = transfer(last.mnemonic, last.operands)
        block.targets = () if target is None else (target,)
        blocks.append(block)
        counts.append(row.count or 0)
    return blocks, counts
