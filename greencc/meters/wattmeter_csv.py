"""Reads the log of an external wattmeter: a time, and power or cumulative energy."""

import os
import shlex
import time
from typing import NamedTuple

import numpy as np

from greencc.base import limits
from greencc.base.errors import BadInput
from greencc.base.notices import Notice
from greencc.base.spreadsheet import Sheet, read_sheet, words
from greencc.base.timestamps import read_times, time_columns
from greencc.base.words import listed

WATTS = {"w": 1, "watt": 1, "watts": 1, "kw": 1e3, "mw": 1e-3, "uw": 1e-6}
WATTS |= {"kilowatts": 1e3, "milliwatts": 1e-3, "microwatts": 1e-6, "power": 1, "leistung": 1}
JOULES = {"j": 1, "joule": 1, "joules": 1, "ws": 1, "kj": 1e3, "mj": 1e-3, "uj": 1e-6}
JOULES |= {"wh": 3600, "kwh": 3.6e6, "mwh": 3.6, "millijoules": 1e-3, "microjoules": 1e-6}
JOULES |= {"energy": 1}
_NOT_REAL_POWER = {"apparent", "reactive", "factor", "va", "var", "min", "max", "peak", "limit"}
_UNITLESS = ("power", "leistung", "energy")
_RECENT_SECONDS = 30


class Log(NamedTuple):
    times: np.ndarray
    """In seconds, rising."""
    joules: np.ndarray
    """Since the first of those times."""
    changes: np.ndarray
    """The times at which the reading differs from the one before."""

    def moves(self, start: float, end: float) -> bool:
        """Return whether the reading changes in a span, or in the half minute on either side."""
        return bool((abs(self.changes - self.changes.clip(start, end)) <= _RECENT_SECONDS).any())


def unit_of(heading: str, units: dict[str, float]) -> str | None:
    """The word of a heading that makes it one of WATTS, or one of JOULES."""
    named = words(heading)
    unit = next((unit for unit in units if unit in named), None)
    other = JOULES if units is WATTS else WATTS
    overruled = unit in _UNITLESS and any(w in other and w not in _UNITLESS for w in named)
    return None if overruled or _NOT_REAL_POWER.intersection(named) else unit


def columns_in(headings: list[str], units: dict[str, float]) -> list[int]:
    return [index for index, heading in enumerate(headings) if unit_of(heading, units)]


def read_column(sheet: Sheet, column: int, units: dict[str, float]) -> np.ndarray:
    """Return a column in watts or joules, with NaN where a cell is empty."""
    unit = unit_of(sheet.headings[column], units) or "power"
    symbol = next(iter(units)) if units.get(unit, 1) == 1 else unit
    values: np.ndarray = sheet.numbers(column, symbol) * units.get(unit, 1)
    sheet.refuse(values < 0, f"{sheet.headings[column]!r} is negative", "mend or delete that row")
    return values


def split_heading(named: str) -> tuple[str, str]:
    """Return the file and the column of `FILE#COLUMN`. A file's own name may hold a `#`."""
    cuts = [at for at, letter in enumerate(named) if letter == "#" and os.path.isfile(named[:at])]
    return (
        (named[: cuts[-1]], named[cuts[-1] + 1 :])
        if cuts and not os.path.exists(named)
        else (named, "")
    )


def _reading(sheet: Sheet, heading: str) -> tuple[int, dict[str, float]]:
    """Return the column to read, and its units."""
    watts, joules = (columns_in(sheet.headings, units) for units in (WATTS, JOULES))
    # Power comes first, since a log's kilowatt-hours tend to have few digits.
    offered = chosen = watts or joules
    if wanted := words(heading):
        offered = watts + joules
        named = {column: words(sheet.headings[column]) for column in offered}
        exact = [column for column in offered if named[column] == wanted]
        chosen = exact or [column for column in offered if named[column][: len(wanted)] == wanted]
    if len(chosen) != 1:
        names = listed([repr(sheet.headings[column]) for column in chosen or offered], 8)
        fault = "several readings a row," if chosen else f"no reading named {heading!r}, only"
        example = shlex.quote(f"{sheet.path}#{sheet.headings[(chosen or offered)[0]]}")
        raise BadInput(
            f"{sheet.path} has {fault} {names}",
            f"choose one, as in {example} after --meter csv: or --energy",
        )
    return chosen[0], WATTS if chosen[0] in watts else JOULES


def read_energy_csv(
    path: str | os.PathLike[str],
    warnings: list[Notice] | None = None,
    text: str | None = None,
    heading: str = "",
    around: float | None = None,
) -> Log:
    """`heading` chooses among several readings. The run was `around` a time, by default now."""
    sheet = read_sheet(path, _is_header, "like `time` and `watts` or `joules`", text)
    column, units = _reading(sheet, heading)
    times = read_times(sheet, time.time() if around is None else around)
    values = read_column(sheet, column, units)
    cause = f"the time is over the limit of {limits.SECONDS:.0e} s"
    sheet.refuse(abs(times) > limits.SECONDS, cause, "name its unit, as in `time (ms)`")
    (kept,) = np.nonzero(np.isfinite(times) & np.isfinite(values))
    if len(kept) and times[kept[0]] > times[kept[-1]]:
        kept = kept[::-1]
    if (backwards := np.diff(times[kept]) < 0).any():
        raise sheet.error(
            int(kept[backwards.argmax() + 1]), "the time goes back", "sort the rows by time"
        )
    # Several readings may share a stamp that has whole seconds only.
    times, stamp = np.unique(times[kept], return_inverse=True)
    values = np.bincount(stamp, values[kept]) / np.bincount(stamp)
    if len(times) < 2:
        raise BadInput(f"{path} has fewer than two timed readings", "let the meter log more")
    steps = np.diff(times) * (values[1:] + values[:-1]) / 2 if units is WATTS else np.diff(values)
    if resets := int((steps < 0).sum()):
        if warnings is None or resets > max(len(steps) // 20, 1):
            row = int(kept[stamp.searchsorted((steps < 0).argmax() + 1)])
            remedy = "give energy as a running total, or give watts"
            raise sheet.error(row, f"{sheet.headings[column]!r} falls", remedy)
        cause = f"The energy in {path} is reset {resets} time(s); those spans are left out"
        warnings.append(Notice("log-reset", cause))
    joules = np.concatenate([[0], steps.clip(0).cumsum()])
    if joules[-1] > limits.JOULES:
        raise BadInput(
            f"{path} adds up to more than the limit of {limits.JOULES:.0e} J",
            "name the units in its headings, as in `power (mW)`",
        )
    return Log(times, joules, times[1:][~np.isclose(values[1:], values[:-1], 1e-14, 0)])


def _is_header(cells: list[str]) -> bool:
    readings = {*columns_in(cells, WATTS), *columns_in(cells, JOULES)}
    return bool(time_columns(cells) and readings - set(time_columns(cells)))
