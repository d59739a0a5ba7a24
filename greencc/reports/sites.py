"""Calls by the line that made them, and what each line of source cost."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from greencc.profile.calls import Line, frame_joules
from greencc.profile.model import Frame, Instruction, Run

_DIRECT_BRANCH = re.compile(r"(?:call|jmp|bl?) #?(0x[0-9a-f]+)")


class Site(NamedTuple):
    caller: int
    file: str | None
    line: int | None
    callee: int


@dataclass(slots=True)
class Margin:
    """The figures that stand beside a line of source."""

    joules: float = 0.0
    """The line's own energy, which includes the library code that was inlined into it."""
    called_joules: float = 0.0
    inexact: bool = False
    count: int | None = None
    """How often its most frequent instruction ran."""
    callees: dict[int, float] = field(default_factory=lambda: defaultdict(float))


def home(instruction: Instruction) -> tuple[str | None, int | None]:
    """Return an instruction's line in the user's source, or else its line in a library."""
    if instruction.user_file:
        return instruction.user_file, instruction.user_line
    return instruction.file, instruction.line


def direct_callees(run: Run) -> Callable[[Instruction], int | None]:
    """Return a look-up of the function that an instruction calls or jumps to, if that ran."""
    starts = {(function.object, function.address): function.id for function in run.functions}

    def callee(instruction: Instruction) -> int | None:
        if not (branch := _DIRECT_BRANCH.fullmatch(instruction.text)):
            return None
        owner = run.functions[run.blocks[instruction.block].function].object
        return starts.get((owner, int(branch[1], 16)))

    return callee


def call_sites(run: Run) -> dict[Site, float]:
    """Return each call site's energy. Recursive calls are left out, or they would count twice."""
    sites: dict[Site, float] = defaultdict(float)
    first = _outermost(run, lambda frame: frame.function)
    for frame, joules in zip(run.frames, frame_joules(run), strict=True):
        if frame.parent is not None and first[frame.id] and joules:
            above = run.frames[frame.parent]
            sites[Site(above.function, above.file, above.line, frame.function)] += joules
    return dict(sites)


def margins(
    run: Run,
    functions: Container[int] | None = None,
    place: Callable[[Instruction], tuple[str | None, int | None]] = home,
) -> dict[Line, Margin]:
    """Return the margin of each line of these functions, or of all functions."""
    found: dict[Line, Margin] = defaultdict(Margin)
    for instruction in run.instructions:
        block, (file, line) = run.blocks[instruction.block], place(instruction)
        if file and not instruction.probe and (functions is None or block.function in functions):
            margin = found[file, line]
            margin.joules += instruction.joules
            if block.count is not None:
                margin.count = max(margin.count or 0, block.count)
                margin.inexact |= bool(run.functions[block.function].inexact)
    first = _outermost(run, lambda frame: (frame.file, frame.line))
    for frame, joules in zip(run.frames, frame_joules(run), strict=True):
        if frame.parent is None or not joules or not first[frame.parent]:
            continue
        above = run.frames[frame.parent]
        if above.file and (functions is None or above.function in functions):
            margin = found[above.file, above.line]
            margin.called_joules += joules
            margin.callees[frame.function] += joules
    return dict(found)


def _outermost(run: Run, key: Callable[[Frame], Hashable]) -> list[bool]:
    """Return, for each frame, whether it is the outermost on its stack to have its key."""
    children: dict[int | None, list[Frame]] = defaultdict(list)
    for frame in run.frames:
        children[frame.parent].append(frame)
    first = [False] * len(run.frames)
    on_stack: set[Hashable] = set()
    pending = [(frame, False) for frame in children[None]]
    while pending:
        frame, leaving = pending.pop()
        if leaving:
            on_stack.remove(key(frame))
            continue
        if key(frame) not in on_stack:
            first[frame.id] = True
            on_stack.add(key(frame))
            pending.append((frame, True))
        pending += [(child, False) for child in children[frame.id]]
    return first
