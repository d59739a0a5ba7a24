"""What the call tree says: inclusive joules, callers and callees, and whose line is to blame."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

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


def call_tree(run: Run) -> Call:
    """With no stacks, every function hangs from the root."""
    root = Call(None, joules=run.totals.program_joules)
    if not run.frames:
        root.children = {f.id: Call(f.id, f.joules, f.joules) for f in run.functions if f.joules}
    calls: list[Call] = []
    for frame, joules in zip(run.frames, frame_joules(run), strict=True):
        above = root if frame.parent is None else calls[frame.parent]
        if frame.function not in above.children:
            above.children[frame.function] = Call(frame.function)
        calls.append(above.children[frame.function])
        calls[-1].self_joules += frame.joules
        calls[-1].joules += joules
    return root


def frame_joules(run: Run) -> list[float]:
    """Each frame's joules with those of the frames below it."""
    joules = [frame.joules for frame in run.frames]
    for frame in reversed(run.frames):
        if frame.parent is not None:
            joules[frame.parent] += joules[frame.id]
    return joules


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
    # What the path holds, kept up step by step so that a deep stack costs no more than a flat one.
    steps: list[tuple[int | None, int]] = []
    functions: Counter[int] = Counter()
    edges: Counter[tuple[int | None, int]] = Counter()
    for path in walk(call_tree(run)) if run.frames else ():
        while len(steps) >= len(path):
            functions[steps[-1][1]] -= 1
            edges[steps.pop()] -= 1
        caller, function = steps[-1][1] if steps else None, path[-1].function or 0
        if not functions[function]:
            graph.inclusive[function] += path[-1].joules
        if caller is not None and not edges[caller, function]:
            graph.edges[caller, function] += path[-1].joules
        steps.append((caller, function))
        functions[function] += 1
        edges[caller, function] += 1
    return graph


def charged_lines(run: Run) -> dict[Line, float]:
    """The joules that each of the user's lines caused.

    They are its own, those of library headers inlined into it, and those of the libraries and
    the kernel while it was the nearest of the user's lines on the stack.
    """
    charged: dict[Line, float] = defaultdict(float)
    users = set()
    for instruction in run.instructions:
        if instruction.user_file:
            charged[instruction.user_file, instruction.user_line] += instruction.joules
            users.add(run.blocks[instruction.block].function)
    for frame, line in zip(run.frames, _nearest_lines(run), strict=True):
        if frame.joules and frame.function not in users and line:
            charged[line] += frame.joules
    return dict(charged)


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
