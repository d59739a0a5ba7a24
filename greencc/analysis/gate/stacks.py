"""What changed in each call stack: one tree that holds the stacks of both sides."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from greencc.analysis.gate.changes import AmountColumns, mean_amounts
from greencc.analysis.gate.costs import Costs, Symbol
from greencc.analysis.gate.matching import Matching
from greencc.profile.columns import NONE


class Caller(NamedTuple):
    """A function, as the later build has it unless it is gone."""

    name: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class StackChanges:
    """Lists by node. Node 0 stands for the whole run, and a parent precedes its children."""

    callers: list[Caller]
    parents: list[int]
    functions: list[int]
    """Positions in `callers`. Node 0 has NONE here and as its parent."""
    own: AmountColumns
    """A function's nodes add up to its apportioned joules, so an excluded one has none."""
    inclusive: AmountColumns


def stack_changes(before: Costs, after: Costs, matching: Matching) -> StackChanges:
    twins = matching.with_callers(before, after)
    later = {symbol: (1, symbol) for symbol in after.symbols}
    earlier = {s: (1, twins[s]) if s in twins else (0, s) for s in before.symbols}
    numbers: dict[tuple[int, Symbol], int] = {}
    """By the side that gives a function its name."""
    nodes = {(NONE, NONE): 0}
    repeats: list[tuple[list[int], np.ndarray]] = []
    for costs, names in ((before, earlier), (after, later)):
        keys = [names[symbol] for symbol in costs.symbols]
        has_cost = np.array([symbol in costs.functions for symbol in costs.symbols], bool)
        for tree in costs.trees():
            placed: list[int] = []
            for parent, function in zip(tree.parents, tree.functions, strict=True):
                above = 0 if parent == NONE else placed[parent]
                number = numbers.setdefault(keys[function], len(numbers))
                placed.append(nodes.setdefault((above, number), len(nodes)))
            repeats.append((placed, has_cost[tree.functions] * np.array(tree.self_joules, float)))

    parents = [parent for parent, _ in nodes]
    own = np.zeros((len(nodes), len(repeats)))
    for repeat, (placed, joules) in enumerate(repeats):
        np.add.at(own[:, repeat], np.array(placed, int), joules)
    inclusive = own.copy()
    for node in reversed(range(1, len(nodes))):
        inclusive[parents[node]] += inclusive[node]

    def amounts(joules: np.ndarray) -> AmountColumns:
        steps = before.joules_per_sample, after.joules_per_sample
        return mean_amounts(joules[:, : before.repeats], joules[:, before.repeats :], steps, 1)

    callers = [Caller(s.name, s.file, (before, after)[side].starts[s]) for side, s in numbers]
    functions = [function for _, function in nodes]
    return StackChanges(callers, parents, functions, amounts(own), amounts(inclusive))
