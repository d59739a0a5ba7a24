"""Keeps a timeline within its limits, and lays several on one set of spans."""

import math
from collections.abc import Sequence

import numpy as np

from greencc.base.arrays import changes, group, ranges, ratio
from greencc.profile import model
from greencc.profile.columns import NONE, Table
from greencc.profile.model import Activity

_SHORTEST_SPAN_SECONDS = 0.002
_KEYS = ("thread", "region", "function", "frame")
_AMOUNTS = ("samples", "cpu_seconds", "joules")
_ROUNDING = 1e-9  # of a span


def span_edges(seconds: float) -> np.ndarray:
    """Return the edges of the equal spans that a run of this length is cut into."""
    spans = math.ceil(min(seconds / _SHORTEST_SPAN_SECONDS, model.MOST_TIMELINE_SPANS))
    return np.linspace(0, seconds, max(spans, 1) + 1)


def ranks_in_span(spans: np.ndarray, joules: np.ndarray) -> np.ndarray:
    """Return each row's place among those of its span, from 0 for the costliest."""
    order, places = np.lexsort((-joules, spans)), np.arange(len(spans))
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(places * changes(spans[order]))
    return ranks


def laid_out(rows: Table[Activity], edges: np.ndarray, spans: np.ndarray) -> Table[Activity]:
    """Put each row in a span, add up those that are alike, and fold the cheapest of a full span."""
    folds = {model.MOST_SPAN_ROWS: ("function", "frame"), 2 * model.MOST_SPAN_ROWS: _KEYS}
    rows, spans = _added(rows, spans)
    for most, dropped in folds.items():
        if (over := ranks_in_span(spans, rows.column("joules")) >= most).any():
            blanks = {name: np.where(over, NONE, rows.column(name)) for name in dropped}
            rows, spans = _added(rows.replace(**blanks), spans)
    rows = rows.replace(start_seconds=edges[spans], end_seconds=edges[spans + 1])
    order = spans.argsort(kind="stable")
    return rows.take(order[np.any([rows.column(name)[order] > 0 for name in _AMOUNTS], axis=0)])


def _added(rows: Table[Activity], spans: np.ndarray) -> tuple[Table[Activity], np.ndarray]:
    groups = group(spans, *map(rows.column, _KEYS))
    sums = {name: groups.sum(rows.column(name)) for name in _AMOUNTS}
    return rows.take(groups.first).replace(**sums), spans[groups.first]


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
