"""Every machine block's count, from the few that hold a counter, by conservation of flow."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from greencc.binary.blocks import Block
from greencc.binary.instructions import FALLS_THROUGH, Transfer
from greencc.core.flow import complete_flow

_OUTSIDE = 0

# What it costs to explain the counters by each kind of path. The cheapest explanation is taken.
_USUAL = 0
_GUESSED = 1  # such as an indirect jump to somewhere that no table lists
_CALL_ESCAPES = 2  # through exit, longjmp or an exception
_TRAPS = 8
_CALL_RETURNS_TWICE = 16  # setjmp and fork


def solve_counts(blocks: Sequence[Block], counters: np.ndarray) -> list[int]:
    """Block `i` is the edge from node `2i + 1` to node `2i + 2`."""
    top = {block.address: 2 * index + 1 for index, block in enumerate(blocks)}
    edges: list[tuple[int, int, int, int | None]] = [
        (
            top[block.address],
            top[block.address] + 1,
            _cost(block),
            None if block.counter is None else int(counters[block.counter]),
        )
        for block in blocks
    ]
    nodes = 2 * len(blocks) + 1
    # Jumps that share a table meet in a node, which keeps the graph linear in size.
    hubs: dict[int, int] = {}
    entered = set()

    def link(tail: int, head: int, cost: int = _USUAL) -> None:
        edges.append((tail, head, cost, None))
        entered.add(head)

    link(_OUTSIDE, 1)
    for index, block in enumerate(blocks):
        bottom, kind = 2 * index + 2, block.transfer
        if kind in FALLS_THROUGH and index + 1 < len(blocks):
            link(bottom, bottom + 1)
        if kind is Transfer.CALL:
            link(bottom, _OUTSIDE, _CALL_ESCAPES)
            link(_OUTSIDE, bottom, _CALL_RETURNS_TWICE)
        elif kind is Transfer.INDIRECT_JUMP:
            link(bottom, _OUTSIDE, _GUESSED if block.targets else _USUAL)
            if id(block.targets) not in hubs:
                hubs[id(block.targets)] = nodes
                for target in sorted(top.keys() & block.targets):
                    link(nodes, top[target])
                nodes += 1
            link(bottom, hubs[id(block.targets)])
        elif kind is not Transfer.NEXT:
            link(bottom, top.get(block.targets[0], _OUTSIDE) if block.targets else _OUTSIDE)
    for index, block in enumerate(blocks):
        # Landing pads are entered by the unwinder.
        if 2 * index + 1 not in entered and not _is_padding(block):
            link(_OUTSIDE, 2 * index + 1)
    return [b.rounds * flow for b, flow in zip(blocks, complete_flow(nodes, edges), strict=False)]


def _cost(block: Block) -> int:
    if block.transfer is Transfer.TRAP:
        return _TRAPS
    # A switch becomes a range check and a bit test mostly for a class of characters, and then
    # what does not match is seldom in the range.
    return _GUESSED if block.tests_a_bit else _USUAL


def _is_padding(block: Block) -> bool:
    return all(instruction.mnemonic in ("nop", "int3") for instruction in block.instructions)


def blocks_in_uncounted_loops(blocks: Sequence[Block]) -> set[int]:
    """Return the indexes of those on a cycle that has no counter, and no known number of rounds."""
    free = {b.address: i for i, b in enumerate(blocks) if b.counter is None and b.rounds == 1}
    edges: set[tuple[int, int]] = set()
    for index in free.values():
        block = blocks[index]
        targets = [*block.targets] if block.transfer in (Transfer.BRANCH, Transfer.JUMP) else []
        if block.transfer in FALLS_THROUGH and index + 1 < len(blocks):
            targets.append(blocks[index + 1].address)
        edges.update((index, free[target]) for target in targets if target in free)
    if all(tail < head for tail, head in edges):
        return set()
    return _after_a_cycle(edges) & _after_a_cycle({(head, tail) for tail, head in edges})


def _after_a_cycle(edges: set[tuple[int, int]]) -> set[int]:
    """Return the nodes that are left when those with no way in are removed, one after another."""
    ways_in, heads = Counter(head for _, head in edges), defaultdict(list)
    for tail, head in edges:
        heads[tail].append(head)
    pending = [node for node in heads if node not in ways_in]
    while pending:
        for head in heads[pending.pop()]:
            ways_in[head] -= 1
            if not ways_in[head]:
                pending.append(head)
    return set(+ways_in)
