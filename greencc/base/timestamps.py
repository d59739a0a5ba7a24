"""Reads a sheet's times as seconds: plain numbers, or dates on the wall clock."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

import numpy as np

from greencc.base.spreadsheet import Sheet, words

_NAMES = {"time", "timestamp", "datetime", "t", "ts", "seconds", "sec", "epoch", "elapsed", "zeit"}
_UNITS = {"s": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
_UNITS |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY_SECONDS = 86_400
_STAMP = re.compile(
    r"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<a>\d+|[a-z]{3,9})[-/. ] ?(?P<b>\d+|[a-z]{3,9})[-/., ] ?(?P<c>\d+)(?:T|,? +))?"
    r"(?P<hour>\d+):(?P<minute>\d\d):(?P<second>\d\d(?:[.,]\d+)?) ?(?P<half>[AP]M)? ?"
    r"(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)
_MINUTE = [name for name in _STAMP.groupindex if name != "second"]

_Minute = tuple[str, ...]


def time_columns(headings: list[str]) -> list[int]:
    """Return the column of the date, if it has its own, and then the column of the time."""
    named = [set(words(heading)) for heading in headings]
    times = [index for index, name in enumerate(named) if name & _NAMES]
    dates = [i for i, name in enumerate(named) if name & {"date", "datum"} and i not in times]
    return dates[:1] + times[:1]


def read_times(sheet: Sheet, around: float) -> np.ndarray:
    """Return each row's time in seconds, or NaN where it has none. The run was `around` a time."""
    columns = time_columns(sheet.headings)
    if not any(":" in cell for cell in sheet.cells(columns[-1])[:10]):
        return _from_numbers(sheet, columns[-1])
    parts = zip(*map(sheet.cells, columns), strict=True)
    stamps = [" ".join(cells) if cells[-1] else "" for cells in parts]
    # A stamp is the start of its minute, which many rows share, and some seconds.
    minutes: dict[_Minute | None, int] = {}
    numbers, seconds = np.zeros(len(stamps), int), np.full(len(stamps), math.nan)
    for row, stamp in enumerate(stamps):
        if found := _STAMP.fullmatch(stamp):
            seconds[row] = float(found["second"].replace(",", "."))
        numbers[row] = minutes.setdefault(found and found.group(*_MINUTE), len(minutes))
    readings: list[np.ndarray] = []
    wrong, given = 0, np.array(list(map(bool, stamps)))
    for day_first in (True, False):
        starts = np.array([_start(minute, day_first) if minute else math.nan for minute in minutes])
        if (unread := np.isnan(starts[numbers]) & given).any():
            wrong = max(wrong, int(unread.argmax()))
        else:
            readings.append(starts[numbers] + seconds)
    if not readings:
        problem = f"{stamps[wrong][:40]!r} is not a time to the second"
        raise sheet.error(wrong, problem, "write it like 2025-03-01 14:05:09.25")
    if (times := _likely_order(readings, around)) is None:
        row = int(np.argmax(abs(readings[0] - readings[1]) > 0))
        problem = f"the day and the month in {stamps[row][:40]!r} may be either way round"
        raise sheet.error(row, problem, "write it like 2025-03-01 14:05:09.25")
    return times


def _likely_order(readings: list[np.ndarray], around: float) -> np.ndarray | None:
    """Choose between day first and month first, by the run's time or by the rows' continuity."""
    if np.array_equal(readings[0], readings[-1], equal_nan=True):
        return readings[0]
    near = [times for times in readings if np.nanmin(abs(times - around)) < _DAY_SECONDS / 2]
    if len(near) == 1:
        return near[0]
    steps = (abs(np.diff(times[np.isfinite(times)])) for times in readings)
    unbroken = [t for t, s in zip(readings, steps, strict=True) if (s < _DAY_SECONDS / 2).all()]
    return unbroken[0] if len(unbroken) == 1 else None


def _from_numbers(sheet: Sheet, column: int) -> np.ndarray:
    values = sheet.numbers(column)
    units = [_UNITS[word] for word in words(sheet.headings[column]) if word in _UNITS]
    latest, today = np.nanmax(values, initial=0), (date.today() - _SPREADSHEET_EPOCH).days
    if not units and today - 730 < latest < today + 2 and latest - np.nanmin(values) < 1:
        problem = "the times look like a spreadsheet's day numbers"
        raise sheet.error(0, problem, "format them as dates, or name the column `time (s)`")
    # Without a unit they are seconds, unless a finer unit makes them a date of these decades.
    units += [unit for unit in (1e-3, 1e-6, 1e-9) if 1e9 < latest * unit < 4e9]
    seconds: np.ndarray = values * units[0] if units else values
    return seconds


def _start(minute: _Minute, day_first: bool) -> float:
    """Return when a minute starts, in seconds since the epoch, or NaN if it does not exist."""
    found = dict(zip(_MINUTE, minute, strict=True))
    with suppress(ValueError, OverflowError):
        day = _day(found["a"], found["b"], found["c"], day_first) if found["a"] else date.today()
        hour, zone = int(found["hour"]), None
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "PM")
        if found["zone"]:
            minutes = 60 * int(found["hours"] or 0) + int(found["minutes"] or 0)
            zone = timezone(timedelta(minutes=-minutes if found["sign"] == "-" else minutes))
        start = datetime(day.year, day.month, day.day, hour, int(found["minute"]), tzinfo=zone)
        return start.timestamp()
    return math.nan


def _day(first: str, second: str, third: str, day_first: bool) -> date:
    """A month's name settles the order. Raise ValueError if there is no such day."""
    texts = first, second, third
    a, b, c = (int(t) if t.isdigit() else _MONTHS.index(t[:3].lower()) + 1 for t in texts)
    if a >= 100:
        return date(a, b, c)
    year = c + 2000 * (c < 100)
    is_day_first = second.isalpha() or (day_first and first.isdigit())
    return date(year, b, a) if is_day_first else date(year, a, b)
