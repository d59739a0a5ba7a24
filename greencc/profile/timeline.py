"""Keeps a timeline within its limits, lays several on one set of spans, and rescales one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from greencc.base.arrays import appended, changes, group, ranges, ratio, sum_by
from greencc.profile import model
from greencc.profile.columns import NONE, Table
from greencc.profile.model import Activity

_SHORTEST_SPAN_SECONDS = 0.002
_LEVELS = (("thread", "region"), ("function", "frame"), ("block",))
_KEYS = [name for level in _LEVELS for name in level]
_AMOUNTS = ("samples", "cpu_seconds", "joules")
_ROUNDING = 1e-9  # of a span
_FITTING_ROUNDS = 100


def span_edges(seconds: float) -> np.ndarray:
    """Return the edges of the equal spans that a run of this length is cut into."""
    spans = math.ceil(min(seconds / _SHORTEST_SPAN_SECONDS, model.MOST_TIMELINE_SPANS))
    return np.linspace(0, seconds, max(spans, 1) + 1)


def beyond(most: int, spans: np.ndarray, joules: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Return, for each row, whether its keys are outside the `most` costliest of its span."""
    if np.bincount(spans).max(initial=0) <= most:
        return np.zeros(len(spans), bool)
    groups = group(spans, *keys)
    spans = spans[groups.first]
    order, places = np.lexsort((-groups.sum(joules), spans)), np.arange(len(spans))
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(places * changes(spans[order]))
    outside: np.ndarray = ranks[groups.of] >= most
    return outside


def laid_out(rows: Table[Activity], edges: np.ndarray, spans: np.ndarray) -> Table[Activity]:
    """Put each row in a span, add up those that are alike, and fold the cheapest of a full span."""
    kept = np.any([rows.column(name) > 0 for name in _AMOUNTS], axis=0)
    kept[spans.argmax()] = True  # so that the last row ends when the run does
    rows, spans, keys = rows.take(kept), spans[kept], list[str]()
    for level in _LEVELS:
        finer, keys = _KEYS[len(keys) :], [*keys, *level]
        over = beyond(model.MOST_SPAN_ROWS, spans, rows.column("joules"), *map(rows.column, keys))
        rows = rows.replace(**{name: np.where(over, NONE, rows.column(name)) for name in finer})
    groups = group(spans, *map(rows.column, _KEYS))
    sums = {name: groups.sum(rows.column(name)) for name in _AMOUNTS}
    rows, spans = rows.take(groups.first), spans[groups.first]
    rows = rows.replace(start_seconds=edges[spans], end_seconds=edges[spans + 1], **sums)
    return rows.take(spans.argsort(kind="stable"))


def add_timelines(timelines: Sequence[Table[Activity]], delays: Sequence[float]) -> Table[Activity]:
    """Return the sum of timelines that start after these delays, and refer to the same rows.

    A row's energy and time are divided among the new spans that it overlaps.
    """
    rows = Table.joined(timelines)
    shift = np.repeat(delays, [len(timeline) for timeline in timelines])
    starts, ends = rows.column("start_seconds") + shift, rows.column("end_seconds") + shift
    edges = span_edges(float(ends.max()))
    slack, inner = edges[1] * _ROUNDING, edges[1:-1]
    first = inner.searchsorted(starts + slack, "right")
    counts = (inner.searchsorted(ends - slack) - first).clip(0) + 1
    source, spans = np.arange(len(rows)).repeat(counts), ranges(first, counts)
    lengths = np.minimum(ends[source], edges[spans + 1]) - np.maximum(starts[source], edges[spans])
    lengths = lengths.clip(0)
    shares = ratio(lengths, np.bincount(source, lengths)[source], 1.0)
    middle = np.clip(inner.searchsorted((starts + ends) / 2), first, first + counts - 1)
    pieces = rows.take(source)
    pieces = pieces.replace(
        samples=pieces.column("samples") * (spans == middle[source]),
        cpu_seconds=pieces.column("cpu_seconds") * shares,
        joules=pieces.column("joules") * shares,
    )
    return laid_out(pieces, edges, spans)


def rescaled(
    rows: Table[Activity], joules: float, factors: Mapping[str, np.ndarray]
) -> Table[Activity]:
    """Return rows that add up to `joules`, by iterative proportional fitting.

    `factors` has, for some columns, what the sum of the rows with each value is multiplied by. The
    rows with no value take the rest. Where the columns conflict, the last one holds.
    """
    groups = group(*map(rows.column, factors))
    before, sums = groups.sum(rows.column("joules")), []
    for column, its in factors.items():
        names = rows.column(column)[groups.first] + 1
        due = sum_by(names, before, len(its) + 1) * appended(0, its)
        due[0] = max(joules - due.sum(), 0)
        sums.append((names, due))
    after = before.copy()
    for _ in range(_FITTING_ROUNDS):
        for names, due in sums:
            after *= ratio(due, sum_by(names, after, len(due)))[names]
    after *= joules / (after.sum() or 1)
    return rows.replace(joules=rows.column("joules") * ratio(after, before)[groups.of])
