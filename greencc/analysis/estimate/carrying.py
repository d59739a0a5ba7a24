"""Carries the counts of a recorded function over to its new build."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greencc.analysis.estimate.flows import Anchor, spread
from greencc.analysis.estimate.loops import Loop
from greencc.analysis.estimate.pairing import pair_blocks
from greencc.analysis.estimate.renumbering import Line
from greencc.analysis.estimate.unrolling import Reshaped, reshaped_loops
from greencc.analysis.estimate.versions import BRANCH, Operation, Version

_FIRMEST = 20
_USUAL_TOLL, _COLD_TOLL = 1, 3
_MORE_OFTEN = 1.01
_MOST_LOST, _GOOD_FIT = 0.25, 0.005
_LEAST_KEPT = 0.6


@dataclass
class Carried:
    counts: list[int]
    """Of each new block, if a branch that the run never saw goes each way equally often."""
    shortest: list[int]
    """The same, if such a branch always takes the shortest way."""
    lost_picojoules: int
    """Of recorded code that should still be there, and was not found."""
    doubled_picojoules: int
    """Of recorded code that seems to run a second time, though no edit asks for that."""
    new_loops: list[Loop]
    """Loops that are entered and have no recorded count. Each is given one pass."""
    reshaped_picojoules: int
    """Of recorded loops that are now unrolled or vectorised in another way."""


def carry(old: Version, recorded: list[int], calls: int | None, new: Version) -> Carried | None:
    """Return None if the function has changed too much."""
    whole = old.cost(recorded)
    best, least = None, _MOST_LOST * whole
    for hottest in ((), recorded):
        found = _carry(old, recorded, calls, new, pair_blocks(old, new, hottest))
        if found and (misfit := found.lost_picojoules + found.doubled_picojoules) <= least:
            best, least = found, misfit
        if least <= _GOOD_FIT * whole:
            break
    return best


def _carry(
    old: Version,
    recorded: list[int],
    calls: int | None,
    new: Version,
    pairs: dict[int, tuple[int, float]],
) -> Carried | None:
    anchors = {
        now: Anchor(recorded[was], round(_FIRMEST * alike)) for now, (was, alike) in pairs.items()
    }
    tolls = [_toll(new, index, old) for index in range(len(new.blocks))]
    counts = spread(new, calls, anchors, tolls, pairs)
    unpaired = set(range(len(recorded))) - {was for was, _ in pairs.values()}
    reshaped = list(reshaped_loops(old, recorded, new, counts, pairs.keys()))
    unknown = {index for each in reshaped if each.passes is None for index in each.old.blocks}
    unknown.update(_replaced_loops(old, new))
    if old.cost(recorded, unknown) > _MOST_LOST * old.cost(recorded):
        return None
    in_reshaped = {index for each in reshaped for index in each.old.blocks}
    unpaired = unpaired - in_reshaped | unknown
    if reshaped:
        for each in reshaped:
            _reshape(each, anchors, counts)
        counts = spread(new, calls, anchors, tolls, pairs)

    shortest = counts
    if unseen := _after_new_branches(old, recorded, new, counts, anchors, tolls):
        fixed = {i: Anchor(count, None) for i, count in enumerate(counts) if i not in unseen}
        counts = spread(new, calls, fixed, [0] * len(tolls), pairs)
    new_loops = [
        loop
        for loop in new.loops
        if anchors.keys().isdisjoint(loop.own) and any(counts[index] for index in loop.own)
    ]

    missing = old.cost_by_line([count * (i in unpaired) for i, count in enumerate(recorded)])
    missing = Counter({line: cost for line, cost in missing.items() if line in new.lines})
    if not new_loops:  # else the work may be in those, at a count that is not known
        missing &= old.cost_by_line(recorded) - new.cost_by_line(counts)
        missing = Counter({line: cost for line, cost in missing.items() if not line.edited})
    known = {*pairs, *(index for each in reshaped for index in each.new.blocks)}
    doubled = _doubled(old, recorded, new, shortest, known)
    return Carried(
        counts, shortest, missing.total(), doubled, new_loops, old.cost(recorded, in_reshaped)
    )


def _doubled(
    old: Version, recorded: Sequence[int], new: Version, counts: Sequence[int], known: set[int]
) -> int:
    def costs(executed: Iterator[tuple[Operation, int]]) -> Counter[tuple[Line, str, str]]:
        totals: Counter[tuple[Line, str, str]] = Counter()
        for each, count in executed:
            if not each.is_of_edit:
                totals[each.line, each.name, each.shape] += count * each.picojoules
        return totals

    before = costs(old.executed(recorded))
    guessed = costs(new.executed([count * (i not in known) for i, count in enumerate(counts)]))
    surplus = guessed & (costs(new.executed(counts)) - before)
    return sum(cost for key, cost in surplus.items() if key in before)


def _toll(new: Version, index: int, old: Version) -> int:
    """A line that is as it was, and never ran, is taken not to run now."""
    work = [each for each in new.operations[index] if not each.is_incidental]
    if any(not each.is_of_edit and each.line not in old.lines for each in work):
        return _COLD_TOLL
    if work and index in new.unlikely:
        return _COLD_TOLL
    return _USUAL_TOLL if new.operations[index] else 0


def _replaced_loops(old: Version, new: Version) -> Iterator[int]:
    """Yield the blocks of loops whose test was edited, and whose work is not what it was."""

    def work(version: Version, loops: list[Loop]) -> set[tuple[str, str]]:
        code = (each for loop in loops for i in loop.own for each in version.operations[i])
        return {(each.name, each.shape) for each in code if not each.is_incidental}

    for loop in old.loops:
        if (line := old.test_line(loop)) and line.edited:
            heirs = [each for each in new.loops if new.test_line(each) == line]
            was = work(old, [loop])
            if heirs and len(was & work(new, heirs)) < _LEAST_KEPT * len(was):
                yield from loop.blocks


def _reshape(found: Reshaped, anchors: dict[int, Anchor], counts: Sequence[int]) -> None:
    if found.passes is None:
        return
    if found.remainder:
        anchors.update(dict.fromkeys(found.remainder.blocks, Anchor(0, 1)))
    latch = found.new.tests[0]
    for index in anchors.keys() & found.new.own:
        scaled = anchors[index].runs * found.passes // max(counts[latch], 1)
        anchors[index] = anchors[index]._replace(runs=scaled)
    anchors[latch] = Anchor(found.passes, None)


def _after_new_branches(
    old: Version,
    recorded: Sequence[int],
    new: Version,
    counts: Sequence[int],
    anchors: dict[int, Anchor],
    tolls: Sequence[int],
) -> set[int]:
    """Return the blocks whose counts depend on a branch that the run never saw."""
    before, after = _branches(old, recorded), _branches(new, counts)
    pending = [
        index
        for index, block in enumerate(new.operations)
        if counts[index] and block and block[-1].name == BRANCH
        if after[block[-1].line] > _MORE_OFTEN * before[block[-1].line]
    ]
    found: set[int] = set()
    while pending:
        for node in new.graph[pending.pop()]:
            is_open = node < len(counts) and node not in anchors and tolls[node] != _COLD_TOLL
            if is_open and node not in found:
                found.add(node)
                pending.append(node)
    return found


def _branches(version: Version, counts: Sequence[int]) -> Counter[Line]:
    totals: Counter[Line] = Counter()
    for operation, count in version.executed(counts):
        if operation.name == BRANCH:
            totals[operation.line] += count
    return totals
