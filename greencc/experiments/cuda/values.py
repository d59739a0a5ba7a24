"""Works out integer registers from constants and the launch, for the grid's first thread."""

import operator
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from greencc.experiments.cuda.flow import Flow, Loop
from greencc.experiments.cuda.launch import WARP_THREADS, Launch
from greencc.experiments.cuda.ptx import NAMES, PtxInstruction

# Past these a value is unknown, so that the work for one loop does not grow with the function.
_MOST_DEPTH = 40
_MOST_VALUES = 5000
_MOST_BLOCKS_SEARCHED = 500
_LITERAL = re.compile(r"(-?)(?:0[xX]([\da-fA-F]{1,16})|0([0-7]{0,22})|([1-9]\d{0,19}))U?")
_INTEGER_TYPE = re.compile(r"([sub])(8|16|32|64)")
_ENTERED = -1

_LINEAR: dict[tuple[str, int], Callable[..., int | None]] = {
    ("mov", 1): operator.pos,
    ("cvt", 1): operator.pos,
    ("neg", 1): operator.neg,
    ("not", 1): operator.invert,
    ("add", 2): operator.add,
    ("sub", 2): operator.sub,
    ("mul", 2): operator.mul,
    ("mad", 3): lambda a, b, c: a * b + c,
    ("shl", 2): lambda a, b: a << b if 0 <= b < 64 else 0,
}
_OPERATIONS: dict[tuple[str, int], Callable[..., int | None]] = {
    **_LINEAR,
    ("shr", 2): lambda a, b: a >> b if b >= 0 else None,
    ("div", 2): lambda a, b: a // b if a >= 0 < b else None,
    ("rem", 2): lambda a, b: a % b if a >= 0 < b else None,
    ("and", 2): operator.and_,
    ("or", 2): operator.or_,
    ("xor", 2): operator.xor,
    ("min", 2): min,
    ("max", 2): max,
}


class Definitions:
    """Which instructions write each register, and what the special registers hold."""

    def __init__(self, flow: Flow, launch: Launch) -> None:
        self.flow = flow
        self.special = {"WARP_SZ": WARP_THREADS, "%laneid": 0}
        for axis, threads, blocks in zip("xyz", launch.block, launch.grid, strict=True):
            self.special |= {f"%ntid.{axis}": threads, f"%nctaid.{axis}": blocks}
            self.special |= {f"%tid.{axis}": 0, f"%ctaid.{axis}": 0}
        self.reaching = cache(self._search)
        self._writers: dict[str, list[int]] = defaultdict(list)
        for index, instruction in enumerate(flow.code):
            if instruction.operands and not instruction.operands[0].startswith("["):
                for register in NAMES.findall(instruction.operands[0]):
                    self._writers[register].append(index)

    def _search(self, register: str, block: int, before: int, header: int | None) -> set[int]:
        """The writes that may be the last before an instruction. Empty if that is unknown.

        The search stops at the top of a loop's `header`, which counts as a write, _ENTERED.
        """
        writers, blocks = self._writers[register], self.flow.blocks
        if len(writers) <= 1 and header is None:
            return set(writers)
        seen: set[int] = set()
        found, pending = set(), [(block, before)]
        while pending:
            block, before = pending.pop()
            position = bisect_left(writers, before)
            if position and writers[position - 1] >= blocks[block].start:
                found.add(writers[position - 1])
            elif block == header:
                found.add(_ENTERED)
            elif not block or len(seen) + len(self.flow.sources[block]) > _MOST_BLOCKS_SEARCHED:
                return set()
            else:
                sources = set(self.flow.sources[block]) - seen
                pending += [(source, blocks[source].stop) for source in sources]
                seen |= sources
        return found


class Values:
    """Values in one loop, by iteration. An iteration of None is the time before the loop."""

    def __init__(self, definitions: Definitions, loop: Loop) -> None:
        self._definitions, self._flow, self._loop = definitions, definitions.flow, loop
        self.header = min(loop.entries)
        self._known: dict[tuple[int, int | None], int | None] = {}
        self._depth = 0
        self._on_entry = cache(self._entering)
        self.linear = True
        """Whether all that was worked out inside the loop would go on in the same way."""

    def operand(self, text: str, index: int, iteration: int | None) -> int | None:
        """What an operand of the instruction at `index` holds."""
        if literal := _LITERAL.fullmatch(text):
            sign, hexadecimal, octal, decimal = literal.groups()
            base = 16 if hexadecimal else 10 if decimal else 8
            return int(sign + (hexadecimal or decimal or octal or "0"), base)
        if text in self._definitions.special:
            return self._definitions.special[text]
        return self._register(text, self._flow.block_of[index], index, iteration)

    def _register(self, name: str, block: int, before: int, iteration: int | None) -> int | None:
        header = None if iteration is None else self.header
        values = {
            self._on_entry(name, iteration) if writer == _ENTERED else self._at(writer, iteration)
            for writer in self._definitions.reaching(name, block, before, header)
        }
        return values.pop() if len(values) == 1 else None

    def _entering(self, name: str, iteration: int | None) -> int | None:
        sources, inside = self._flow.sources[self.header], self._loop.blocks
        if len(sources) > _MOST_BLOCKS_SEARCHED:
            return None
        ends = {source: self._flow.blocks[source].stop for source in sources}
        unchanged = all(
            self._definitions.reaching(name, source, ends[source], self.header) == {_ENTERED}
            for source in inside.intersection(sources)
        )
        previous = iteration - 1 if iteration and not unchanged else None
        values = {
            self._register(name, source, ends[source], previous)
            for source in sources
            if (source in inside) == (previous is not None)
        }
        return values.pop() if len(values) == 1 else None

    def _at(self, index: int, iteration: int | None) -> int | None:
        has_room = self._depth < _MOST_DEPTH and len(self._known) < _MOST_VALUES
        if (index, iteration) not in self._known and has_room:
            self._known[index, iteration] = None  # a value that depends on itself is unknown
            self._depth += 1
            self._known[index, iteration] = self._evaluate(index, iteration)
            self._depth -= 1
        return self._known.get((index, iteration))

    def _evaluate(self, index: int, iteration: int | None) -> int | None:
        instruction = self._flow.code[index]
        key = instruction.opcode, len(instruction.operands) - 1
        if key not in _OPERATIONS or instruction.guard or "{" in instruction.operands[0]:
            return None
        values = self.sources(index, iteration)
        if values is None or (result := _OPERATIONS[key](*values)) is None:
            return None
        self.linear &= iteration is None or key in _LINEAR
        signed, bits = _types(instruction)[0]
        return _wrapped(result, signed, bits * 2 if "wide" in instruction.modifiers else bits)

    def sources(self, index: int, iteration: int | None) -> list[int] | None:
        """An integer instruction's inputs, as its type reads them."""
        instruction = self._flow.code[index]
        if not (types := _types(instruction)):
            return None
        values = []
        for position, text in enumerate(instruction.operands[1:]):
            if (value := self.operand(text, index, iteration)) is None:
                return None
            is_wide_addend = position == 2 and "wide" in instruction.modifiers
            values.append(value if is_wide_addend else _wrapped(value, *types[-1]))
        return values


def _types(instruction: PtxInstruction) -> list[tuple[bool, int]]:
    """Whether each is signed, and its bits. Empty unless this is plain integer arithmetic."""
    modifiers = instruction.modifiers[instruction.opcode == "setp" :]
    types = [_INTEGER_TYPE.fullmatch(name) for name in modifiers if name not in ("lo", "wide")]
    return [(found[1] == "s", int(found[2])) for found in types if found] if all(types) else []


def _wrapped(value: int, signed: bool, bits: int) -> int:
    least = -(1 << bits - 1) if signed else 0
    return (value - least) % (1 << bits) + least
