"""What changed in each function and line."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from greencc.analysis.gate.costs import Costs, PerRepeat
from greencc.analysis.gate.edits import edits
from greencc.analysis.gate.matching import Matching
from greencc.base.words import Word
from greencc.profile.calls import Line

_Key = TypeVar("_Key")

# Standard errors. Rows are many, and this only chooses which to show.
_CLEAR = 4


class Presence(Word):
    """Of a test, a function or a line that ran on one side only."""

    NEW = "new"
    GONE = "gone"


@dataclass(frozen=True)
class Amount:
    """Mean joules."""

    before: float
    after: float
    error: float
    """The standard error of the change."""

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def clear(self) -> bool:
        return abs(self.change) > _CLEAR * self.error


_NOTHING = Amount(0, 0, 0)


@dataclass(frozen=True)
class Change:
    name: str | None
    """A function's. A line has none."""
    file: str | None
    line: int | None
    line_before: int | None
    status: Presence | None
    counted: Amount
    apportioned: Amount
    inclusive: bool = False
    """It is an edited line, and its joules include all that it called."""


class Changes:
    """Each list has the largest counted change first."""

    def __init__(self, before: Costs, after: Costs, matching: Matching) -> None:
        self._sides = before, after
        self._steps = before.joules_per_sample, after.joules_per_sample
        self.functions: list[Change] = []
        for old, new in _pairs(before.functions, after.functions, matching.functions):
            symbol = new or old
            assert symbol
            line = after.starts[new] if new else before.starts[symbol]
            place = symbol.name, symbol.file, line, before.starts[old] if old else None
            series = old and before.functions[old], new and after.functions[new]
            self.functions.append(Change(*place, *self._figures(*series)))
        self.lines: list[Change] = []
        for was, now in _pairs(before.lines, after.lines, matching.lines):
            file, line = now or was or ("", None)
            series = was and before.lines[was], now and after.lines[now]
            self.lines.append(Change(None, file, line, was and was[1], *self._figures(*series)))
        self.edited: set[Line] = set()
        self.edits: list[Change] = []
        """For each stretch of edited lines, its costliest line and the joules of all of them."""
        for olds, news in edits(before, after, matching.files):
            self.edited.update(news)
            if ran := [line for line in news if line in after.inclusive]:
                sums = _inclusive(before, olds), _inclusive(after, ran)
                costliest = max(ran, key=lambda line: sum(after.inclusive[line]))
                joules = _amount(*sums, self._steps, 1)
                self.edits.append(Change(None, *costliest, None, None, _NOTHING, joules, True))
        for rows in (self.functions, self.lines):
            rows.sort(key=lambda row: (-abs(row.counted.change), -abs(row.apportioned.change)))

    def take_counts_from(self, simulated: "Changes") -> None:
        """Keep the timed runs' joules, and put a simulation's figures in place of the counts."""

        def joined(timed: list[Change], counted: list[Change]) -> list[Change]:
            left = {(row.name, row.file, row.line, row.line_before): row for row in timed}
            rows = []
            for row in counted:
                twin = left.pop((row.name, row.file, row.line, row.line_before), None)
                rows.append(replace(row, apportioned=twin.apportioned if twin else _NOTHING))
            return rows + [replace(row, counted=_NOTHING, status=None) for row in left.values()]

        self.functions = joined(self.functions, simulated.functions)
        self.lines = joined(self.lines, simulated.lines)

    def _figures(
        self, old: PerRepeat | None, new: PerRepeat | None
    ) -> tuple[Presence | None, Amount, Amount]:
        # Sampled code comes and goes by chance.
        counted = any(any(series.picojoules) for series in (old, new) if series)
        status = None if (old and new) or not counted else Presence.GONE if old else Presence.NEW
        old = old or PerRepeat.zeros(self._sides[0].repeats)
        new = new or PerRepeat.zeros(self._sides[1].repeats)
        counts = _amount(old.picojoules, new.picojoules, (0, 0), 1e12)
        return status, counts, _amount(old.joules, new.joules, self._steps, 1)


def _inclusive(costs: Costs, lines: Sequence[Line]) -> list[float]:
    series = [costs.inclusive[line] for line in lines if line in costs.inclusive]
    return [sum(its[repeat] for its in series) for repeat in range(costs.repeats)]


def _pairs(
    before: Mapping[_Key, PerRepeat], after: Mapping[_Key, PerRepeat], matches: Mapping[_Key, _Key]
) -> Iterator[tuple[_Key | None, _Key | None]]:
    found = {old: new for old in before if (new := matches.get(old)) is not None and new in after}
    yield from ((old, found.get(old)) for old in before)
    matched = set(found.values())
    yield from ((None, new) for new in after if new not in matched)


def _amount(
    old: Sequence[float], new: Sequence[float], steps: tuple[float, float], per_joule: float
) -> Amount:
    """`steps` is what one sample stands for, which sets the least error."""
    squared = 0.0
    for values, step in zip((old, new), steps, strict=True):
        mean = fmean(values)
        spread = sum((value - mean) ** 2 for value in values) / (len(values) - 1 or 1)
        squared += max(spread, step * mean) / len(values)
    return Amount(fmean(old) / per_joule, fmean(new) / per_joule, math.sqrt(squared) / per_joule)
