"""Adds runs together, and scales them: for repeats, ranks, domains and units of work."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from greencc.base.arrays import Groups, appended, group, ratio
from greencc.base.errors import BadUsage, Broken
from greencc.base.notices import Notice, distinct
from greencc.profile.columns import NONE, Table
from greencc.profile.model import BY_COLUMN, REFERENCES, TABLES, Domain, Profile, Run
from greencc.profile.timeline import add_timelines, rescaled

APPORTIONED = ("joules", "traced_joules")
_COUNTS = (
    "calls",
    "instructions",
    "counted_instructions",
    "count",
    "traced",
    "entries",
    "iterations",
)
_EVENTS = (
    *("l1_misses", "last_level_misses", "mispredictions", "system_calls", "page_faults"),
    *("wakeups", "context_switches"),
)
_TIMES = ("seconds", "cpu_seconds", "wall_seconds", "traced_seconds")

# What makes two rows of a table the same.
_IDENTITIES: dict[str, Callable[[Any], Hashable]] = {
    "objects": lambda row: row.build_id or row.path,
    "functions": attrgetter("object", "address", "name"),
    "imports": attrgetter("object", "address"),
    "sources": attrgetter("path"),
    "threads": attrgetter("pid", "tid"),
    "regions": attrgetter("parent", "name"),
    "frames": attrgetter("parent", "function", "file", "line"),
    "simulated": attrgetter("function", "file", "line", "user_file", "user_line", "called"),
    "benchmarks": attrgetter("name"),
    "domains": attrgetter("name"),
    "shares": attrgetter("domain", "kind", "row"),
}
_KEY_COLUMNS = {
    "blocks": ("function", "address"),
    "instructions": ("block", "address"),
    "inclusive_lines": ("file", "line"),
}


@cache
def _amounts(row_type: type) -> list[str]:
    """The fields of a row that add up."""
    return [
        n
        for n in row_type.__annotations__
        if n in (*_COUNTS, *_EVENTS, *_TIMES, "samples", "joules") or "_joules" in n
    ]


def _add(into: Any, row: Any) -> None:
    for name in _amounts(row.__class__):
        if (value := getattr(row, name)) is not None:
            setattr(into, name, (getattr(into, name) or 0) + value)


def add_runs(runs: Sequence[Run], same_tasks: bool = False) -> Run:
    """One run with the sum of these. Code is matched by build and address; power is left out.

    With `same_tasks`, as in repeats, threads are matched by the order in which they started, and
    the timelines start together. Without, each timeline starts when its run did.
    """
    total = Run(replace(runs[0].totals))
    for run in runs[1:]:
        _add(total.totals, run.totals)
        total.totals.exit_code = total.totals.exit_code or run.totals.exit_code
    positions: dict[Hashable, int] = {}
    moves: list[dict[str, Any]] = [{} for _ in runs]
    for number, (run, moved) in enumerate(zip(runs, moves, strict=True)):
        order = task_order(run)
        for table, identity in _IDENTITIES.items():
            references = {"row": ""} if table == "shares" else REFERENCES.get(table, {})
            rows, moved[table] = getattr(total, table), []
            for row in map(copy, getattr(run, table)):
                for name, target in references.items():
                    if (old := getattr(row, name)) is not None:
                        setattr(row, name, moved[target or row.kind][old])
                key = (table, identity(row))
                if table == "threads":
                    key = (table, order[row.pid, row.tid] if same_tasks else (number, key))
                moved[table].append(position := positions.setdefault(key, len(rows)))
                if position < len(rows):
                    _add(rows[position], row)
                    if table == "functions":
                        rows[position].inexact = rows[position].inexact or row.inexact
                else:
                    rows.append(row)
                    if hasattr(row, "id"):
                        row.id = position
    for table, keys in _KEY_COLUMNS.items():
        parts = [_moved(run, table, moved) for run, moved in zip(runs, moves, strict=True)]
        joined = Table.joined(parts)
        groups = group(*map(joined.column, keys))
        setattr(total, table, _summed(joined, groups))
        ends = np.cumsum([len(part) for part in parts])
        for moved, places in zip(moves, np.split(groups.of, ends), strict=False):
            moved[table] = places
    total.blocks = total.blocks.replace(id=np.arange(len(total.blocks)))
    starts = [run.totals.started_at for run in runs]
    if not same_tasks:
        total.totals.started_at = min(starts)
    if all(run.timeline for run in runs):  # a part would not add up to the whole
        timelines = [_moved(run, "timeline", its) for run, its in zip(runs, moves, strict=True)]
        delays = [0.0 if same_tasks else start - min(starts) for start in starts]
        total.timeline = add_timelines(timelines, delays)
    return total


def _moved(run: Run, table: str, moved: dict[str, Any]) -> Table[Any]:
    """Return a table that refers to the new positions of other tables' rows.

    It no longer refers to a table that was not read.
    """
    rows: Table[Any] = getattr(run, table)
    columns = {
        name: appended(moved[target], NONE).astype(np.int32)[
            rows.column(name) if len(moved[target]) else np.zeros(len(rows), int)
        ]
        for name, target in REFERENCES.get(table, {}).items()
    }
    return rows.replace(**columns)


def _summed(rows: Table[Any], groups: Groups) -> Table[Any]:
    sums = {}
    for name in _amounts(rows.row_type):
        values = rows.column(name)
        if rows.kinds[name].optional:
            sums[name] = np.where(groups.sum(values != NONE), groups.sum(values.clip(0)), NONE)
        else:
            sums[name] = groups.sum(values)
    return rows.take(groups.first).replace(**sums)


def task_order(run: Run) -> dict[tuple[int, int], tuple[int, int]]:
    """For each thread, the place of its process among the run's, and its place in that."""
    processes = groupby(sorted((thread.pid, thread.tid) for thread in run.threads), itemgetter(0))
    return {
        task: (process, thread)
        for process, (_, tasks) in enumerate(processes)
        for thread, task in enumerate(tasks)
    }


def divided(run: Run, by: float, whole_counts: bool) -> Run:
    """Every amount over `by`. Samples are the evidence behind a figure, and stay as they are."""

    def divide(row: Any) -> Any:
        changes = {}
        for name in _amounts(row.__class__):
            if name != "samples" and (value := getattr(row, name)) is not None:
                changes[name] = (
                    round(value / by) if whole_counts and name in _COUNTS else value / by
                )
        return replace(row, **changes)

    def divide_columns(rows: Table[Any]) -> Table[Any]:
        changes = {}
        for name in (name for name in _amounts(rows.row_type) if name != "samples"):
            values = rows.column(name)
            changes[name] = np.where(values == NONE, NONE, values / by)
            if whole_counts and name in _COUNTS:
                changes[name] = changes[name].round().astype(np.int64)
        return rows.replace(**changes)

    tables: dict[str, Any] = {
        name: divide_columns(rows) if name in BY_COLUMN else list(map(divide, rows))
        for name in TABLES
        if name != "power"
        for rows in [getattr(run, name)]
    }
    return Run(divide(run.totals), power=run.power, **tables)


def mean_run(profile: Profile) -> Run:
    """The only run, or the mean of the repeats with the first one's power over time."""
    runs = profile.runs
    if len(runs) == 1:
        return runs[0]
    return replace(
        divided(add_runs(runs, same_tasks=True), len(runs), whole_counts=True), power=runs[0].power
    )


def in_domain(profile: Profile, name: str) -> Profile:
    """The profile with one domain's joules in place of the total's.

    A function's part of the domain is divided among its blocks as its part of the total was.
    """
    known = [domain.name for domain in profile.runs[0].domains]
    if name not in known:
        measured = any(span.domain == name for span in profile.runs[0].power)
        cause = (
            f"{name} energy is never given to code" if measured else f"there is no {name} domain"
        )
        remedy = f"choose from {', '.join(known)}" if known else "a modelled total has none"
        raise BadUsage(f"{cause} in this profile", remedy)
    runs = [_run_in_domain(run, name) for run in profile.runs]
    totals = runs[0].totals
    idle = profile.idle and replace(profile.idle, watts=totals.idle_joules / totals.wall_seconds)
    ranks = [replace(row, joules=row.joules_by_domain[name]) for row in profile.ranks]
    return replace(profile, domains=[name], idle=idle, runs=runs, ranks=ranks)


def _run_in_domain(run: Run, name: str) -> Run:
    result = divided(run, 1, whole_counts=True)
    (domain,) = (domain for domain in run.domains if domain.name == name)
    for amount in _amounts(Domain):
        setattr(result.totals, amount, getattr(domain, amount))
    for share in run.shares:
        if share.domain == name:
            getattr(result, share.kind)[share.row].joules = share.joules

    def joules(its: Run, key: str) -> np.ndarray:
        return np.array([row.joules for row in getattr(its, f"{key}s")])

    keys = "thread", "region", "function"
    factors = {key: ratio(joules(result, key), joules(run, key)) for key in keys}
    by_function = factors["function"].tolist()
    by_block = factors["function"][run.blocks.column("function")]
    result.blocks = scaled(run.blocks, by_block)
    result.instructions = scaled(run.instructions, by_block[run.instructions.column("block")])
    if run.timeline:
        result.timeline = rescaled(run.timeline, domain.program_joules, factors)
    for function, factor in zip(result.functions, by_function, strict=True):
        function.traced_joules *= factor
    for frame in result.frames:
        frame.joules *= by_function[frame.function]
    result.inclusive_lines = run.inclusive_lines[:0]  # they span functions, so no one ratio fits
    return result


def scaled(rows: Table[Any], factors: np.ndarray | float) -> Table[Any]:
    """Return a table with its apportioned joules multiplied."""
    names = (name for name in APPORTIONED if name in rows.kinds)
    return rows.replace(**{name: rows.column(name) * factors for name in names})


def require_same_meter(earlier: str, later: str) -> None:
    if earlier != later:
        raise Broken(
            f"the meter changed from {earlier} to {later} between runs", "name one with --meter"
        )


def as_repeats(profiles: Sequence[Profile]) -> Profile:
    """Return one profile that holds the runs of all these."""
    for profile in profiles:
        require_same_meter(profiles[0].meter, profile.meter)
    runs = [run for profile in profiles for run in profile.runs]
    return replace(profiles[0], runs=runs, warnings=distinct_warnings(profiles))


def distinct_warnings(profiles: Iterable[Profile]) -> list[Notice]:
    return distinct(notice for profile in profiles for notice in profile.warnings)
