"""Every machine block's count, from the few that hold a counter, by conservation of flow."""

from collections.abc import Sequence

import numpy as np

from greencc.binary.blocks import Block, Blocks
from greencc.binary.instructions import FALLS_THROUGH, Transfer
from greencc.core.graphs import block_flows, on_cycles


def solve_blocks(blocks: Blocks, functions: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Return each block's count, or -1 outside these functions.

    cython_core/graphs.pyx makes each function's graph.
    """
    counted, has_counter = np.full(len(blocks.counter), -1), blocks.counter >= 0
    counted[has_counter] = counters[blocks.counter[has_counter]]
    flows = block_flows(
        blocks.first[functions],
        blocks.first[functions + 1],
        blocks.transfer,
        blocks.successor,
        blocks.table,
        blocks.cases,
        counted,
        blocks.tests_a_bit.view(np.uint8),
        blocks.is_padding.view(np.uint8),
    )
    counts: np.ndarray = np.where(flows < 0, -1, flows * blocks.rounds)
    return counts


def solve_counts(blocks: Sequence[Block], counters: np.ndarray) -> list[int]:
    """Return the count of each block of one function."""
    counts: list[int] = solve_blocks(Blocks.of(blocks), np.array([0]), counters).tolist()
    return counts


def in_uncounted_loops(blocks: Blocks) -> np.ndarray:
    """Return whether each block is on a cycle that has no counter and no known number of rounds."""
    free = (blocks.counter < 0) & (blocks.rounds == 1)
    goes_on = np.isin(blocks.transfer, FALLS_THROUGH)
    goes_on[blocks.first[blocks.first > 0] - 1] = False
    falls = np.flatnonzero(goes_on)
    jumps = np.isin(blocks.transfer, (Transfer.BRANCH, Transfer.JUMP)) & (blocks.successor >= 0)
    tails = np.concatenate([falls, np.flatnonzero(jumps)])
    heads = np.concatenate([falls + 1, blocks.successor[jumps]])
    kept = free[tails] & free[heads]
    return on_cycles(len(free), tails[kept], heads[kept])
