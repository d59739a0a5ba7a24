"""Gives each of the user's lines the energy of all that it called, inlined or not."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from greencc.attribute.code import RanFile
from greencc.attribute.frames import Node
from greencc.base.arrays import group
from greencc.binary.lines import Location
from greencc.binary.origin import users_locations
from greencc.profile import model
from greencc.profile.columns import Table


def add_inclusive_lines(
    run: model.Run, nodes: Sequence[Node], own: Sequence[float], files: Sequence[RanFile]
) -> None:
    """Add the calls to the run's inclusive lines, which come with what was inlined.

    `own` has the joules of the stack that ends at each node.
    """
    called = Table.of(
        model.InclusiveLine,
        (
            model.InclusiveLine(file, line, joules)
            for (file, line), joules in _of_calls(nodes, own, files).items()
            if file and line and joules
        ),
    )
    rows = Table.joined([run.inclusive_lines, called])
    lines = group(rows.column("file"), rows.column("line"))
    run.inclusive_lines = rows.take(lines.first).replace(joules=lines.sum(rows.column("joules")))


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
        frames = files[owner].located.frames(binary.elf.address_at(offset) or 0)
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
