"""Finds a function's hot loops, each as the path that nearly all of its rounds take."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from greencc.analysis.advice.evidence.code import Code, direct_target
from greencc.analysis.advice.evidence.dependences import Dependences, dependences
from greencc.analysis.advice.finding import Place
from greencc.profile.model import Block, Instruction

_MOST_BLOCKS = 24
_CONDITIONAL = re.compile(r"j(?!mp)\w+ |b\.\w+ |[ct]bn?z ")
_JUMP = re.compile(r"(?:jmp|b) ")
_LEAVES = re.compile(r"ret|br |(?:notrack|bnd) (?:jmp|ret)|ud2|brk")
_CALL = re.compile(r"(?:notrack )?call |blr?\w* ")


@dataclass
class Loop:
    place: Place
    """That of the branch which most often ends it."""
    blocks: list[Block]
    instructions: list[Instruction]
    """Of one round, without probes."""
    exits: set[int]
    """The positions among those of the branches that ever left the path."""
    entries: int | None
    """At most how often it started. None with no counts."""

    @property
    def rounds(self) -> int | None:
        return None if self.entries is None else min(block.count or 0 for block in self.blocks)

    @property
    def joules(self) -> float:
        return sum(block.joules for block in self.blocks)

    @property
    def texts(self) -> list[str]:
        return [instruction.text for instruction in self.instructions]

    @property
    def calls(self) -> int:
        return sum(bool(_CALL.match(text)) for text in self.texts)

    @cached_property
    def dependences(self) -> Dependences:
        return dependences(self.texts, self.exits)

    def is_long(self, rounds_each: int) -> bool:
        """Whether it is known to go round so often each time that it starts."""
        return (self.rounds or 0) >= rounds_each * (self.entries or 1)


class Loops:
    def __init__(self, code: Code, function: int) -> None:
        self._code = code
        blocks = code.blocks(function)
        self._blocks = {block.address: block for block in blocks}
        self._endings = dict(zip(self._blocks, code.endings(blocks), strict=False))

    def hot(self, least_joules: float) -> Iterator[Loop]:
        seen: set[int] = set()
        for block in self._blocks.values():
            is_new = block.id not in seen and block.joules >= least_joules / _MOST_BLOCKS
            if is_new and (loop := self.through(block)):
                seen.update(member.id for member in loop.blocks)
                if loop.joules >= least_joules:
                    yield loop

    def through(self, start: Block) -> Loop | None:
        """Return the loop that a block is in. With no counts, only a loop of one block is seen."""
        path: list[tuple[Block, Block | None]] = []
        block: Block | None = start
        while block and len(path) < (_MOST_BLOCKS if start.count else 1):
            usual, other = self._successors(block)
            path.append((block, other))
            if usual and usual.id == start.id:
                return self._loop(path)
            block = usual
        return None

    def _successors(self, block: Block) -> tuple[Block | None, Block | None]:
        """Return where a block usually leads, and where else it ever did."""
        last = self._endings[block.address]
        if _LEAVES.match(last):
            return None, None
        following = self._blocks.get(block.address + block.size)
        target = self._blocks.get(direct_target(last) or 0)
        if _JUMP.match(last):
            return target, None
        if not _CONDITIONAL.match(last):
            return following, None
        if block.count is None:
            return target, block
        if following and (following.count or 0) * 2 >= block.count and target != block:
            return following, target
        return target, following

    def _loop(self, path: list[tuple[Block, Block | None]]) -> Loop | None:
        first = min(range(len(path)), key=lambda index: path[index][0].address)
        path = path[first:] + path[:first]
        instructions: list[Instruction] = []
        left: dict[int, int] = {}
        for block, other in path:
            instructions += [row for row in self._code.instructions(block) if not row.probe]
            if other and instructions:
                left[len(instructions) - 1] = other.count or 0
        if not instructions:
            return None
        last = instructions[max(left, key=left.__getitem__, default=-1)]
        if not last.user_file:
            return None
        blocks = [block for block, _ in path]
        place = Place(blocks[0].function, last.user_file, last.user_line)
        entries = None if blocks[0].count is None else max(sum(left.values()), 1)
        return Loop(place, blocks, instructions, set(left), entries)
