"""Counts for all of a function's blocks that conserve flow, and stay near those that are given."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from greencc.analysis.estimate.versions import Version
from greencc.binary.instructions import Transfer
from greencc.core.flow import complete_flow

_OUTSIDE = 0
# What one execution costs by each kind of path. The cheapest flow is taken.
_UNLISTED_JUMP = 1
_CALL_ESCAPES = 12
_CALL_RETURNS_TWICE = 24


class Anchor(NamedTuple):
    runs: int
    firmness: int | None
    """What it costs to miss the count by one, below 64. None if it must be met."""


def spread(
    version: Version,
    calls: int | None,
    anchors: Mapping[int, Anchor],
    tolls: Sequence[int],
    landing_pads: Container[int],
) -> list[int]:
    """A block with no anchor costs its toll to run. Flow is split evenly between free paths.

    Node `i` of the graph is the edge from `2i + 1` to `2i + 2`.
    """
    graph, blocks = version.graph, version.blocks
    edges: list[tuple[int, int, int, int | None]] = []
    for node in range(len(graph)):
        toll = tolls[node] if node < len(blocks) else 0
        edges.append(
            (2 * node + 1, 2 * node + 2, toll, anchors[node].runs if node in anchors else None)
        )
    soft = [(node, anchor.firmness) for node, anchor in anchors.items() if anchor.firmness]
    for node, firmness in soft:
        top, bottom = edges[node][:2]
        edges += [(top, bottom, firmness, None), (bottom, top, firmness, None)]
    edges.append((_OUTSIDE, 1, 0, calls))
    entered, starts = {0}.union(*graph), {block.address for block in blocks}
    for node, successors in enumerate(graph):
        edges += [(2 * node + 2, 2 * successor + 1, 0, None) for successor in successors]
    for node, block in enumerate(blocks):
        top, bottom = edges[node][:2]
        if block.transfer is Transfer.CALL:
            edges.append((bottom, _OUTSIDE, _CALL_ESCAPES, None))
            edges.append((_OUTSIDE, bottom, _CALL_RETURNS_TWICE, None))
        elif block.transfer is Transfer.INDIRECT_JUMP:
            edges.append((bottom, _OUTSIDE, _UNLISTED_JUMP, None))
        elif block.transfer is Transfer.RETURN or not starts.issuperset(block.targets):
            edges.append((bottom, _OUTSIDE, 0, None))
        if node not in entered and node in landing_pads:
            edges.append((_OUTSIDE, top, 0, None))

    flows = complete_flow(2 * len(graph) + 1, edges)
    counts = flows[: len(blocks)]
    for place, (node, _) in enumerate(soft):
        more, fewer = flows[len(graph) + 2 * place : len(graph) + 2 * place + 2]
        counts[node] = max(counts[node] + more - fewer, 0)
    return counts
