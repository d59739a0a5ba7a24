import random

from greencc.analysis.estimate.loops import cycles, find_loops
from greencc.binary.blocks import Block
from greencc.binary.instructions import Transfer


def loops(*code, dead=()):
    """Each block is a transfer and its targets. A block's address is its index."""
    blocks = [Block(at, [], Transfer[kind], targets) for at, (kind, targets) in enumerate(code)]
    found = find_loops(blocks, set(range(len(blocks))) - set(dead))
    return [(loop.depth, loop.blocks, loop.own, loop.tests) for loop in found]


def test_an_inner_loop_is_not_its_parents_own():
    assert loops(("NEXT", ()), ("BRANCH", [1]), ("BRANCH", [0]), ("RETURN", ())) == [
        (1, [0, 1, 2], [0, 2], [2]),
        (2, [1], [1], [1]),
    ]


def test_a_jump_backwards_need_not_be_a_loop():
    assert loops(("JUMP", [2]), ("RETURN", ()), ("JUMP", [1])) == []


def test_recursion_is_no_loop():
    assert loops(("CALL", [0]), ("RETURN", ())) == []


def test_a_loop_with_two_entries_is_one_loop():
    found = loops(("BRANCH", [2]), ("NEXT", ()), ("BRANCH", [1]), ("RETURN", ()))
    assert found == [(1, [1, 2], [1, 2], [2])]


def test_a_threaded_interpreter_is_one_loop():
    dispatch = "INDIRECT_JUMP", list(range(1, 52))
    ((depth, blocks, _, _),) = loops(*[dispatch] * 51, ("RETURN", ()))
    assert (depth, blocks) == (1, list(range(1, 51)))


def test_a_call_that_never_returns_closes_no_loop():
    code = ("BRANCH", [3]), ("BRANCH", [9]), ("CALL", [99]), ("JUMP", [1])
    assert loops(*code)
    assert loops(*code, dead=[2]) == []


def test_a_long_loop_needs_no_recursion():
    ((_, blocks, _, _),) = loops(*[("NEXT", ())] * 5000, ("JUMP", [0]))
    assert len(blocks) == 5001


def test_cycles_agree_with_reachability():
    generator = random.Random(1)
    for _ in range(300):
        graph = [generator.sample(range(10), generator.randint(0, 2)) for _ in range(10)]
        nodes = set(generator.sample(range(10), 9))
        reach = {node: nodes.intersection(graph[node]) for node in nodes}
        for _ in nodes:
            reach = {node: to.union(*(reach[n] for n in to)) for node, to in reach.items()}
        expected = {frozenset(n for n in reach[node] if node in reach[n]) for node in nodes}
        assert set(map(frozenset, cycles(graph, nodes))) == expected - {frozenset()}
