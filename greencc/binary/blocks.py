"""Cuts a function into machine basic blocks, at every branch, call and branch target."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from greencc.binary import aarch64, x86_64
from greencc.binary.costs import load_costs
from greencc.binary.elf import Elf
from greencc.binary.instructions import Instruction, Isa, Transfer
from greencc.binary.probes import Probe
from greencc.binary.symbols import Extent

READERS: dict[str, Isa] = {"x86-64": x86_64, "aarch64": aarch64}
_NEXT = (Transfer.NEXT, None)


@dataclass(slots=True)
class Block:
    address: int
    instructions: list[Instruction] = field(default_factory=list)
    transfer: Transfer = Transfer.NEXT
    """How the last instruction passes control on."""
    targets: Sequence[int] = ()
    """Where it may branch, jump or call to."""
    counter: int | None = None
    """The index of a counter that is incremented in this block."""
    tests_a_bit: bool = False
    """It is the second half of a lowered `switch`. Known only in a function with probes."""
    rounds: int = 1
    """How often it runs each time that it is entered. More only in the loop that probes a stack."""

    @property
    def size(self) -> int:
        last = self.instructions[-1]
        return last.address + last.size - self.address


def cut(elf: Elf, extent: Extent, probes: Sequence[Probe]) -> list[Block]:
    isa, cost = READERS[elf.isa], load_costs(elf.isa).picojoules
    decoded = isa.decode(elf.read(extent.address, extent.size), extent.address)
    code = [
        Instruction(address, size, mnemonic, operands, cost(mnemonic, operands))
        for address, size, mnemonic, operands in decoded
    ]
    if probes:
        code = _mark_probes(isa, code, probes)
    transfers = [_NEXT if i.probe else isa.transfer(i.mnemonic, i.operands) for i in code]
    tables: dict[int, list[int]] = {}
    if any(kind is Transfer.INDIRECT_JUMP for kind, _ in transfers):
        tables = isa.jump_tables(elf, code, {instruction.address for instruction in code})
    any_case = sorted({target for targets in tables.values() for target in targets})
    leaders = {target for _, target in transfers}.union(any_case)
    counters = {probe.address: probe.counter for probe in probes if probe.counter is not None}

    blocks: list[Block] = []
    block = None
    cases = any_case
    for instruction, (kind, target) in zip(code, transfers, strict=True):
        if block is None or instruction.address in leaders:
            blocks.append(block := Block(instruction.address))
            cases = any_case  # a table's address may have been loaded in any earlier block
        block.instructions.append(instruction)
        cases = tables.get(instruction.address, cases)
        # A probe of no size marks a block of a loop, whose rounds are added when it is left.
        block.counter = counters.get(instruction.address, block.counter)
        if kind is not Transfer.NEXT:
            block.transfer = kind
            if kind is Transfer.INDIRECT_JUMP:
                block.targets = cases
            elif target is not None:
                block.targets = (target,)
            block = None
    if probes:
        isa.mark_upkeep(code)
        for block in blocks:
            _mark_detour(block)
            block.tests_a_bit = isa.tests_a_bit(block.instructions)
        for before, block in pairwise(blocks):
            if block.counter is None and block.targets == (block.address,):
                block.rounds = isa.pages_probed(before.instructions, block.instructions) or 1
    return blocks


def _mark_probes(isa: Isa, code: list[Instruction], probes: Sequence[Probe]) -> list[Instruction]:
    """Flag the probes' instructions, and drop those that run only once per thread."""
    addresses = [instruction.address for instruction in code]
    rare: set[int] = set()
    for probe in probes:
        first, stop = (bisect_left(addresses, probe.address + end) for end in (0, probe.size))
        skipped = range(0)
        for instruction in code[first:stop]:
            instruction.probe = True
            if probe.counter is None:
                kind, target = isa.transfer(instruction.mnemonic, instruction.operands)
                if kind is Transfer.BRANCH and target:
                    skipped = range(instruction.address + instruction.size, target)
                elif kind is Transfer.CALL:
                    rare.update(i.address for i in code[first:stop] if i.address in skipped)
    return [i for i in code if i.address not in rare] if rare else code


def _mark_detour(block: Block) -> None:
    """A counter on an edge needs a block of its own, and a jump from it back to the code."""
    *body, last = block.instructions
    if block.transfer is Transfer.JUMP and body and all(i.probe for i in body):
        last.probe = True
