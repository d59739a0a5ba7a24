"""Pairs the blocks that ran in a function with those of its new build."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from greencc.analysis.estimate.versions import Version

_Features = Counter[Hashable]

_LEAST_ALONE, _LEAST_SUPPORTED = 0.5, 0.3
_RIVAL_MARGIN = 0.1
_AMBIGUITY = 0.6
# Many blocks can lead to one, so what follows a pair says more than what leads to it.
_SUPPORT_FROM_BEFORE, _SUPPORT_FROM_AFTER = 0.4, 0.2
_MOST_CANDIDATES = 48


def pair_blocks(
    old: Version, new: Version, hottest: Sequence[int] = ()
) -> dict[int, tuple[int, float]]:
    """Return, by new block, its old one and their likeness from 0 to 1.

    Blocks that are clearly alike are paired first. Each pair then speaks for its neighbours, which
    tells apart the copies that inlining and macros make of one line. With `hottest`, the counts of
    the old blocks, pairs spread from one clear pair through the hottest code first. That keeps to
    one copy of a loop that the compiler has made several of.
    """
    before, after = _features(old, new), _features(new, old)
    likeness = {pair: _likeness(before[pair[0]], after[pair[1]]) for pair in _candidates(old, new)}
    ranked: dict[tuple[int, int], list[float]] = defaultdict(list)
    for pair, alike in likeness.items():
        for end in enumerate(pair):
            ranked[end].append(alike)
    runner_up = {end: heapq.nlargest(2, [*found, 0])[1] for end, found in ranked.items()}
    scores: dict[tuple[int, int], float] = {}
    queue: list[tuple[tuple[float, ...], int, int]] = []

    def offer(was: int, now: int, support: float) -> None:
        if (was, now) not in likeness:
            likeness[was, now] = _likeness(before[was], after[now])
        alike = likeness[was, now]
        if alike >= (_LEAST_SUPPORTED if support else _LEAST_ALONE):
            rival = max(runner_up.get((0, was), 0), runner_up.get((1, now), 0))
            alone = alike - _AMBIGUITY * (rival > alike - _RIVAL_MARGIN)
            scores[was, now] = scores.get((was, now), alone) + support
            moved = old.blocks[was].address - old.extent.address
            moved -= new.blocks[now].address - new.extent.address
            rank: tuple[float, ...] = -scores[was, now], abs(moved)
            if hottest:
                rank = (0, -hottest[was], *rank) if support else (1, rank[0], -hottest[was])
            heapq.heappush(queue, (rank, was, now))

    for pair in list(likeness):
        offer(*pair, 0)
    supports = _SUPPORT_FROM_BEFORE, _SUPPORT_FROM_AFTER
    ways = list(zip(_neighbours(old), _neighbours(new), supports, strict=True))
    pairs: dict[int, tuple[int, float]] = {}
    taken = set()
    while queue:
        _, was, now = heapq.heappop(queue)
        if was in taken or now in pairs:
            continue
        pairs[now] = was, likeness[was, now]
        taken.add(was)
        for near_old, near_new, support in ways:
            olds, news = near_old[was] - taken, near_new[now] - pairs.keys()
            for one in olds if len(news) <= _MOST_CANDIDATES else ():
                for other in news:
                    offer(one, other, support)
    return pairs


def _features(version: Version, other: Version) -> list[_Features]:
    """Added and deleted lines are left out, so that they do not hide what surrounds them."""
    found = []
    for block in version.operations:
        features: _Features = Counter()
        for operation in block:
            line, name, shape, *_ = operation
            if not line.edited or line in other.lines:
                for feature in ((line, name, shape), (line, name), (name, shape)):
                    features[feature] += 1 if operation.is_incidental else 2
        found.append(features)
    return found


def _likeness(one: _Features, other: _Features) -> float:
    shared = sum(min(one[key], other[key]) for key in one.keys() & other.keys())
    return shared and shared / math.sqrt(one.total() * other.total())


def _candidates(old: Version, new: Version) -> Iterator[tuple[int, int]]:
    def keys(version: Version, index: int) -> set[Hashable]:
        block = version.operations[index]
        return (
            {*((each.line, each.name) for each in block), tuple(each[:3] for each in block)}
            if block
            else set()
        )

    holders: dict[Hashable, list[int]] = defaultdict(list)
    for now in range(len(new.blocks)):
        for key in keys(new, now):
            holders[key].append(now)
    for was in range(len(old.blocks)):
        found = [holders[key] for key in keys(old, was) if len(holders[key]) <= _MOST_CANDIDATES]
        yield from ((was, now) for now in sorted(set().union(*found)))


def _neighbours(version: Version) -> tuple[list[set[int]], list[set[int]]]:
    """Return what follows each block, and what leads to it, looking through probes and jumps."""
    count = len(version.blocks)
    after: list[set[int]] = [set() for _ in range(count)]
    before: list[set[int]] = [set() for _ in range(count)]
    for index in range(count):
        pending = [index]
        while pending:
            for node in version.graph[pending.pop()]:
                if node < count and node not in after[index]:
                    after[index].add(node)
                    before[node].add(index)
                    if all(operation.is_incidental for operation in version.operations[node]):
                        pending.append(node)
    return after, before
