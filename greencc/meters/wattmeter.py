"""An external wattmeter, through the CSV file that its logger is writing."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

import numpy as np

from greencc.base import limits
from greencc.base.errors import BadInput, BadUsage, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.base.reading import WINDOWS_1252, decode, encoding_of
from greencc.base.spreadsheet import read_csv_text
from greencc.meters.meter import SECOND_NS, Channel, Mark, Reader, ignore_mark, write_rows
from greencc.meters.trust import doubt, shortest_seconds
from greencc.meters.wattmeter_csv import Log, read_energy_csv, split_heading

_STALEST_SECONDS = 600
_GRACE_SECONDS = 2
_BASELINE_SECONDS = 30
_GAP_PERIODS = 5
_HEAD_BYTES = 16 << 10
_RECENT_BYTES = 1 << 20


class Wattmeter:
    name = "csv"
    channels: Sequence[Channel] = (Channel("machine", None, in_total=True),)

    def __init__(self, named: str) -> None:
        path, self._heading = split_heading(named)
        self._path = path
        if os.path.exists(path) and not os.path.isfile(path):
            raise BadInput(f"{path} is not a regular file", "have the logger write to one")
        self._recent_from = (os.path.getsize(path) if os.path.exists(path) else 0) - _RECENT_BYTES
        self.identity = f"{os.uname().nodename} {os.path.abspath(named)}"
        times = self._read([]).times
        self._period = float(f"{np.median(np.diff(times)):.3g}")
        self.period_ns = round(self._period * SECOND_NS)
        self.shortest_seconds = shortest_seconds(self.period_ns)
        if not times[0] - self._period <= time.time() <= times[-1] + _STALEST_SECONDS:
            raise self._not_now(times)

    def _read(self, warnings: list[Notice]) -> Log:
        """After a fault, read the whole log to get the right line."""
        with suppress(GreenccError, OSError):
            if text := self._abridged():
                return read_energy_csv(self._path, warnings, _whole_lines(text), self._heading)
        text = _whole_lines(read_csv_text(self._path))
        return read_energy_csv(self._path, warnings, text, self._heading)

    def _abridged(self) -> str | None:
        """Return only the headings and latest rows of a log, which may have run for months."""
        with open(self._path, "rb") as file:
            head, size = file.read(_HEAD_BYTES), os.fstat(file.fileno()).st_size
            if encoding_of(head) == "utf-16" or not _HEAD_BYTES < self._recent_from < size:
                return None
            file.seek(self._recent_from)
            tail = file.read(limits.TABLE_BYTES)
            if file.tell() < size:
                return None
        return decode(head[: head.rfind(b"\n") + 1] + tail.partition(b"\n")[2], WINDOWS_1252)

    def recent_watts(self) -> float:
        """The median power just before now."""
        times, joules, _ = self._read([])
        end = max(int(times.searchsorted(time.time(), "right")), 2)
        start = min(int(times.searchsorted(times[end - 1] - _BASELINE_SECONDS)), end - 2)
        watts = np.diff(joules[start:end]) / np.diff(times[start:end])
        # An energy column with few digits stands still for most rows.
        return float(np.median(watts) if watts.all() else watts.mean())

    @contextmanager
    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> Iterator[Mark]:
        start, start_ns = time.time(), time.monotonic_ns()
        yield ignore_mark
        elapsed_ns = time.monotonic_ns() - start_ns
        end = start + elapsed_ns / SECOND_NS
        deadline = time.monotonic() + 2 * self._period + _GRACE_SECONDS
        while True:
            faults: list[Notice] = []
            times, joules, _ = log = self._read(faults)
            if times[-1] >= end or time.monotonic() > deadline:
                break
            time.sleep(min(max(self._period / 2, 0.05), 1))
        if times[-1] <= start:
            raise self._not_now(times)
        edges = np.concatenate([[start], times[(times > start) & (times < end)], [end]])
        energy_uj = (np.interp(edges, times, joules) - np.interp(start, times, joules)) * 1e6
        times_ns = start_ns + ((edges - start) * SECOND_NS).astype(np.int64)
        write_rows(spool, np.transpose([times_ns, energy_uj.round().astype(np.int64)]))
        self._moved = log.moves(start, end)
        self._missing_seconds = max(end - times[-1], 0) + self._lost_seconds(times, start, end)
        warnings += [*faults, *self._gaps(times, start, end)]

    def reading(self, warnings: list[Notice]) -> AbstractContextManager[Reader]:
        raise BadUsage("a wattmeter's log is read after a run, not live", "name another meter")

    def doubts(self, seconds: float) -> list[Unavailable | None]:
        missing = self._missing_seconds / seconds if seconds else 0
        return [doubt(self.name, self.shortest_seconds, seconds, self._moved, missing)]

    def _lost_seconds(self, times: np.ndarray, start: float, end: float) -> float:
        gaps = np.diff(times) > _GAP_PERIODS * self._period
        return float(np.diff(times.clip(start, end))[gaps].sum())

    def _gaps(self, times: np.ndarray, start: float, end: float) -> Iterator[Notice]:
        if times[-1] < end:
            cause = f"{self._path} stops {end - times[-1]:.1f} s before the run ends"
            cause += ", so the energy of that time is missing"
            yield Notice("log-stops", cause, "Have the logger flush every line")
        if lost := self._lost_seconds(times, start, end):
            cause = f"{self._path} lacks {lost:.1f} s of the run, which is interpolated"
            yield Notice("log-gap", cause)

    def _not_now(self, times: np.ndarray) -> GreenccError:
        first, last = (times[[0, -1]] - time.time()).tolist()
        return BadInput(
            f"the readings in {self._path} run from {first:+.0f} s to {last:+.0f} s from now",
            "keep the logger writing it, flushed, with wall-clock times in this time zone",
        )


def _whole_lines(text: str) -> str:
    """Drop an unfinished last line, which the logger may still be writing."""
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
