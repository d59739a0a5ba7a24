"""What the call tree says: inclusive joules, callers and callees, and whose line is to blame."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from greencc.base.arrays import group
from greencc.profile.columns import NONE, Column, Table
from greencc.profile.model import KERNEL, Run

Line = tuple[str, int | None]


@dataclass(slots=True)
class Call:
    """The call tree by function alone. The root stands for the whole run and has no function."""

    function: int | None
    self_joules: float = 0.0
    joules: float = 0.0
    """With everything that it called."""
    children: dict[int, "Call"] = field(default_factory=dict)


class FlatTree(NamedTuple):
    """The call tree by function alone, as lists by node. A parent precedes its children."""

    parents: list[int]
    """NONE for an outermost function."""
    functions: list[int]
    self_joules: list[float]
    joules: list[float]


def flat_tree(run: Run) -> FlatTree:
    """Return the call tree by function. With no stacks, every function is outermost."""
    if not run.frames:
        ran = [function for function in run.functions if function.joules]
        joules = [function.joules for function in ran]
        return FlatTree([NONE] * len(ran), [function.id for function in ran], joules, joules)
    known: dict[tuple[int, int], int] = {}
    nodes: list[int] = []
    for frame in run.frames:
        above = NONE if frame.parent is None else nodes[frame.parent]
        nodes.append(known.setdefault((above, frame.function), len(known)))
    amounts = [frame.joules for frame in run.frames], frame_joules(run)
    own, joules = (np.bincount(nodes, its).tolist() for its in amounts)
    return FlatTree(
        [parent for parent, _ in known], [function for _, function in known], own, joules
    )


def call_tree(run: Run) -> Call:
    root, calls = Call(None, joules=run.totals.program_joules), list[Call]()
    for parent, function, own, joules in zip(*flat_tree(run), strict=True):
        calls.append(Call(function, own, joules))
        (root if parent == NONE else calls[parent]).children[function] = calls[-1]
    return root


def frame_joules(run: Run) -> list[float]:
    """Each frame's joules with those of the frames below it."""
    joules = [frame.joules for frame in run.frames]
    for frame in reversed(run.frames):
        if frame.parent is not None:
            joules[frame.parent] += joules[frame.id]
    return joules


def children_of(parents: Sequence[int], nodes: Iterable[int]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        children[parents[node]].append(node)
    return dict(children)


def depth_first(children: Mapping[int, list[int]]) -> list[int]:
    """Return each node before its children, and of those the last first."""
    order, pending = [], list(children.get(NONE, ()))
    while pending:
        order.append(node := pending.pop())
        if node in children:
            pending += children[node]
    return order


def outermost(parents: Sequence[int], keys: Sequence[Hashable]) -> list[bool]:
    """Return, for each node of a tree, whether none above it has its key."""
    children, first = children_of(parents, range(len(parents))), [True] * len(parents)
    on_stack: set[Hashable] = set()
    pending = [(node, False) for node in children.get(NONE, ()) if node in children]
    while pending:
        node, leaving = pending.pop()
        if leaving:
            on_stack.remove(keys[node])
            continue
        if first[node]:
            on_stack.add(keys[node])
            pending.append((node, True))
        for child in children[node]:
            first[child] = keys[child] not in on_stack
            if child in children:
                pending.append((child, False))
    return first


def frame_parents(run: Run) -> list[int]:
    return [NONE if frame.parent is None else frame.parent for frame in run.frames]


def inclusive_joules(run: Run) -> np.ndarray:
    """Each function's joules with all that it called. Recursion is counted once."""
    functions = [frame.function for frame in run.frames]
    joules = np.array(frame_joules(run), float) * outermost(frame_parents(run), functions)
    return np.bincount(np.array(functions, int), joules, len(run.functions))


def walk(root: Call) -> Iterator[list[Call]]:
    """The path to each call, outermost first and without the root. The list is reused."""
    path: list[Call] = []
    pending = [(0, child) for child in root.children.values()]
    while pending:
        depth, call = pending.pop()
        path[depth:] = [call]
        yield path
        pending += [(depth + 1, child) for child in call.children.values()]


@dataclass
class CallGraph:
    """By function id. Recursion is counted once."""

    inclusive: dict[int, float]
    edges: dict[tuple[int, int], float]
    """The joules that a caller spent in a callee."""


def call_graph(run: Run) -> CallGraph:
    graph = CallGraph(defaultdict(float), defaultdict(float))
    if not run.frames:
        return graph
    graph.inclusive.update((f, j) for f, j in enumerate(inclusive_joules(run).tolist()) if j)
    parents, functions, _, joules = flat_tree(run)
    callers = [*functions, NONE]
    edges = list(zip(map(callers.__getitem__, parents), functions, strict=True))
    first = outermost(parents, edges)
    for node in depth_first(children_of(parents, range(len(parents)))):
        if first[node] and parents[node] != NONE:
            graph.edges[edges[node]] += joules[node]
    return graph


class Charge(Struct, frozen=True, gc=False):
    file: str
    line: int | None
    joules: float
    samples: int


def charged_table(run: Run) -> Table[Charge]:
    """The joules that each of the user's lines caused.

    They are its own, those of library headers inlined into it, and those of the libraries and
    the kernel while it was the nearest of the user's lines on the stack.
    """
    code, users = run.instructions, users_functions(run).tolist()
    own = code.column("user_file") != NONE
    columns: dict[str, Column] = {"file": code.texts("user_file"), "line": code.column("user_line")}
    amounts = ("joules", "samples")
    rows = Table(Charge, columns | {name: code.column(name) for name in amounts}).take(own) + (
        Charge(*line, frame.joules, frame.samples)
        for frame, line in zip(run.frames, _nearest_lines(run), strict=True)
        if line and frame.joules and not users[frame.function]
    )
    lines = group(rows.column("file"), rows.column("line"))
    return rows.take(lines.first).replace(**{n: lines.sum(rows.column(n)) for n in amounts})


def charged_lines(run: Run) -> dict[Line, float]:
    files, lines, joules = map(charged_table(run).values, ("file", "line", "joules"))
    return dict(zip(zip(files, lines, strict=True), joules, strict=True))


def users_functions(run: Run) -> np.ndarray:
    """Return, for each function, whether any of its instructions is on a line of the user's."""
    blocks, found = np.zeros(len(run.blocks), bool), np.zeros(len(run.functions), bool)
    blocks[run.instructions.column("block")[run.instructions.column("user_file") != NONE]] = True
    found[run.blocks.column("function")[blocks]] = True
    return found


def kernel_lines(run: Run) -> dict[Line | None, float]:
    """The kernel's joules by the user's line that caused them, or None where there was none."""
    kernel = {f.id for f in run.functions if f.name == KERNEL and f.object is None}
    charged: dict[Line | None, float] = defaultdict(float)
    for frame, line, joules in zip(run.frames, _nearest_lines(run), frame_joules(run), strict=True):
        if frame.function in kernel:
            charged[line] += joules
    return dict(charged)


def _nearest_lines(run: Run) -> list[Line | None]:
    """For each frame, the innermost of the user's lines on its stack."""
    nearest: list[Line | None] = []
    for frame in run.frames:
        above = None if frame.parent is None else nearest[frame.parent]
        nearest.append((frame.file, frame.line) if frame.file else above)
    return nearest
