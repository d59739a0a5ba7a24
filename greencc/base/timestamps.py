"""Reads a sheet's times as seconds: plain numbers, or dates on the wall clock."""

import math
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

import numpy as np

from greencc.base.spreadsheet import Sheet, words

_NAMES = {"time", "timestamp", "datetime", "t", "ts", "seconds", "sec", "epoch", "elapsed", "zeit"}
_UNITS = {"s": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
_UNITS |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_STAMP = re.compile(
    r"(?:(?P<a>\d+)[-/.](?P<b>\d+)[-/.](?P<c>\d+)(?:T|,? +))?"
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


def read_times(sheet: Sheet) -> np.ndarray:
    """Return each row's time in seconds, or NaN where it has none."""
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
    # 01/02 may be either way round. A wattmeter's log is of a run that has only just happened.
    return min(readings, key=lambda times: abs(np.nanmax(times) - time.time()))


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
        day = date.today()
        if found["a"]:
            a, b, c = (int(found[part]) for part in "abc")
            year = c + 2000 * (c < 100)
            swapped = date(year, b, a) if a < 100 and day_first else None
            day = date(a, b, c) if a >= 100 else swapped or date(year, a, b)
        hour, zone = int(found["hour"]), None
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "PM")
        if found["zone"]:
            minutes = 60 * int(found["hours"] or 0) + int(found["minutes"] or 0)
            zone = timezone(timedelta(minutes=-minutes if found["sign"] == "-" else minutes))
        start = datetime(day.year, day.month, day.day, hour, int(found["minute"]), tzinfo=zone)
        return start.timestamp()
    return math.nan
