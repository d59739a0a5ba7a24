"""Takes from a profile what the plugin needs to put counters on the ways least taken."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from greencc.base.arrays import changes
from greencc.base.errors import BadInput
from greencc.binary.elf import Elf
from greencc.binary.probes import CountedEdges, Probes
from greencc.driver.places import HEADER
from greencc.profile.model import Object, Run


class FunctionCounts(NamedTuple):
    key: int
    edges: list[int]
    counts: list[int]


def recorded_places(run: Run) -> list[FunctionCounts]:
    """Return the counters of each function that ran. Of its copies, the busiest stands for all."""
    found = (its for file in run.objects if file.instrumented for its in _of_file(run, file))
    by_key = {its.key: its for its in sorted(found, key=lambda its: sum(its.counts))}
    if not by_key:
        raise BadInput(
            "the profile has no counts from code that this release of greencc built",
            "build with greencc, and record with `greencc run --tracer count`",
        )
    return sorted(by_key.values())


def places_text(functions: list[FunctionCounts]) -> str:
    rows = (
        " ".join([f"{its.key:x}", *map("{}:{}".format, its.edges, its.counts)]) for its in functions
    )
    return HEADER + "".join(f"{row}\n" for row in rows)


def _of_file(run: Run, file: Object) -> Iterator[FunctionCounts]:
    owned = np.array([function.object == file.id for function in run.functions], bool)
    rows = np.flatnonzero(owned[run.blocks.column("function")] & (run.blocks.column("count") > 0))
    if not len(rows):
        return
    blocks = run.blocks.take(rows[run.blocks.column("address")[rows].argsort()])
    starts, sizes, runs = map(blocks.column, ("address", "size", "count"))
    edges = _edges(file)
    # A counter's value is the count of the block that holds it.
    at = starts.searchsorted(edges.address, "right") - 1
    counts = runs[at] * ((at >= 0) & (edges.address < starts[at] + sizes[at]))
    firsts = np.flatnonzero(changes(edges.function)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(counts)], strict=False):
        if counts[first:stop].any():
            its = (column[first:stop].tolist() for column in (edges.edge, counts))
            yield FunctionCounts(edges.key.item(first), *its)


def _edges(file: Object) -> CountedEdges:
    elf = Elf(file.path)
    if elf.build_id != file.build_id:
        raise BadInput(f"{file.path} was rebuilt after the profile was recorded", "record it again")
    return Probes(elf).edges()
