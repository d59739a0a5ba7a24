"""When runs were measuring, and what their meters showed, on the epoch's clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from greencc.profile.model import MOST_POWER_SPANS, Power, Run


class TimeSpan(NamedTuple):
    start: float
    end: float


def union(spans: Iterable[TimeSpan]) -> list[TimeSpan]:
    joined: list[TimeSpan] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end:
            joined[-1] = TimeSpan(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def spans_of(run: Run, origin: float = 0.0) -> list[TimeSpan]:
    """In seconds after `origin`. Without a meter's rows, a run is taken to have had no pause."""
    zero = run.totals.started_at - origin
    rows = {TimeSpan(zero + row.start_seconds, zero + row.end_seconds) for row in run.power}
    return union(rows or [TimeSpan(zero, zero + run.totals.wall_seconds)])


def seconds_covered(runs: Sequence[Run]) -> float:
    """How long at least one of them was measuring."""
    origin = runs[0].totals.started_at
    spans = union(span for run in runs for span in spans_of(run, origin))
    return sum(span.end - span.start for span in spans)


def shared_meter(runs: Sequence[Run], origin: float) -> list[Power]:
    """The rows of a meter that all these runs read, with no moment taken twice.

    The longest run is taken whole, so that as little as possible rests on a part of a row.
    """
    taken: list[TimeSpan] = []
    rows = []
    for run in sorted(runs, key=lambda run: -run.totals.wall_seconds):
        zero = run.totals.started_at - origin
        for row in run.power:
            whole = TimeSpan(zero + row.start_seconds, zero + row.end_seconds)
            for start, end in _outside(whole, taken):
                joules = row.joules * (end - start) / (whole.end - whole.start)
                rows.append(replace(row, start_seconds=start, end_seconds=end, joules=joules))
        taken = union([*taken, *spans_of(run, origin)])
    return sorted(rows, key=lambda row: row.start_seconds)


def _outside(span: TimeSpan, taken: Sequence[TimeSpan]) -> Iterator[TimeSpan]:
    start = span.start
    for gap_end, next_start in [*taken, (span.end, span.end)]:
        if start < (end := min(gap_end, span.end)):
            yield TimeSpan(start, end)
        start = max(start, next_start)


def add_meters(meters: Sequence[Sequence[Power]]) -> list[Power]:
    """The sum of several nodes' rows, by domain and socket, over common spans."""
    edges = np.unique([(row.start_seconds, row.end_seconds) for rows in meters for row in rows])
    if len(edges) > MOST_POWER_SPANS:
        edges = np.linspace(edges[0], edges[-1], MOST_POWER_SPANS + 1)
    series = defaultdict(list)
    for node, rows in enumerate(meters):
        for row in rows:
            series[node, row.domain, row.socket].append(row)
    sums: dict[tuple[str, int | None], np.ndarray] = defaultdict(lambda: np.zeros(len(edges) - 1))
    for (_, domain, socket), rows in series.items():
        times = [time for row in rows for time in (row.start_seconds, row.end_seconds)]
        so_far = np.cumsum([joules for row in rows for joules in (0, row.joules)])
        sums[domain, socket] += np.diff(np.interp(edges, times, so_far))
    return [
        Power(float(edges[span]), float(edges[span + 1]), domain, socket, float(joules[span]))
        for span in np.flatnonzero(sum(sums.values())).tolist()
        for (domain, socket), joules in sums.items()
    ]
