"""Adds runs together, and scales them: for repeats, ranks, domains and units of work."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import fields, replace
from functools import cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from greencc.base.errors import BadUsage, Broken
from greencc.base.notices import Notice, distinct
from greencc.profile.model import REFERENCES, TABLES, Domain, Profile, Run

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
    "blocks": attrgetter("function", "address"),
    "instructions": attrgetter("block", "address"),
    "sources": attrgetter("path"),
    "threads": attrgetter("pid", "tid"),
    "regions": attrgetter("parent", "name"),
    "frames": attrgetter("parent", "function", "file", "line"),
    "simulated": attrgetter("function", "file", "line", "user_file", "user_line", "called"),
    "benchmarks": attrgetter("name"),
    "inclusive_lines": attrgetter("file", "line"),
    "domains": attrgetter("name"),
    "shares": attrgetter("domain", "kind", "row"),
}


@cache
def _amounts(row_type: type) -> list[str]:
    """The fields of a row that add up."""
    names = (field.name for field in fields(row_type))
    return [
        n
        for n in names
        if n in (*_COUNTS, *_EVENTS, *_TIMES, "samples", "joules") or "_joules" in n
    ]


def _add(into: Any, row: Any) -> None:
    for name in _amounts(row.__class__):
        if (value := getattr(row, name)) is not None:
            setattr(into, name, (getattr(into, name) or 0) + value)


def add_runs(runs: Sequence[Run], same_tasks: bool = False) -> Run:
    """One run with the sum of these. Code is matched by build and address; power is left out.

    With `same_tasks`, as in repeats, threads are matched by the order in which they started.
    """
    total = Run(replace(runs[0].totals))
    for run in runs[1:]:
        _add(total.totals, run.totals)
        total.totals.exit_code = total.totals.exit_code or run.totals.exit_code
    positions: dict[Hashable, int] = {}
    for number, run in enumerate(runs):
        moved: dict[str, list[int]] = {}
        order = _task_order(run)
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
                    rows.append(replace(row, id=position) if hasattr(row, "id") else row)
    return total


def _task_order(run: Run) -> dict[tuple[int, int], tuple[int, int]]:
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

    tables: dict[str, Any] = {
        table: [divide(row) for row in getattr(run, table)] for table in TABLES if table != "power"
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
    ratios = [
        new.joules / old.joules if old.joules else 0
        for new, old in zip(result.functions, run.functions, strict=True)
    ]
    for instruction in result.instructions:
        instruction.joules *= ratios[run.blocks[instruction.block].function]
    for block in result.blocks:
        block.joules *= ratios[block.function]
        block.traced_joules *= ratios[block.function]
    for function, ratio in zip(result.functions, ratios, strict=True):
        function.traced_joules *= ratio
    for frame in result.frames:
        frame.joules *= ratios[frame.function]
    result.inclusive_lines = []  # they span functions, so no one ratio fits
    return result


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
