"""A part of a run: a span of time, some threads, some regions, or all three.

The HTML page computes the same figures, so the arithmetic is fixed here. Two steps are done once
for a run. `with_every_row_named` gives each row of the timeline a function, and a frame where there
are stacks. `block_factors` gives each block the numbers `keep` and `spread`. Then, for a part:

    weight(row)  = (the length that the row's span has in common with the part's) / (its length),
                   or 0 if the part names threads or regions and the row is in none of them
    amount(rows) = the sum of weight(row) * row.joules, and likewise for CPU time and samples

    program      = amount(all rows)
    thread       = amount(the rows that name it), and likewise a region, a function and a frame
    kept(block)  = keep(block) * amount(the rows that name it)
    block        = kept(block) + spread(block) * (its function - the sum of kept over that function)
    instruction  = its joules in the whole run * block / (its block's joules in the whole run)

A region's part takes in the regions inside it. Samples are rounded last. Inclusive figures, lines
and files follow from frames and instructions as they do in a whole run. Counts are left whole.
Only samples have times, so a part has no traced joules.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from greencc.base.arrays import group, ratio, sum_by
from greencc.profile.columns import NONE, Table
from greencc.profile.model import Activity, Frame, Function, Run

UNPLACED = "[unplaced]"
"""Stands for the code of the rows that name none. It has energy only in a part."""
_AMOUNTS = ("samples", "cpu_seconds", "joules")
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Part:
    from_seconds: float = 0.0
    to_seconds: float = math.inf
    threads: tuple[int, ...] | None = None
    """Positions among the run's threads, or None for all. NONE is the time that was not sampled."""
    regions: tuple[int, ...] | None = None
    """Likewise, with those inside them. NONE is what lies outside every region."""


class BlockFactors(NamedTuple):
    keep: np.ndarray
    """The part of the joules sampled in a block that stays there."""
    spread: np.ndarray
    """Its share of the rest of its function's. That is for blocks that the samples missed."""


def weights(rows: Table[Activity], part: Part) -> np.ndarray:
    found = overlaps(rows.column("start_seconds"), rows.column("end_seconds"), part)
    for name, chosen in (("thread", part.threads), ("region", part.regions)):
        if chosen is not None:
            found *= np.isin(rows.column(name), chosen)
    return found


def overlaps(starts: np.ndarray, ends: np.ndarray, part: Part) -> np.ndarray:
    """Return how much of each span lies in the part's, from 0 to 1."""
    common = np.minimum(ends, part.to_seconds) - np.maximum(starts, part.from_seconds)
    return ratio(common.clip(0), ends - starts)


def run_seconds(run: Run) -> float:
    """Return when the timeline ends. For repeats, that is when the longest did."""
    return float(run.timeline.column("end_seconds").max(initial=0))


def span_seconds(run: Run) -> float:
    return run.timeline[0].end_seconds - run.timeline[0].start_seconds


def wall_seconds(run: Run, part: Part) -> float:
    """Return how much of the part's time was recorded. That is less than all if it has pauses.

    The timeline does not mark those, so they are taken to lie evenly in the spans with no activity.
    """
    rows, recorded, end = run.timeline, run.totals.wall_seconds, run_seconds(run)
    length = max(min(part.to_seconds, end) - part.from_seconds, 0)
    if recorded >= end * (1 - _ROUNDING):
        return length
    rows = rows.take(rows.column("joules") + rows.column("cpu_seconds") > 0)
    spans = rows.take(group(rows.column("start_seconds").view("i8")).first)
    starts, ends = spans.column("start_seconds"), spans.column("end_seconds")
    busy, busy_here = (
        float(sum(ends - starts)),
        float(overlaps(starts, ends, part) @ (ends - starts)),
    )
    if busy >= recorded:
        return recorded * busy_here / (busy or 1)
    return busy_here + (recorded - busy) * (length - busy_here) / (end - busy)


def joules_bounds(rows: Table[Activity], part: Part) -> tuple[float, float]:
    """Return the part's joules without the spans that its ends cut, and with the whole of those."""
    shares, joules = weights(rows, part), rows.column("joules")
    return float(joules[shares > 1 - _ROUNDING].sum()), float(joules[shares > _ROUNDING].sum())


def with_every_row_named(run: Run) -> Run:
    """Return the run with UNPLACED as its last function, and as its last frame if it has stacks."""
    function, frame = len(run.functions), len(run.frames)
    named, rows = run.timeline.column("function") != NONE, run.timeline
    rows = rows.replace(function=np.where(named, rows.column("function"), function))
    frames = run.frames
    if frames:
        rows = rows.replace(frame=np.where(named, rows.column("frame"), frame))
        frames = [*frames, Frame(frame, None, function, None, None, 0, 0.0)]
    functions = [*run.functions, Function(function, None, UNPLACED)]
    return replace(run, functions=functions, frames=frames, timeline=rows)


def block_factors(run: Run) -> BlockFactors:
    """Over all parts, each block then gets the same share of its function as in the whole run."""
    owners, count, rows = run.blocks.column("function"), len(run.functions), run.timeline
    whole, joules = run.blocks.column("joules"), rows.column("joules")
    in_timeline = _sums(rows.column("function"), joules, count)
    due = whole * ratio(in_timeline, sum_by(owners, whole, count))[owners]
    sampled = _sums(rows.column("block"), joules, len(owners))
    lacking = np.where(due - sampled > _ROUNDING * due, due - sampled, 0)
    spread = ratio(lacking, sum_by(owners, lacking, count)[owners])
    return BlockFactors(ratio(due, sampled).clip(0, 1), spread)


def _sums(names: np.ndarray, amounts: np.ndarray, count: int) -> np.ndarray:
    """Add up by the rows of another table. Those are none if that table was not read."""
    return np.bincount(names + 1, amounts, count + 1)[1 : count + 1].astype(float, copy=False)


def narrowed(run: Run, part: Part) -> Run:
    """Return a run that has a timeline, with the part's joules, times and samples.

    Its timeline has the part's rows alone, cut to the part's ends.
    """
    run = with_every_row_named(run)
    rows, shares = run.timeline, weights(run.timeline, part)
    amounts = {name: rows.column(name) * shares for name in _AMOUNTS}

    def by(key: str, table: str) -> dict[str, np.ndarray]:
        count = len(getattr(run, table))
        sums = {name: _sums(rows.column(key), its, count) for name, its in amounts.items()}
        return sums | {"samples": sums["samples"].round().astype(int)}

    result = replace(run)
    for key in ("thread", "region", "function", "frame"):
        old, sums = getattr(run, f"{key}s"), by(key, f"{key}s")
        names = [name for name in sums if old and hasattr(old[0], name)]
        values = zip(old, *(sums[name].tolist() for name in names), strict=True)
        setattr(
            result,
            f"{key}s",
            [replace(row, **dict(zip(names, its, strict=True))) for row, *its in values],
        )

    for function in result.functions:
        function.traced_joules = 0.0

    (keep, spread), owners = block_factors(run), run.blocks.column("function")
    blocks, functions = by("block", "blocks"), by("function", "functions")["joules"]
    kept = keep * blocks["joules"]
    joules = kept + spread * (functions - sum_by(owners, kept, len(functions))).clip(0)[owners]
    of_joules = ratio(joules, run.blocks.column("joules"))
    of_samples = ratio(blocks["samples"], run.blocks.column("samples"))
    result.blocks = run.blocks.replace(
        samples=blocks["samples"], joules=joules, traced_joules=np.zeros(len(joules))
    )
    code, homes = run.instructions, run.instructions.column("block")
    result.instructions = code.replace(
        samples=(code.column("samples") * of_samples[homes]).round().astype(int),
        joules=code.column("joules") * of_joules[homes],
    )
    result.inclusive_lines, result.shares = run.inclusive_lines[:0], []
    result.timeline = rows.replace(
        start_seconds=rows.column("start_seconds").clip(part.from_seconds),
        end_seconds=rows.column("end_seconds").clip(None, part.to_seconds),
        **amounts | {"samples": amounts["samples"].round().astype(int)},
    ).take(shares > 0)
    result.totals = replace(
        run.totals,
        wall_seconds=wall_seconds(run, part),
        program_joules=float(amounts["joules"].sum()),
        cpu_seconds=float(amounts["cpu_seconds"].sum()),
    )
    return result
