import random
from collections import Counter

import pytest

from greencc.core.flow import complete_flow


@pytest.mark.parametrize("seed", range(40))
def test_edges_off_a_spanning_tree_determine_a_random_walk(seed):
    chance = random.Random(seed)
    nodes = chance.randint(2, 60)
    successors = [[(n + 1) % nodes, *chance.choices(range(nodes), k=2)] for n in range(nodes)]
    taken, node = Counter(), 0
    while node or taken.total() < 500:
        which = chance.randrange(3)
        taken[node, which] += 1
        node = successors[node][which]

    pairs = [(node, which) for node in range(nodes) for which in range(3)]
    chance.shuffle(pairs)
    group, edges = list(range(nodes)), []
    for node, which in pairs:
        head = successors[node][which]
        counted = group[node] == group[head]
        group = [group[node] if member == group[head] else member for member in group]
        edges.append((node, head, 0, taken[node, which] if counted else None))
    assert complete_flow(nodes, edges) == [taken[pair] for pair in pairs]


def test_an_unseen_choice_is_split_evenly():
    edges = [(0, 1, 0, 100), (1, 2, 0, None), (1, 2, 0, None), (2, 0, 0, None)]
    assert complete_flow(3, edges) == [100, 50, 50, 100]


def test_a_costly_path_is_used_only_when_it_must_be():
    edges = [(0, 1, 0, 100), (1, 0, 2, None), (1, 2, 0, None), (2, 0, 0, None)]
    assert complete_flow(3, edges) == [100, 0, 100, 100]
    edges[3] = (2, 0, 0, 60)
    assert complete_flow(3, edges) == [100, 40, 60, 60]


def test_counts_that_disagree_never_go_negative():
    edges = [(0, 1, 0, 5), (1, 0, 0, 6), (1, 2, 0, None), (2, 0, 0, None)]
    assert complete_flow(3, edges) == [5, 6, 0, 0]


def test_a_huge_switch_whose_cases_escape_is_solved_in_one_pass():
    """A search of the whole switch for each case would take many minutes."""
    cases = 100_000
    edges = [(0, 1, 0, 3 * cases), (2, 0, 0, 0)]
    for top in range(3, 3 + 2 * cases, 2):
        edges += [(1, top, 0, None), (top, top + 1, 0, 3)]
        edges += [(top + 1, 0, 2, None), (top + 1, 2, 0, None)]
    assert complete_flow(3 + 2 * cases, edges)[2:] == [3, 3, 3, 0] * cases
