"""Gives each of the user's lines the energy of all that it called, inlined or not."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from greencc.attribute.code import RanFile
from greencc.attribute.frames import Node
from greencc.binary.lines import Location
from greencc.binary.origin import users_locations
from greencc.profile import model


def add_inclusive_lines(
    run: model.Run, nodes: Sequence[Node], own: Sequence[float], files: Sequence[RanFile]
) -> None:
    """`own` has the joules of the stack that ends at each node."""
    joules = _of_calls(nodes, own, files)
    for row in run.instructions:
        if row.joules and row.user_file:
            file = files[run.functions[run.blocks[row.block].function].object or 0]
            outer = users_locations(file.path, file.located[row.address])
            for line in {Location(row.user_file, row.user_line), *outer}:
                joules[line] += row.joules
    run.inclusive_lines += [
        model.InclusiveLine(file, line, amount)
        for (file, line), amount in joules.items()
        if file and line and amount
    ]


def _of_calls(
    nodes: Sequence[Node], own: Sequence[float], files: Sequence[RanFile]
) -> dict[Location, float]:
    """A line that stands twice in a stack is charged once."""
    below = [0.0] * len(nodes)
    children: dict[int, list[int]] = defaultdict(list)
    for number, (parent, _, _) in reversed(list(enumerate(nodes))):
        children[max(parent, -1)].append(number)
        if parent >= 0:
            below[parent] += below[number] + own[number]

    @cache
    def lines_at(owner: int | str, offset: int) -> set[Location]:
        if isinstance(owner, str) or not (binary := files[owner].binary):
            return set()
        frames = files[owner].located.get(binary.elf.address_at(offset) or 0, [])
        return set(users_locations(files[owner].path, frames))

    joules: dict[Location, float] = defaultdict(float)
    on_path: Counter[Location] = Counter()
    pending = [(number, 1) for number in children[-1]]
    while pending:
        number, step = pending.pop()
        for line in lines_at(*nodes[number][1:]):
            if not on_path[line]:
                joules[line] += below[number]
            on_path[line] += step
        if step > 0:
            pending += [(number, -1), *((child, 1) for child in children[number] if below[child])]
    return joules
