"""Cuts functions into machine basic blocks, at every branch, call and branch target."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from greencc.base.arrays import appended, distinct, sum_by
from greencc.binary.disassembly import READERS, Disassembly
from greencc.binary.elf import Elf
from greencc.binary.instructions import Instruction, Transfer
from greencc.binary.marking import mark_probes, transfers
from greencc.binary.probes import ProbeColumns
from greencc.binary.upkeep import mark_upkeep

__all__ = ["READERS", "Block", "Blocks", "Code", "cut"]

_PADDING = ("nop", "int3")
_DIRECT = (Transfer.BRANCH, Transfer.JUMP, Transfer.CALL)


@dataclass(slots=True)
class Block:
    """One block as an object, for work on a few functions."""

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


@dataclass
class Blocks:
    """The blocks of many functions, as columns of what a Block has. -1 stands for none."""

    first: np.ndarray
    """Each function's first block, and one more for the end."""
    transfer: np.ndarray
    successor: np.ndarray
    """The block of the same function that it branches, jumps or calls to."""
    table: np.ndarray
    """For an indirect jump, its place in `cases`."""
    cases: list[list[int]]
    """The blocks that each jump table leads to."""
    counter: np.ndarray
    tests_a_bit: np.ndarray
    rounds: np.ndarray
    is_padding: np.ndarray

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Blocks":
        """Return one function's blocks as columns."""
        at = {block.address: index for index, block in enumerate(blocks)}
        jumps = [block for block in blocks if block.transfer is Transfer.INDIRECT_JUMP]
        cases = {id(b.targets): sorted(map(at.__getitem__, at.keys() & b.targets)) for b in jumps}
        tables = {key: number for number, key in enumerate(cases)}
        direct = (b.targets[0] if b.targets and b.transfer in _DIRECT else -1 for b in blocks)
        return cls(
            np.array([0, len(blocks)]),
            np.array([block.transfer for block in blocks], np.int8),
            np.array([at.get(target, -1) for target in direct], np.int32),
            np.array([tables.get(id(block.targets), -1) for block in blocks], np.int32),
            list(cases.values()),
            np.array([-1 if block.counter is None else block.counter for block in blocks], int),
            np.array([block.tests_a_bit for block in blocks], bool),
            np.array([block.rounds for block in blocks], int),
            np.array([all(i.mnemonic in _PADDING for i in b.instructions) for b in blocks], bool),
        )


@dataclass
class Code:
    """Some functions of one file."""

    instructions: Disassembly
    starts: np.ndarray
    """Each block's first instruction, and one more for the end."""
    blocks: Blocks

    def function_of_blocks(self) -> np.ndarray:
        return np.arange(len(self.blocks.first) - 1).repeat(np.diff(self.blocks.first))

    def block_of(self, instructions: np.ndarray) -> np.ndarray:
        found: np.ndarray = self.starts.searchsorted(instructions, "right") - 1
        return found

    def by_block(self, values: np.ndarray) -> np.ndarray:
        """Return the sum over each block's instructions."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.int64)

    def cut_at(self, instructions: np.ndarray) -> tuple["Code", np.ndarray]:
        """Start blocks at these too, and return the block that each one was cut from.

        The result has no edges but those of each old block's last piece, and no counters.
        """
        starts, old = distinct(appended(self.starts, instructions)), self.blocks
        source, moved = self.block_of(starts[:-1]), appended(starts.searchsorted(self.starts), -1)
        is_last = starts[1:] == self.starts[source + 1]
        blocks = replace(
            old,
            first=moved[old.first],
            transfer=np.where(is_last, old.transfer[source], Transfer.NEXT),
            successor=np.where(is_last, moved[old.successor[source]], -1),
            table=np.where(is_last, old.table[source], -1),
            cases=[moved[cases].tolist() for cases in old.cases],
            counter=np.full(len(source), -1),
            tests_a_bit=old.tests_a_bit[source],
            rounds=old.rounds[source],
            is_padding=old.is_padding[source],
        )
        return Code(self.instructions, starts, blocks), source

    def objects(self) -> list[list[Block]]:
        """Return each function's blocks."""
        code, blocks, starts = self.instructions, self.blocks, self.starts.tolist()
        rows = code.rows(slice(None))
        cases = [[rows[starts[block]].address for block in its] for its in blocks.cases]
        targets = code.target[self.starts[1:] - 1].tolist()
        columns = (blocks.transfer, blocks.table, blocks.counter, blocks.tests_a_bit, blocks.rounds)
        found = []
        for start, stop, target, kind, table, counter, tests_a_bit, rounds in zip(
            starts, starts[1:], targets, *(column.tolist() for column in columns), strict=False
        ):
            direct = (target % 2**64,) if kind in _DIRECT and target != -1 else ()
            block = Block(rows[start].address, rows[start:stop], Transfer(kind))
            block.targets = cases[table] if table >= 0 else direct
            block.counter = None if counter < 0 else counter
            block.tests_a_bit, block.rounds = tests_a_bit, rounds
            found.append(block)
        ends = blocks.first.tolist()
        return [found[start:stop] for start, stop in pairwise(ends)]


def cut(elf: Elf, addresses: np.ndarray, sizes: np.ndarray, probes: ProbeColumns) -> Code:
    """Read the functions at these addresses, which hold these probes."""
    code = mark_probes(Disassembly(elf, addresses, sizes), probes)
    kinds = transfers(code)
    kinds[code.probe] = Transfer.NEXT
    ends = np.flatnonzero(kinds != Transfer.NEXT)
    direct = ends[np.isin(kinds[ends], _DIRECT)]
    reached = code.index_of(code.function_of(direct), code.target[direct])
    jumps = ends[kinds[ends] == Transfer.INDIRECT_JUMP]
    useful = code.by_form(code.isa.bears_on_tables)
    tables = {
        f: _jump_tables(elf, code, f, useful) for f in distinct(code.function_of(jumps)).tolist()
    }
    leads = np.zeros(len(code) + 1, bool)
    leads[code.first] = leads[ends + 1] = leads[reached[reached >= 0]] = True
    leads[[case for uses in tables.values() for cases in uses.values() for case in cases]] = True
    starts = np.flatnonzero(leads)
    block_of, count = leads.cumsum(dtype=np.int32) - np.int32(1), len(starts) - 1

    blocks = Blocks(
        first=block_of[code.first].astype(np.int64),
        transfer=kinds[starts[1:] - 1],
        successor=np.full(count, -1, np.int32),
        table=np.full(count, -1, np.int32),
        cases=[],
        counter=np.full(count, -1),
        tests_a_bit=np.zeros(count, bool),
        rounds=np.ones(count, int),
        is_padding=np.logical_and.reduceat(code.by_form(lambda m, _: m in _PADDING), starts[:-1]),
    )
    blocks.successor[block_of[direct[reached >= 0]]] = block_of[reached[reached >= 0]]
    result = Code(code, starts, blocks)
    _link_tables(result, jumps, tables)
    if len(probes.address) and len(code):
        _read_probes(result, probes)
    return result


def _jump_tables(
    elf: Elf, code: Disassembly, function: int, useful: np.ndarray
) -> dict[int, list[int]]:
    """Return the instructions that each table leads to, by the instruction that uses the table."""
    start, stop = code.first[function : function + 2].tolist()
    rows = code.rows(start + np.flatnonzero(useful[start:stop]))
    index = dict(zip(code.address[start:stop].tolist(), range(start, stop), strict=True))
    found = code.isa.jump_tables(elf, rows, index)
    distinct = {id(targets): targets for targets in found.values()}
    cases = {key: sorted({index[at] for at in targets}) for key, targets in distinct.items()}
    return {index[use]: cases[id(targets)] for use, targets in found.items()}


def _link_tables(code: Code, jumps: np.ndarray, tables: dict[int, dict[int, list[int]]]) -> None:
    """A table's address may have been loaded in any earlier block, and then any case may follow."""
    blocks, numbers = code.blocks, dict[int, int]()
    any_case = {f: sorted(set().union(*uses.values())) for f, uses in tables.items()}
    owners, its_blocks = code.instructions.function_of(jumps).tolist(), code.block_of(jumps)
    for jump, function, block in zip(jumps.tolist(), owners, its_blocks.tolist(), strict=True):
        uses, inside = tables[function], range(jump, int(code.starts[block]) - 1, -1)
        cases = next((uses[at] for at in inside if at in uses), any_case[function])
        if id(cases) not in numbers:
            numbers[id(cases)] = len(blocks.cases)
            blocks.cases.append(code.block_of(np.array(cases)).tolist() if cases else [])
        blocks.table[block] = numbers[id(cases)]


def _read_probes(code: Code, probes: ProbeColumns) -> None:
    instructions, blocks, starts = code.instructions, code.blocks, code.starts
    lengths = np.diff(instructions.first)
    counting = (probes.counter >= 0) & (lengths[probes.function] > 0)
    at = instructions.index_of(probes.function[counting], probes.address[counting])
    # A probe of no size marks a block of a loop, whose rounds are added when it is left.
    blocks.counter[code.block_of(at[at >= 0])] = probes.counter[counting][at >= 0]

    probed = sum_by(probes.function, np.ones(len(probes.function), bool), len(lengths)) > 0
    mark_upkeep(instructions)
    inside, last = probed.repeat(np.diff(blocks.first)), starts[1:] - 1
    # A counter on an edge needs a block of its own, and a jump from it back to the code.
    body = last - starts[:-1]
    all_probes = code.by_block(instructions.probe) - instructions.probe[last] == body
    instructions.probe[last[(blocks.transfer == Transfer.JUMP) & (body > 0) & all_probes]] = True

    def rows(block: int) -> list[Instruction]:
        return instructions.rows(slice(starts[block], starts[block + 1]))

    isa = instructions.isa
    tests = instructions.by_form(lambda mnemonic, _: mnemonic == isa.BIT_TEST)[last - 1]
    for block in np.flatnonzero(inside & tests).tolist():
        blocks.tests_a_bit[block] = isa.tests_a_bit(rows(block))
    loops = inside & (blocks.counter < 0) & (blocks.successor == np.arange(len(last)))
    loops[blocks.first[:-1][lengths > 0]] = False
    for block in np.flatnonzero(loops).tolist():
        blocks.rounds[block] = isa.pages_probed(rows(block - 1), rows(block)) or 1
