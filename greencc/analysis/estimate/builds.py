"""Finds a recorded run's hot functions in the present build, and tells if their code differs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from greencc.analysis.estimate.callees import Callees
from greencc.analysis.estimate.frequencies import Frequencies, WeighedFunction
from greencc.analysis.estimate.hot import Hot
from greencc.analysis.estimate.renumbering import Renumbering
from greencc.analysis.estimate.versions import (
    Addresses,
    Version,
    stem,
    version,
)
from greencc.binary.binary import Binary
from greencc.binary.blocks import Block
from greencc.binary.imports import imports
from greencc.binary.instructions import Instruction
from greencc.binary.lines import NOWHERE, Location, locate
from greencc.binary.symbols import Extent
from greencc.profile import model


class Builds:
    """The recorded build of a binary, and the present one."""

    def __init__(self, binary: Binary, run: model.Run, hot: Sequence[Hot]) -> None:
        self._binary, self._run = binary, run
        self._lines = Renumbering(run.sources)
        ours = {each.function.object for each in hot}
        symbols = {f.address: f.symbol for f in run.functions if f.object in ours}
        stubs = {row.address: row.symbol for row in run.imports if row.object in ours}
        self._knows_stubs = bool(stubs)
        symbols = {at: name for at, name in (symbols | stubs).items() if name != "[plt]"}
        self._before = Addresses(binary.elf, symbols.get)
        self._after = Addresses(binary.elf, self._symbol_at)
        self.frequencies = Frequencies(binary)
        self.callees = Callees(
            binary,
            self.frequencies,
            self._after,
            {stem(f.symbol): f for f in run.functions if f.symbol},
        )

        wanted = [each.function.id for each in hot]
        blocks = run.blocks.take(np.isin(run.blocks.column("function"), wanted))
        code: dict[int, list[model.Instruction]] = {block.id: [] for block in blocks}
        for each in run.instructions.take(np.isin(run.instructions.column("block"), list(code))):
            code[each.block].append(each)
        self.rows: dict[int, list[tuple[model.Block, list[model.Instruction]]]] = defaultdict(list)
        """The blocks that ran in each hot function, with their instructions."""
        for block in blocks:
            if code[block.id]:
                self.rows[block.function].append((block, code[block.id]))

    @cached_property
    def _stubs(self) -> dict[int, str]:
        found = imports(self._binary.elf) if self._knows_stubs else ()
        return {each.address: each.symbol for each in found}

    def _symbol_at(self, address: int) -> str | None:
        extent = self._binary.symbols.find(address)
        return self._stubs.get(address) if not extent or extent.symbol == "[plt]" else extent.symbol

    def is_same(self, function: model.Function, ran: list[Block], extent: Extent) -> bool:
        """Whether all that ran is still there, in the same places. This needs no source lines."""
        then = _extent(function, ran)
        isa, shift = self._after.isa, extent.address - then.address
        for block in (block for block in ran if block.instructions):
            start = block.address + shift
            code = isa.decode(self._binary.elf.read(start, block.size), start)
            now = {
                at - shift: Instruction(at, size, name, rest, 0) for at, size, name, rest in code
            }
            for old in (each for each in block.instructions if not each.probe):
                new = now.get(old.address)
                if not new or new.mnemonic != old.mnemonic:
                    return False
                if new.operands != old.operands and (
                    self._after.operands(new.mnemonic, new.operands)
                    != self._before.operands(old.mnemonic, old.operands)
                ):
                    return False
            if block.targets and (last := now.get(block.instructions[-1].address)):
                target = isa.transfer(last.mnemonic, last.operands)[1] or 0
                if 0 <= target - extent.address < extent.size and target != extent.address:
                    if target - shift != block.targets[0]:
                        return False
                elif self._before.symbol_at(block.targets[0]) not in (
                    None,
                    self._after.symbol_at(target),
                ):
                    return False
        return True

    def namesake(self, function: model.Function, extents: list[Extent]) -> Extent | None:
        """Static functions of several files can have one name."""
        if len(extents) > 1:
            frames = locate(self._binary.elf, [extent.address for extent in extents])
            extents = [
                e for e in extents if [at.file for at in frames[e.address][-1:]] == [function.file]
            ]
        return extents[0] if extents else None

    def old(self, function: model.Function, blocks: list[Block]) -> Version:
        stored = (each for _, code in self.rows[function.id] for each in code)
        lines = {each.address: [self._lines.recorded(each.file, each.line)] for each in stored}
        return version(_extent(function, blocks), blocks, lines, self._before)

    def new(self, function: WeighedFunction, frames: dict[int, list[Location]]) -> Version:
        """As in a profile, what the compiler gave no line belongs to the code around it."""
        lines, where = {}, [NOWHERE]
        for block in function.blocks:
            own = [each.address for each in block.instructions if not each.probe]
            lined = {at: frames[at] for at in own if frames[at] and frames[at][0].line}
            where = next(iter(lined.values()), where)
            for address in own:
                where = lined.get(address, where)
                lines[address] = [self._lines.current(*place) for place in where]
        found = version(function.extent, function.blocks, lines, self._after)
        found.unlikely = set(range(len(function.blocks))) - function.live_blocks()
        return found


def _extent(function: model.Function, ran: list[Block]) -> Extent:
    """A profile has no size for a function. This reaches to the end of what ran."""
    start = function.address or 0
    return Extent(start, ran[-1].address + ran[-1].size - start if ran else 0, function.symbol)
