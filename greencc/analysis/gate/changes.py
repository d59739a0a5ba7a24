"""What changed in each function and line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, overload

import numpy as np

from greencc.analysis.gate.costs import Amounts, Costs
from greencc.analysis.gate.edits import edits
from greencc.analysis.gate.lines import has_number
from greencc.analysis.gate.matching import Matching
from greencc.base.arrays import appended
from greencc.base.words import Word
from greencc.profile.calls import Line
from greencc.profile.columns import NONE

_CHUNK_ROWS = 4096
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


class AmountColumns(NamedTuple):
    """The figures of many Amounts."""

    before: np.ndarray
    after: np.ndarray
    error: np.ndarray

    @property
    def change(self) -> np.ndarray:
        change: np.ndarray = self.after - self.before
        return change

    @property
    def clear(self) -> np.ndarray:
        clear: np.ndarray = abs(self.change) > _CLEAR * self.error
        return clear

    def take(self, rows: np.ndarray | slice) -> "AmountColumns":
        return AmountColumns(*(column[rows] for column in self))

    def amounts(self) -> Iterator[Amount]:
        return map(Amount, *(column.tolist() for column in self))


_Place = tuple[str | None, str | None, int | None, int | None]
"""The first four fields of a Change."""
_STATUSES = (None, Presence.NEW, Presence.GONE)


@dataclass(frozen=True)
class ChangeRows(Sequence[Change]):
    """A large program has a million lines, so choose by the columns before reading the rows."""

    items: np.ndarray
    places: Callable[[np.ndarray], Iterable[_Place]]
    """Of some of those items."""
    has_line: np.ndarray
    status: np.ndarray
    """0 for one that ran on both sides."""
    counted: AmountColumns
    apportioned: AmountColumns

    @classmethod
    def of(cls, rows: Sequence[Change] = ()) -> "ChangeRows":
        def columns(amounts: Iterable[Amount]) -> AmountColumns:
            figures = [(amount.before, amount.after, amount.error) for amount in amounts]
            return AmountColumns(*np.array(figures, float).reshape(-1, 3).T)

        places = [(row.name, row.file, row.line, row.line_before) for row in rows]
        return cls(
            np.arange(len(rows)),
            lambda items: map(places.__getitem__, items.tolist()),
            np.array([bool(row.line) for row in rows], bool),
            np.array([_STATUSES.index(row.status) for row in rows], int),
            columns(row.counted for row in rows),
            columns(row.apportioned for row in rows),
        )

    @property
    def is_gone(self) -> np.ndarray:
        gone: np.ndarray = self.status == _STATUSES.index(Presence.GONE)
        return gone

    def take(self, rows: np.ndarray | slice) -> "ChangeRows":
        amounts = self.counted.take(rows), self.apportioned.take(rows)
        return ChangeRows(
            self.items[rows], self.places, self.has_line[rows], self.status[rows], *amounts
        )

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Change]:
        for start in range(0, len(self), _CHUNK_ROWS):
            part = self.take(slice(start, start + _CHUNK_ROWS))
            columns = part.status.tolist(), part.counted.amounts(), part.apportioned.amounts()
            for place, status, counted, joules in zip(
                part.places(part.items), *columns, strict=True
            ):
                yield Change(*place, _STATUSES[status], counted, joules)

    @overload
    def __getitem__(self, index: int) -> Change: ...
    @overload
    def __getitem__(self, index: slice) -> "ChangeRows": ...
    def __getitem__(self, index: int | slice) -> "Change | ChangeRows":
        if isinstance(index, slice):
            return self.take(index)
        return next(iter(self.take(np.array([index]))))


class Changes:
    """Each list has the largest counted change first."""

    def __init__(self, before: Costs, after: Costs, matching: Matching) -> None:
        self._steps = before.joules_per_sample, after.joules_per_sample
        self.functions = self._functions(before, after, matching)
        self.lines = self._lines(before, after, matching)
        self.edited: set[Line] = set()
        self.edits: list[Change] = []
        """For each stretch of edited lines, its costliest line and the joules of all of them."""
        for olds, news in edits(before, after, matching.files):
            self.edited.update(news)
            if ran := [line for line in news if line in after.inclusive]:
                sums = _inclusive(before, olds), _inclusive(after, ran)
                costliest = max(ran, key=lambda line: sum(after.inclusive[line]))
                (joules,) = mean_amounts(*sums, self._steps, 1).amounts()
                self.edits.append(Change(None, *costliest, None, None, _NOTHING, joules, True))

    def _functions(self, before: Costs, after: Costs, matching: Matching) -> ChangeRows:
        olds, news = list(before.functions), list(after.functions)
        twins = map(matching.functions.get, olds)
        found = np.array([after.functions[twin] if twin else NONE for twin in twins], int)
        old, new = _pairs(found, len(news))
        old_starts, new_starts = (
            np.array([*(costs.starts[symbol] or 0 for symbol in symbols), 0])
            for costs, symbols in ((before, olds), (after, news))
        )
        lines = np.where(new == NONE, old_starts[old], new_starts[new])

        def places(items: np.ndarray) -> Iterator[_Place]:
            columns = (its[items].tolist() for its in (old, new, lines, old_starts[old]))
            for was, now, line, line_before in zip(*columns, strict=True):
                symbol = olds[was] if now == NONE else news[now]
                yield symbol.name, symbol.file, line or None, line_before or None

        amounts = _taken(before.function_amounts, old), _taken(after.function_amounts, new)
        return self._rows(places, lines > 0, old, new, *amounts)

    def _lines(self, before: Costs, after: Costs, matching: Matching) -> ChangeRows:
        old, new = _pairs(matching.lines, len(after.lines))
        old_keys, new_keys = appended(before.lines, NONE)[old], appended(after.lines, NONE)[new]
        old_names, new_names = before.keys, after.keys

        def places(items: np.ndarray) -> Iterator[_Place]:
            was, now = old_keys[items], new_keys[items]
            olds, news = (
                iter(old_names.lines(was[was != NONE])),
                iter(new_names.lines(now[now != NONE])),
            )
            for has_old, has_new in zip(
                (was != NONE).tolist(), (now != NONE).tolist(), strict=True
            ):
                line_before = next(olds) if has_old else ("", None)
                yield None, *(next(news) if has_new else line_before), line_before[1]

        amounts = _taken(before.line_amounts, old), _taken(after.line_amounts, new)
        has_line = has_number(np.where(new == NONE, old_keys, new_keys))
        return self._rows(places, has_line, old, new, *amounts)

    def _rows(
        self,
        places: Callable[[np.ndarray], Iterable[_Place]],
        has_line: np.ndarray,
        old: np.ndarray,
        new: np.ndarray,
        was: Amounts,
        now: Amounts,
    ) -> ChangeRows:
        # Sampled code comes and goes by chance.
        is_counted = was.picojoules.any(axis=1) | now.picojoules.any(axis=1)
        codes = _STATUSES.index(Presence.NEW), _STATUSES.index(Presence.GONE)
        status = np.select([old == NONE, new == NONE], codes) * is_counted
        counted = mean_amounts(was.picojoules, now.picojoules, (0, 0), 1e12)
        joules = mean_amounts(was.joules, now.joules, self._steps, 1)
        rows = ChangeRows(np.arange(len(old)), places, has_line, status, counted, joules)
        return rows.take(np.lexsort((-abs(joules.change), -abs(counted.change))))

    def take_counts_from(self, simulated: "Changes") -> None:
        """Keep the timed runs' joules, and put a simulation's figures in place of the counts."""

        def joined(timed: ChangeRows, counted: ChangeRows) -> ChangeRows:
            left = {(row.name, row.file, row.line, row.line_before): row for row in timed}
            rows = []
            for row in counted:
                twin = left.pop((row.name, row.file, row.line, row.line_before), None)
                rows.append(replace(row, apportioned=twin.apportioned if twin else _NOTHING))
            rows += [replace(row, counted=_NOTHING, status=None) for row in left.values()]
            return ChangeRows.of(rows)

        self.functions = joined(self.functions, simulated.functions)
        self.lines = joined(self.lines, simulated.lines)


def _inclusive(costs: Costs, lines: Sequence[Line]) -> np.ndarray:
    series = [costs.inclusive[line] for line in lines if line in costs.inclusive]
    return np.array(
        [[sum(its[repeat] for its in series) for repeat in range(costs.repeats)]], float
    )


def _pairs(matches: np.ndarray, later: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each earlier row with its match, then each later row that has none."""
    alone = np.ones(later + 1, bool)
    alone[matches] = False
    rest = np.flatnonzero(alone[:-1])
    return appended(np.arange(len(matches)), np.full(len(rest), NONE)), appended(matches, rest)


def _taken(amounts: Amounts, rows: np.ndarray) -> Amounts:
    """Return zeros for the row NONE."""
    return Amounts(*(np.pad(figure, ((0, 1), (0, 0)))[rows] for figure in amounts))


def mean_amounts(
    old: np.ndarray, new: np.ndarray, steps: tuple[float, float], per_joule: float
) -> AmountColumns:
    """Return the means of each row's repeats. `steps`, a sample's joules, set the least error."""
    squared, means = np.zeros(len(old)), []
    for values, step in zip((old, new), steps, strict=True):
        repeats = values.shape[1]
        mean = values[:, 0] + (values - values[:, :1]).mean(axis=1)  # exact if all are equal
        spread = ((values - mean[:, None]) ** 2).sum(axis=1) / (repeats - 1 or 1)
        squared += np.maximum(spread, step * mean) / repeats
        means.append(mean / per_joule)
    return AmountColumns(means[0], means[1], np.sqrt(squared) / per_joule)
