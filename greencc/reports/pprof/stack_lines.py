"""Energy by stack and line at once, which adds up to a run's figures for each of the two.

A run has a function's energy by caller, and by line, but not by both. So every caller is taken to
have run the function's lines in the same proportions.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from greencc.base.arrays import group
from greencc.profile.model import Run

MOST_PAIRS = 200_000
"""Of a stack and a line. Past that, the cheapest stacks each get only some of the lines."""
_ROUNDING = 1e-9
_Key = TypeVar("_Key")


class Place(NamedTuple):
    file: str | None
    line: int | None
    inlined_at: tuple[str, int | None] | None = None
    """The user's line, if this one is a library's that was inlined there."""


_Callers = list[tuple[int | None, float]]
_Lines = list[tuple[Place, float]]


def stack_lines(run: Run) -> Iterator[tuple[int | None, int, Place, float]]:
    """Yield the calling frame, the function, its line, and the joules of that."""
    lines, callers = _lines(run), defaultdict[int, _Callers](list)
    for frame in run.frames:
        if frame.joules:
            callers[frame.function].append((frame.parent, frame.joules))
    cheap_joules = _dearest_left_out(run, lines)
    for function in (function for function in run.functions if function.joules):
        its_lines = _completed(lines[function.id], Place(None, None), function.joules)
        its_callers = _completed(callers[function.id], None, function.joules)
        groups = [[pair] for pair in its_callers if pair[1] > cheap_joules]
        groups.append([pair for pair in its_callers if pair[1] <= cheap_joules])
        for some in filter(None, groups):
            for caller, place, joules in _dealt(some, its_lines):
                yield caller, function.id, place, joules


def _lines(run: Run) -> dict[int, _Lines]:
    code = run.instructions
    code = code.take((code.column("joules") > 0) & ~code.column("probe"))
    owners = run.blocks.column("function")[code.column("block")]
    keys = "file", "line", "user_file", "user_line"
    rows = group(owners, *map(code.column, keys))
    columns = owners[rows.first].tolist(), rows.sum(code.column("joules")).tolist()
    found: dict[int, _Lines] = defaultdict(list)
    for owner, joules, file, line, *users in zip(
        *columns, *map(code.take(rows.first).values, keys), strict=True
    ):
        inlined = users[0] and users != [file, line]
        found[owner].append((Place(file, line, (users[0], users[1]) if inlined else None), joules))
    return found


def _dearest_left_out(run: Run, lines: dict[int, _Lines]) -> float:
    """Return the joules of the costliest stack that there is no room to pair with every line."""
    joules = np.array([frame.joules for frame in run.frames], float)
    pairs = np.array([len(lines[frame.function]) for frame in run.frames], int)
    order = (-joules).argsort()
    return float(joules[order][pairs[order].cumsum() > MOST_PAIRS].max(initial=0))


def _completed(
    parts: list[tuple[_Key, float]], key: _Key, whole: float
) -> list[tuple[_Key, float]]:
    """Return the parts, with what they lack of the whole under this key."""
    rest = whole - sum(joules for _, joules in parts)
    return [*parts, (key, rest)] if rest > _ROUNDING * whole else parts


def _dealt(callers: _Callers, lines: _Lines) -> Iterator[tuple[int | None, Place, float]]:
    """Lay both end to end over the callers' joules, and yield each stretch that two share."""
    scale = _sum(callers) / _sum(lines)
    at, left = 0, lines[0][1] * scale
    for caller, due in callers:
        while left < due and at + 1 < len(lines):
            yield caller, lines[at][0], left
            at, due = at + 1, due - left
            left = lines[at][1] * scale
        yield caller, lines[at][0], due
        left -= due


def _sum(parts: Sequence[tuple[object, float]]) -> float:
    return sum(joules for _, joules in parts)
