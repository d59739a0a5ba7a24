"""The loops of a function's machine code.

A loop is a strongly connected set of blocks, and its inner loops are those that remain once its
entries are taken out (Steensgaard, 1993). Unlike dominators, this finds loops with several
entries, such as a threaded interpreter's.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from greencc.binary.blocks import Block
from greencc.binary.instructions import FALLS_THROUGH, Transfer

Graph = Sequence[Sequence[int]]
"""Each node's successors."""


@dataclass(slots=True)
class Loop:
    """Blocks are given by index, in order."""

    depth: int
    blocks: list[int]
    own: list[int]
    """Those outside its inner loops."""
    tests: list[int]
    """Those of `own` that can leave it, first the ones that otherwise go round again."""


def find_loops(blocks: Sequence[Block], live: Container[int]) -> list[Loop]:
    """The loops among the `live` blocks, each before those inside it."""
    graph = control_flow(blocks, live)
    sources = _reversed(graph)
    loops = []
    pending = [(1, cycle) for cycle in cycles(graph, set(range(len(graph))))]
    while pending:
        depth, body = pending.pop()
        entries = {n for n in body if n == 0 or not body.issuperset(sources[n])} or {min(body)}
        inner = list(cycles(graph, body - entries))
        pending += [(depth + 1, cycle) for cycle in inner]
        if own := sorted(node for node in body.difference(*inner) if node < len(blocks)):
            tests = [node for node in reversed(own) if not body.issuperset(graph[node])]
            tests.sort(key=lambda node: entries.isdisjoint(graph[node]))
            loops.append(Loop(depth, sorted(n for n in body if n < len(blocks)), own, tests))
    return loops


def returning_blocks(blocks: Sequence[Block], live: Container[int]) -> set[int]:
    """Return the `live` blocks from which the function can be left by a return or a tail call."""
    starts = {block.address for block in blocks}
    sources = _reversed(control_flow(blocks, live))
    pending = [
        index
        for index, block in enumerate(blocks)
        if index in live and block.transfer is not Transfer.CALL
        if block.transfer is Transfer.RETURN
        or not starts.issuperset(block.targets)
        or (block.transfer is Transfer.INDIRECT_JUMP and not block.targets)
    ]
    found = set(pending)
    while pending:
        fresh = set(sources[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def _reversed(graph: Graph) -> Graph:
    sources: list[list[int]] = [[] for _ in graph]
    for node, successors in enumerate(graph):
        for successor in successors:
            sources[successor].append(node)
    return sources


def control_flow(blocks: Sequence[Block], live: Container[int]) -> Graph:
    """A node for each block, then one for each jump table, which keeps the graph linear in size."""
    indexes = {block.address: index for index, block in enumerate(blocks)}
    graph: list[list[int]] = [[] for _ in blocks]
    tables: dict[int, int] = {}
    for index, block in enumerate(blocks):
        if index not in live:
            continue
        if block.transfer in FALLS_THROUGH and index + 1 < len(blocks):
            graph[index].append(index + 1)
        if block.transfer is Transfer.INDIRECT_JUMP:
            if id(block.targets) not in tables:
                tables[id(block.targets)] = len(graph)
                graph.append([indexes[target] for target in indexes.keys() & block.targets])
            graph[index].append(tables[id(block.targets)])
        elif block.transfer is not Transfer.CALL:
            graph[index] += [indexes[target] for target in block.targets if target in indexes]
    return graph


def cycles(graph: Graph, nodes: set[int]) -> Iterator[set[int]]:
    """The strongly connected components of `nodes` that hold a cycle, by Tarjan's algorithm."""
    finished = len(graph)
    low: dict[int, int] = {}
    stack: list[int] = []
    path: list[tuple[int, int, Iterator[int]]] = []

    def enter(node: int) -> None:
        low[node] = len(stack)
        path.append((node, len(stack), iter(graph[node])))
        stack.append(node)

    for root in sorted(nodes):
        if root not in low:
            enter(root)
        while path:
            node, position, successors = path[-1]
            unseen = next((n for n in successors if n in nodes and n not in low), None)
            if unseen is not None:
                enter(unseen)
                continue
            path.pop()
            low[node] = min(low.get(n, finished) for n in (node, *graph[node]))
            if low[node] == position:
                component = set(stack[position:])
                del stack[position:]
                low.update(dict.fromkeys(component, finished))
                if len(component) > 1 or node in graph[node]:
                    yield component
