"""A function's control-flow graph, and the loops in it."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import pairwise

from greencc.analysis.estimate.loops import cycles
from greencc.base import limits
from greencc.experiments.cuda.ptx import Module, PtxFunction

_TRANSFERS = ("bra", "brx", "ret", "exit", "trap")


@dataclass(frozen=True)
class Loop:
    depth: int
    entries: set[int]
    blocks: set[int]
    own: set[int]
    """Its blocks outside inner loops."""


class Flow:
    """Blocks are ranges of instructions. The last is empty, and stands for leaving the function."""

    def __init__(self, function: PtxFunction) -> None:
        self.code = code = function.instructions
        starts = {0, len(code)}
        for index, instruction in enumerate(code):
            if instruction.opcode in _TRANSFERS:
                starts.update((index + 1, *instruction.targets))
        self.blocks = [range(*ends) for ends in pairwise([*sorted(starts), len(code)])]
        self.block_of = [n for n, block in enumerate(self.blocks) for _ in block]
        self.block_of.append(len(self.blocks) - 1)
        self.successors = [self._successors(block) for block in self.blocks]
        self.live = self.reached([0], range(len(self.blocks)))
        self.sources: list[list[int]] = [[] for _ in self.blocks]
        for block in self.live:
            for successor in self.successors[block]:
                self.sources[successor].append(block)

    def _successors(self, block: range) -> list[int]:
        """A branch's destination comes before the block that it falls into."""
        if not block:
            return []
        last, following = self.code[block[-1]], [self.block_of[block.stop]]
        if last.opcode not in _TRANSFERS:
            return following
        taken = [self.block_of[target] for target in last.targets or [len(self.code)]]
        return taken + following if last.guard else taken

    def reached(self, starts: Iterable[int], through: Container[int]) -> set[int]:
        """The blocks that control gets to, going on only from those in `through`."""
        found = set(starts)
        pending = list(found)
        while pending:
            if (block := pending.pop()) in through:
                pending += (new := set(self.successors[block]) - found)
                found |= new
        return found

    def line(self, loop: Loop) -> int:
        return self.code[self.blocks[min(loop.entries)].start].line


def find_loops(flow: Flow, module: Module) -> list[Loop]:
    """A loop's inner loops are the cycles that remain without its entries."""
    loops = []
    pending = [(1, cycle) for cycle in cycles(flow.successors, flow.live)]
    while pending:
        depth, body = pending.pop()
        entries = {block for block in body if not block or not body.issuperset(flow.sources[block])}
        inner = list(cycles(flow.successors, body - entries))
        loops.append(Loop(depth, entries, body, body.difference(*inner)))
        if depth > limits.PTX_LOOP_NESTING:
            problem = f"loops nest over {limits.PTX_LOOP_NESTING} deep, the limit"
            raise module.error(flow.line(loops[-1]), problem, "flatten them")
        pending += [(depth + 1, cycle) for cycle in inner]
    return sorted(loops, key=flow.line)
