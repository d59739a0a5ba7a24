"""Observations from a table of event counts and power that was recorded elsewhere."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from greencc.analysis.calibrate.observations import CPU_TIME, Observations
from greencc.base.errors import BadInput
from greencc.base.spreadsheet import Sheet, read_sheet, words
from greencc.meters.wattmeter_csv import JOULES, WATTS, columns_in, read_column, unit_of
from greencc.models.events import event_code

_BLOCKS = 10
_FEWEST_ROWS = 10
_LEAST_BUSY_NS = 1e6
_ALIASES = {
    "cpu-cycles": "cycles",
    "cpu-instructions": "instructions",
    "cache-miss": "cache-misses",
    "branch-instructions": "branches",
}
# perf counts the task clock in nanoseconds, but `perf stat` prints milliseconds.
_CPU_TIME_NS = {"cpu-seconds": 1e9, "task-clock-ms": 1e6, "task-clock-ns": 1}
_DURATION_SECONDS = dict.fromkeys(("seconds", "duration", "duration-s", "runtime-s"), 1.0)
_DURATION_SECONDS |= {"duration-ms": 1e-3, "runtime-ms": 1e-3}
_IN_TOTAL = {"package", "pkg", "dram", "ram"}


def read_observations(path: Path, power: Sequence[str] = ()) -> Observations:
    """Read a table. `power` names the columns to add up, where their headings do not tell."""

    def is_header(cells: list[str]) -> bool:
        return any(map(_event, cells)) and bool(_readings(cells, power))

    wanted = " and ".join(map(repr, power)) or "`watts` or `joules`"
    sheet = read_sheet(path, is_header, f"for perf events, such as `cycles`, and {wanted}")
    durations = [i for i, h in enumerate(sheet.headings) if _key(h) in _DURATION_SECONDS]
    seconds = np.ones(len(sheet.rows))
    if durations:
        unit = _DURATION_SECONDS[_key(sheet.headings[durations[0]])]
        seconds = _with_unit(sheet, durations[0]) * unit
        sheet.refuse(seconds <= 0, "it lasts no time", "delete that row")
    events = {}
    for column, heading in enumerate(sheet.headings):
        if event := _event(heading):
            if event in events:
                raise BadInput(f"{path} has two columns of {event}", "keep one of them")
            events[event] = _with_unit(sheet, column) * _CPU_TIME_NS.get(_key(heading), 1) / seconds
            sheet.refuse(events[event] < 0, f"{event} is negative", "mend it")
    watts = _watts(sheet, power, seconds if durations else None)
    kept = np.isfinite(sum(events.values(), watts)) & (watts > 0)
    count = int(kept.sum())
    if count < max(_FEWEST_ROWS, 2 * (len(events) + 1)):
        raise BadInput(f"{path} has only {count} complete rows", "record more, under varied loads")
    if CPU_TIME in events and 0 < events[CPU_TIME][kept].max() < _LEAST_BUSY_NS:
        raise BadInput(
            f"no row of {path} keeps a thousandth of a CPU busy",
            "name the unit of its CPU time, as in `task-clock (ms)`",
        )
    # Neighbouring rows are alike, so whole blocks of them are held out.
    groups = np.arange(count) * _BLOCKS // count
    source = f"{count} of the {len(kept)} rows of {path.name}"
    return Observations(source, watts[kept], groups, {e: r[kept] for e, r in events.items()})


def _with_unit(sheet: Sheet, column: int) -> np.ndarray:
    """Read a column whose cells may repeat the unit of time that its heading ends with."""
    last = words(sheet.headings[column])[-1]
    return sheet.numbers(column, {"seconds": "s", "s": "s", "ms": "ms", "ns": "ns"}.get(last, ""))


def _key(heading: str) -> str:
    return "-".join(words(heading))


def _event(heading: str) -> str | None:
    key = _key(heading).removeprefix("perf-count-hw-").removeprefix("perf-count-sw-")
    key = CPU_TIME if key in _CPU_TIME_NS else _ALIASES.get(key, key.removesuffix("-u"))
    return key if event_code(key) else None


def _readings(headings: list[str], power: Sequence[str]) -> list[int]:
    keys = list(map(_key, headings))
    if power:
        return [keys.index(_key(p)) for p in power] if set(map(_key, power)) <= set(keys) else []
    return columns_in(headings, WATTS) or columns_in(headings, JOULES)


def _watts(sheet: Sheet, power: Sequence[str], seconds: np.ndarray | None) -> np.ndarray:
    columns = _readings(sheet.headings, power)
    if len(columns) > 1 and not power:
        names = ", ".join(sheet.headings[column] for column in columns)
        columns = [c for c in columns if _IN_TOTAL.intersection(words(sheet.headings[c]))]
        if not columns:
            raise BadInput(f"{sheet.path} has several readings ({names})", "pick with --power")
    watts = np.zeros(len(sheet.rows))
    for column in columns:
        if not unit_of(sheet.headings[column], JOULES):
            watts += read_column(sheet, column, WATTS)
        elif seconds is None:
            raise BadInput(f"{sheet.path} gives energy but no durations", "add a `seconds` column")
        else:
            watts += read_column(sheet, column, JOULES) / seconds
    return watts
