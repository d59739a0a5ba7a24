"""Finds the edits that may change how often code runs, which no recorded count can tell."""

import heapq
import math
from collections.abc import Iterator, Sequence

from greencc.analysis.estimate.renumbering import Line
from greencc.analysis.estimate.unrolling import counter_lines, outlines
from greencc.analysis.estimate.versions import BRANCH, Version

_CALLEE_PICOJOULES = 10_000


def edited_loops(
    old: Version, recorded: Sequence[int], new: Version, counts: Sequence[int], least: float
) -> Iterator[Line]:
    """Yield the tests and steps that were edited, of loops that cost at least so many picojoules.

    A constant may be defined elsewhere, so another step or bound in the code counts as an edit.
    """
    before, after = outlines(old, recorded), outlines(new, counts)
    kept = {new.test_line(loop) for loop in new.loops}

    def has_other_constant(line: Line) -> bool:
        if line not in before or line not in after:
            return False
        was, now = before[line][0], after[line][0]
        if was.steps != now.steps:
            return bool(was.body) and was.body == now.body
        constant = all(any(map(str.isdigit, "".join(each.bounds))) for each in (was, now))
        return constant and was.bounds != now.bounds

    for loop in old.loops:
        line = old.test_line(loop)
        if line and line in kept and old.cost(recorded, loop.blocks) >= least:
            if line.edited or has_other_constant(line):
                yield line
            # Either build may count down in a register of its own, in place of the source's.
            heirs = [(new, heir) for heir in new.loops if new.test_line(heir) == line]
            for version, each in ((old, loop), *heirs):
                yield from (step for step in counter_lines(version, each) if step.edited)


def edited_conditions(
    old: Version, recorded: Sequence[int], new: Version, counts: Sequence[int], least: float
) -> Iterator[Line]:
    """Yield the edited lines whose branch could move so many picojoules by going the other way."""
    ran = {each.line for each, _ in old.executed(recorded) if each.name == BRANCH}
    tests = {new.test_line(loop) for loop in new.loops}
    latches = {loop.tests[0] for loop in new.loops if loop.tests}
    for index, block in enumerate(new.operations):
        if not (counts[index] and block and block[-1].name == BRANCH) or index in latches:
            continue
        if (line := block[-1].line).edited and line in ran:
            arms = [_cheapest_way(new, start, index) for start in new.graph[index]]
            stakes = [counts[index] * (max(arms) - min(arms))] if min(arms) < math.inf else []
            if line not in tests:
                left = (loop for loop in new.loops if index in loop.tests)
                stakes += [new.cost(counts, loop.blocks) for loop in left]
            if any(stake >= least for stake in stakes):
                yield line


def _cheapest_way(version: Version, start: int, branch: int) -> float:
    """Return the least cost from a block until it is back at a branch, or out of the function."""
    queue, seen = [(0, start)], set()
    while queue:
        cost, index = heapq.heappop(queue)
        if index == branch or index >= len(version.blocks):
            return cost
        if index not in seen:
            seen.add(index)
            cost += version.picojoules[index] + _CALLEE_PICOJOULES * bool(version.callees[index])
            for following in version.graph[index] or [len(version.blocks)]:
                heapq.heappush(queue, (cost, following))
    return math.inf
