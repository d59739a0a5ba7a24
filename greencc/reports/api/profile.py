"""`greencc.load`, and the profile that it returns."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

from greencc.base.arrays import group
from greencc.profile.columns import NONE
from greencc.profile.folder import newest
from greencc.profile.part import with_every_row_named
from greencc.profile.selection import Selection
from greencc.profile.store import read_profile
from greencc.profile.units import region_path
from greencc.reports import part_summary
from greencc.reports.api import rows
from greencc.reports.listings import LISTINGS
from greencc.reports.rows import Row, values_of
from greencc.reports.view import View, view

_Row = TypeVar("_Row", bound=tuple[Any, ...])


@dataclass(frozen=True, eq=False)
class Profile:
    """The figures of `greencc report`. Each table is a tuple of named tuples, made on first use.

    `pandas.DataFrame(profile.functions)` gives a table with its columns' names.
    """

    command: tuple[str, ...]
    basis: str
    """Of the total: "measured" or "modelled". A row's joules are apportioned from that total."""
    meter: str
    total_joules: float
    """The whole run's, with idle power, other processes and probes."""
    program_joules: float
    """What the functions, lines and threads add up to."""
    model_range_joules: tuple[float, float] | None
    """How far off a modelled `program_joules` may be."""
    wall_seconds: float
    cpu_seconds: float
    exit_code: int | None
    part: str | None
    """Names the part of the run that was loaded. Counts are still those of the whole run."""
    warnings: tuple[str, ...]
    _view: View = field(repr=False)

    @cached_property
    def functions(self) -> tuple[rows.Function, ...]:
        return self._listing(rows.Function, "function")

    @cached_property
    def lines(self) -> tuple[rows.Line, ...]:
        return self._listing(rows.Line, "line")

    @cached_property
    def files(self) -> tuple[rows.File, ...]:
        return self._listing(rows.File, "file")

    @cached_property
    def causes(self) -> tuple[rows.Cause, ...]:
        return self._listing(rows.Cause, "cause")

    @cached_property
    def reasons(self) -> tuple[rows.Reason, ...]:
        return self._listing(rows.Reason, "reason")

    @cached_property
    def blocks(self) -> tuple[rows.Block, ...]:
        return self._listing(rows.Block, "block")

    @cached_property
    def calls(self) -> tuple[rows.Call, ...]:
        return self._listing(rows.Call, "call")

    @cached_property
    def threads(self) -> tuple[rows.Thread, ...]:
        """A row for each thread. The report's rows for processes are left out, so these add up."""
        found = LISTINGS["thread"].rows_of(self._view)
        return _table(rows.Thread, [row for row in found if row["kind"] == "thread"], self.basis)

    @cached_property
    def regions(self) -> tuple[rows.Region, ...]:
        return self._listing(rows.Region, "region")

    @cached_property
    def repeats(self) -> tuple[rows.Repeat, ...]:
        return self._listing(rows.Repeat, "repeat")

    @cached_property
    def ranks(self) -> tuple[rows.Rank, ...]:
        return self._listing(rows.Rank, "rank")

    @cached_property
    def power(self) -> tuple[rows.Power, ...]:
        """The meter's readings over the whole of the first run. A model has none."""
        return tuple(
            rows.Power(s.start_seconds, s.end_seconds, s.domain, s.socket, s.joules, "measured")
            for s in self._view.run.power
        )

    @cached_property
    def timeline(self) -> tuple[rows.Activity, ...]:
        """The program's energy over time. It is empty in a profile of format 1."""
        run = with_every_row_named(self._view.run)
        groups = group(
            run.timeline.column("start_seconds").view("i8"),
            *map(run.timeline.column, ("thread", "region", "function")),
        )
        first = run.timeline.take(groups.first)

        def named(key: str, names: Iterable[object]) -> list[Any]:
            by_position = dict(enumerate(names)) | {NONE: None}
            return [by_position[position] for position in first.column(key).tolist()]

        columns = [
            *map(first.values, ("start_seconds", "end_seconds")),
            named("thread", (thread.tid or None for thread in run.threads)),
            named("region", (region_path(run, region.id) for region in run.regions)),
            named("function", (function.name for function in run.functions)),
            *(groups.sum(run.timeline.column(key)).tolist() for key in ("cpu_seconds", "joules")),
            [self.basis] * len(first),
        ]
        return tuple(starmap(rows.Activity, zip(*columns, strict=True)))

    def _listing(self, row_type: type[_Row], by: str) -> tuple[_Row, ...]:
        return _table(row_type, LISTINGS[by].rows_of(self._view), self.basis)


def _table(row_type: type[_Row], found: Sequence[Row], basis: str) -> tuple[_Row, ...]:
    keys: Mapping[str, object] = row_type.__annotations__
    columns = ([basis] * len(found) if key == "basis" else values_of(found, key) for key in keys)
    return tuple(starmap(row_type, zip(*columns, strict=True)))


def _words(given: object) -> list[str]:
    """An option that may be repeated takes one value or several."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(map(str, given))
    return [] if given is None else [str(given)]


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    domain: str | None = None,
    per: str | float | None = None,
    from_seconds: float | None = None,
    to_seconds: float | None = None,
    thread: int | str | Iterable[int | str] | None = None,
    region: str | Iterable[str] | None = None,
) -> Profile:
    """Read a stored profile: the newest under `.greencc/`, unless one is named.

    The keywords are the options of `greencc report`. A file or an option that cannot be used
    raises `greencc.GreenccError`.
    """
    stored = read_profile(newest() if path is None else Path(path))
    selection = Selection(from_seconds, to_seconds, _words(thread), _words(region))
    shown = view(stored, domain, None if per is None else str(per), selection)
    totals = shown.run.totals
    return Profile(
        command=tuple(stored.command),
        basis=str(stored.basis),
        meter=stored.meter,
        total_joules=totals.total_joules,
        program_joules=totals.program_joules,
        model_range_joules=stored.model.range_of(totals.program_joules) if stored.model else None,
        wall_seconds=totals.wall_seconds,
        cpu_seconds=totals.cpu_seconds,
        exit_code=totals.exit_code,
        part=part_summary.name(shown),
        warnings=tuple(map(str, shown.profile.warnings)),
        _view=shown,
    )
