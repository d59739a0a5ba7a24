"""From profiles to a series for each test: points in order, their steps, and any creep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean, median

from greencc.analysis.gate.ruling import may_have_moved
from greencc.analysis.trend.readings import Figure, Reading, profiles_by_test, read
from greencc.analysis.trend.shifts import FEWEST_NOISY_POINTS, Shifts, find_shifts
from greencc.base.errors import BadInput, BadUsage
from greencc.base.notices import Notice
from greencc.base.statistics import margin
from greencc.profile.header import Commit

_HASH_DIGITS = 8


@dataclass(frozen=True)
class Settings:
    least_change: float
    figure: Figure | None = None
    per: str | None = None
    allow_mismatch: bool = False


@dataclass(frozen=True)
class Point:
    """The profiles of one commit, or one profile that has no clean commit."""

    readings: list[Reading]
    repeats: list[float]

    @property
    def commit(self) -> Commit | None:
        return self.readings[0].commit

    @property
    def label(self) -> str:
        return _label(self.readings[0])

    @property
    def time(self) -> float:
        return self.commit.committed_at if self.commit else self.readings[0].started_at

    @property
    def joules(self) -> float:
        return fmean(self.repeats)

    @property
    def margin_joules(self) -> float | None:
        return margin(self.repeats) if len(self.repeats) > 1 else None


@dataclass(frozen=True)
class Stretch:
    """Points that can be compared with each other."""

    points: list[Point]
    shifts: Shifts
    broken_by: str | None
    """What sets it apart from the stretch before."""
    covered_share: float | None
    """For counts: their code's share of the energy."""

    def cumulative(self, at: int) -> float:
        return self.points[at].joules / self.points[0].joules - 1


@dataclass(frozen=True)
class Series:
    name: str
    figure: Figure
    basis: str
    unit: str | None
    stretches: list[Stretch]


@dataclass(frozen=True)
class Trend:
    series: list[Series]
    least_change: float
    warnings: list[Notice]


def find_trend(paths: Sequence[Path], settings: Settings) -> Trend:
    tests: dict[str, list[Reading]] = defaultdict(list)
    warnings: list[Notice] = []
    for test, files in profiles_by_test(paths).items():
        for file in files:
            try:
                for benchmark, reading in read(file, settings.per):
                    _require_usable(reading, settings)
                    tests["/".join(filter(None, (test, benchmark)))].append(reading)
            except (BadInput, BadUsage) as error:
                if file in paths and not file.exists():
                    raise
                warnings.append(Notice.because("left-out", f"{file} is left out", error))
    if not tests:
        raise BadInput(f"no profile can be used: {warnings[0].cause}", warnings[0].remedy)
    order = _ancestry([reading for readings in tests.values() for reading in readings])
    series = [
        _series(name, sorted(readings, key=lambda r: _position(r, order)), settings, warnings)
        for name, readings in sorted(tests.items())
    ]
    return Trend(series, settings.least_change, list(dict.fromkeys(warnings)))


def _require_usable(reading: Reading, settings: Settings) -> None:
    if reading.status and not settings.allow_mismatch:
        cause = f"its run failed with exit status {reading.status}"
        raise BadInput(cause, "add --allow-mismatch to keep it")
    if reading.partial and not settings.allow_mismatch:
        cause = "it covers a window of time, and not a fixed amount of work"
        raise BadInput(cause, "follow a unit of work with --per FUNCTION or --per REGION")
    if (figure := settings.figure or Figure.TIMED) not in reading.joules:
        raise BadInput(f"it has no {figure} figure", "record it again, or choose another --figure")


def _ancestry(readings: list[Reading]) -> dict[str, tuple[int, int]]:
    """Return each commit's time and depth, raised to follow those of its known parents.

    A rebase gives many commits the same second, and clocks disagree.
    """
    commits = {reading.commit.hash: reading.commit for reading in readings if reading.commit}
    order: dict[str, tuple[int, int]] = {}
    for first in commits:
        pending = [first]
        while pending:
            commit = commits[pending[-1]]
            if unseen := [p for p in commit.parents if p in commits and p not in order]:
                order[unseen[0]] = 0, 0  # so that a damaged profile cannot make a cycle
                pending.append(unseen[0])
                continue
            after = [(order[p][0], order[p][1] + 1) for p in commit.parents if p in order]
            order[pending.pop()] = max([(commit.committed_at, 0), *after])
    return order


def _position(
    reading: Reading, order: dict[str, tuple[int, int]]
) -> tuple[float, int, bool, float]:
    if commit := reading.commit:
        return *order[commit.hash], bool(commit.dirty), reading.started_at
    return reading.started_at, 0, False, reading.started_at


def _label(reading: Reading) -> str:
    if commit := reading.commit:
        return commit.hash[:_HASH_DIGITS] + "+" * bool(commit.dirty)
    return reading.path.stem


def _series(
    name: str, readings: list[Reading], settings: Settings, warnings: list[Notice]
) -> Series:
    figure = settings.figure or next(f for f in Figure if all(f in r.joules for r in readings))
    groups: list[tuple[str | None, list[Reading]]] = [(None, readings[:1])]
    prefix = f"{name}: " * bool(name)
    for before, after in pairwise(readings):
        old, new = before.facts[figure], after.facts[figure]
        differences = (
            f"the {k} changed from {old[k]} to {new[k]}" for k in old if old[k] != new[k]
        )
        cause = next(differences, None)
        if cause and not settings.allow_mismatch:
            groups.append((cause, []))
            said = f"{prefix}The series breaks at {_label(after)}, where {cause}"
            warnings.append(Notice("series-broken", said, "Add --allow-mismatch to join it", name))
        elif cause:
            said = f"{prefix}The series is joined at {_label(after)}, although {cause}"
            warnings.append(Notice("series-joined", said, subject=name))
        groups[-1][1].append(after)
    stretches = [_stretch(group, figure, cause, settings.least_change) for cause, group in groups]
    if any(stretch.shifts.noise is None and stretch.points[1:] for stretch in stretches):
        said = f"{prefix}Under {FEWEST_NOISY_POINTS} noisy points cannot show a step or a creep"
        remedy = "Record more commits, or use `run --tracer simulate`"
        warnings.append(Notice("too-few-points", said, remedy, name))
    basis = " and ".join(dict.fromkeys(reading.basis for reading in readings))
    if figure == Figure.SIMULATED:
        basis = "counted"
    return Series(name, figure, basis, readings[0].unit, stretches)


def _stretch(readings: list[Reading], figure: Figure, cause: str | None, least: float) -> Stretch:
    points = list(_points(readings, figure))
    share = None
    if figure == Figure.COUNTS:
        # One scale serves all points, so that timing adds no noise.
        scale = median(
            max(fmean(r.joules[Figure.TIMED]) - r.library_joules, 0) / fmean(r.joules[figure])
            for r in readings
        )
        levels = _library_levels(points, scale, least)
        points = [
            replace(point, repeats=[libraries + scale * joules for joules in point.repeats])
            for point, libraries in zip(points, levels, strict=True)
        ]
        share = 1 - levels[0] / points[0].joules
    shifts = find_shifts([point.repeats for point in points], least, figure == Figure.TIMED)
    return Stretch(points, shifts, cause, share)


def _library_levels(points: list[Point], scale: float, least: float) -> list[float]:
    """Hold libraries at their median, and start anew where work moved into or out of them."""
    sampled = [fmean(reading.library_joules for reading in point.readings) for point in points]
    starts = [0]
    for at in range(1, len(points)):
        counted = scale * (points[at].joules - points[at - 1].joules)
        before, after = sampled[at - 1 : at + 1]
        is_step = abs(counted) > least * (before + scale * points[at - 1].joules)
        if is_step and (
            may_have_moved(counted, after - before, before)
            or may_have_moved(-counted, before - after, after)
        ):
            starts.append(at)
    runs = (sampled[start:end] for start, end in pairwise([*starts, len(points)]))
    return [level for run in runs for level in [median(run)] * len(run)]


def _points(readings: list[Reading], figure: Figure) -> Iterator[Point]:
    def code(reading: Reading) -> object:
        return reading.commit.hash if reading.commit and not reading.commit.dirty else reading.path

    for _, same in groupby(readings, code):
        group = list(same)
        yield Point(group, [joules for reading in group for joules in reading.joules[figure]])
