import numpy as np

def block_flows(
    firsts: np.ndarray,
    ends: np.ndarray,
    transfers: np.ndarray,
    successors: np.ndarray,
    tables: np.ndarray,
    cases: list[list[int]],
    counted: np.ndarray,
    tests_a_bit: np.ndarray,
    is_padding: np.ndarray,
) -> np.ndarray:
    """Return how often each block was entered, or -1 outside the functions from `firsts` to `ends`.

    The other arrays are by block. `counted` is -1 where there is no counter. `cases` has the blocks
    that each jump table leads to.
    """

def on_cycles(nodes: int, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Return, for each node, whether it lies on a cycle or between two."""
