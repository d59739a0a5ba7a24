"""Energy by stack and line at once, which adds up to a run's figures for each of the two.

The timeline tells which blocks were sampled under which stacks. For the rest of a function's
energy, every caller is taken to have run its lines in the same proportions.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from greencc.base.arrays import group
from greencc.profile.columns import NONE
from greencc.profile.model import Run

MOST_PAIRS = 200_000
"""Of a stack and a line that are only assumed. Past that, cheap stacks each get only some lines."""
_ROUNDING = 1e-9
_Key = TypeVar("_Key")


class Place(NamedTuple):
    file: str | None
    line: int | None
    inlined_at: tuple[str, int | None] | None = None
    """The user's line, if this one is a library's that was inlined there."""


_Pairs = dict[tuple[int | None, Place], float]
"""A function's joules, by the calling frame and its own line."""
_Callers = list[tuple[int | None, float]]
_Lines = list[tuple[Place, float]]


class StackLines(NamedTuple):
    by_function: dict[int, _Pairs]
    assumed_joules: float
    """What several callers and several lines share, with no sample to say how."""


def stack_lines(run: Run) -> StackLines:
    lines, callers = _lines(run, run.blocks.column("function")), defaultdict[int, _Callers](list)
    for frame in run.frames:
        if frame.joules:
            callers[frame.function].append((frame.parent, frame.joules))
    found, cheap_joules, assumed_joules = _sampled(run), _dearest_left_out(run, lines), 0.0
    for function in (function for function in run.functions if function.joules):
        pairs = found[function.id]
        its_callers = _completed(callers[function.id], None, function.joules)
        its_lines = _completed(lines[function.id], Place(None, None), function.joules)
        _hold_to(pairs, 0, its_callers)
        _hold_to(pairs, 1, its_lines)
        its_callers, its_lines = _lacking(pairs, 0, its_callers), _lacking(pairs, 1, its_lines)
        if its_callers[1:] and its_lines[1:]:
            assumed_joules += _sum(its_callers)
        groups = [[pair] for pair in its_callers if pair[1] > cheap_joules]
        groups.append([pair for pair in its_callers if pair[1] <= cheap_joules])
        for some in filter(None, groups) if its_lines else ():
            for caller, place, joules in _dealt(some, its_lines):
                pairs[caller, place] += joules
    return StackLines(found, assumed_joules)


def _sampled(run: Run) -> dict[int, _Pairs]:
    rows = run.timeline
    rows = rows.take((rows.column("frame") != NONE) & (rows.column("block") != NONE))
    numbers = np.full(len(run.blocks), NONE)
    numbers[rows.column("block")] = rows.column("block")
    lines, groups = _lines(run, numbers), group(rows.column("frame"), rows.column("block"))
    found: dict[int, _Pairs] = defaultdict(lambda: defaultdict(float))
    for row, joules in zip(
        rows.take(groups.first), groups.sum(rows.column("joules")).tolist(), strict=True
    ):
        frame, its_lines = run.frames[row.frame or 0], lines[row.block or 0]
        whole = _sum(its_lines)
        for place, in_line in its_lines:
            found[frame.function][frame.parent, place] += joules * in_line / whole
    return found


def _lines(run: Run, owner_of_block: np.ndarray) -> dict[int, _Lines]:
    """Return the lines of each set of blocks. One whose owner is NONE is left out."""
    code = run.instructions
    owners = owner_of_block[code.column("block")]
    kept = (code.column("joules") > 0) & ~code.column("probe") & (owners != NONE)
    code, owners = code.take(kept), owners[kept]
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


def _sums(pairs: _Pairs, side: int) -> Mapping[object, float]:
    """Return the joules by caller, or with a `side` of 1 by line."""
    sums = defaultdict[object, float](float)
    for pair, joules in pairs.items():
        sums[pair[side]] += joules
    return sums


def _hold_to(pairs: _Pairs, side: int, parts: Sequence[tuple[object, float]]) -> None:
    """Scale down the pairs of each caller or line that would have more than the run gives it."""
    sums, most = _sums(pairs, side), dict(parts)
    for pair in pairs:
        if sums[pair[side]] > (limit := most.get(pair[side], 0)):
            pairs[pair] *= limit / sums[pair[side]]


def _lacking(pairs: _Pairs, side: int, parts: list[tuple[_Key, float]]) -> list[tuple[_Key, float]]:
    sums = _sums(pairs, side)
    return [(key, due - sums[key]) for key, due in parts if due - sums[key] > _ROUNDING * due]


def _dearest_left_out(run: Run, lines: dict[int, _Lines]) -> float:
    """Return the joules of the costliest stack that there is no room to pair with every line."""
    joules = np.array([frame.joules for frame in run.frames], float)
    pairs = np.array([len(lines[frame.function]) for frame in run.frames], int)
    order = (-joules).argsort()
    return float(joules[order][pairs[order].cumsum() > MOST_PAIRS].max(initial=0))


def _completed(
    parts: list[tuple[_Key, float]], key: _Key, whole: float
) -> list[tuple[_Key, float]]:
    """Return one part for each key, with what they lack of the whole under this key."""
    sums, rest = defaultdict[_Key, float](float), whole - _sum(parts)
    for its, joules in [*parts, (key, rest)] if rest > _ROUNDING * whole else parts:
        sums[its] += joules
    return list(sums.items())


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
