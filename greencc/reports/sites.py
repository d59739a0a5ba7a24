"""Calls by the line that made them, and what each line of source cost."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from greencc.base.arrays import group
from greencc.profile.calls import Line, frame_joules, frame_parents, outermost
from greencc.profile.columns import NONE, Table, Texts, in_common
from greencc.profile.model import Instruction, Run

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
    """The line's energy, which includes the library code that was inlined into it."""
    self_joules: float = 0.0
    """The same without that library code."""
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


def direct_target(text: str) -> int | None:
    """Return the address that an instruction calls or jumps to."""
    return int(branch[1], 16) if (branch := _DIRECT_BRANCH.fullmatch(text)) else None


def direct_callees(run: Run) -> Callable[[Instruction], int | None]:
    """Return a look-up of the function that an instruction calls or jumps to, if that ran."""
    starts = {(function.object, function.address): function.id for function in run.functions}

    def callee(instruction: Instruction) -> int | None:
        if (target := direct_target(instruction.text)) is None:
            return None
        owner = run.functions[run.blocks[instruction.block].function].object
        return starts.get((owner, target))

    return callee


def call_sites(run: Run) -> dict[Site, float]:
    """Return each call site's energy. Recursive calls are left out, or they would count twice."""
    sites: dict[Site, float] = defaultdict(float)
    first = outermost(frame_parents(run), [frame.function for frame in run.frames])
    for frame, joules in zip(run.frames, frame_joules(run), strict=True):
        if frame.parent is not None and first[frame.id] and joules:
            above = run.frames[frame.parent]
            sites[Site(above.function, above.file, above.line, frame.function)] += joules
    return dict(sites)


class OwnCost(Struct, frozen=True, gc=False):
    """The figures of a Margin that come from instructions."""

    file: str
    line: int | None
    joules: float
    self_joules: float
    count: int | None
    inexact: bool


def homes(code: Table[Instruction]) -> tuple[Texts, np.ndarray]:
    """Return what `home` does, for many instructions."""
    users, files = in_common(code.texts("user_file"), code.texts("file"))
    own = users.codes != NONE
    lines = np.where(own, code.column("user_line"), code.column("line"))
    return Texts(np.where(own, users.codes, files.codes), files.values), lines


def own_costs(
    run: Run, functions: Collection[int] | None = None, innermost: bool = False
) -> Table[OwnCost]:
    """Return each line of these functions, or of all. `innermost` takes lines in libraries too."""
    code, owners = run.instructions, run.blocks.column("function")
    files, numbers = (code.texts("file"), code.column("line")) if innermost else homes(code)
    files, inner = in_common(files, code.texts("file"))
    is_own = (files.codes == inner.codes) & (numbers == code.column("line"))
    kept = (files.codes != NONE) & ~code.column("probe")
    if functions is not None:
        kept &= np.isin(owners, list(functions))[code.column("block")]
    files, numbers, blocks = files.take(kept), numbers[kept], code.column("block")[kept]
    lines, counts = group(files.codes, numbers), run.blocks.column("count")
    most = np.full(len(lines.first), NONE, counts.dtype)
    np.maximum.at(most, lines.of, counts[blocks])
    inexact = np.array([bool(function.inexact) for function in run.functions], bool)
    flags = np.zeros(len(most), bool)
    flags[lines.of[(inexact[owners] & (counts != NONE))[blocks]]] = True
    joules = code.column("joules")[kept]
    figures = {"joules": lines.sum(joules), "self_joules": lines.sum(joules * is_own[kept])}
    figures |= {"count": most, "inexact": flags}
    return Table(
        OwnCost, {"file": files.take(lines.first), "line": numbers[lines.first], **figures}
    )


def calling_lines(run: Run, functions: Container[int] | None = None) -> dict[Line, Margin]:
    """Return the figures of a Margin that come from stacks."""
    found: dict[Line, Margin] = defaultdict(Margin)
    first = outermost(frame_parents(run), [(frame.file, frame.line) for frame in run.frames])
    for frame, joules in zip(run.frames, frame_joules(run), strict=True):
        if frame.parent is None or not joules or not first[frame.parent]:
            continue
        above = run.frames[frame.parent]
        if above.file and (functions is None or above.function in functions):
            margin = found[above.file, above.line]
            margin.called_joules += joules
            margin.callees[frame.function] += joules
    return dict(found)


def margins(
    run: Run, functions: Collection[int] | None = None, innermost: bool = False
) -> dict[Line, Margin]:
    """Return the margin of each line of these functions, or of all functions."""
    found = {
        (own.file, own.line): Margin(
            own.joules, own.self_joules, inexact=own.inexact, count=own.count
        )
        for own in own_costs(run, functions, innermost)
    }
    for line, calls in calling_lines(run, functions).items():
        margin = found.setdefault(line, calls)
        margin.called_joules, margin.callees = calls.called_joules, calls.callees
    return found
