"""Meters that Python reads a few times a second: power sensors, and registers behind a library."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from greencc.base.errors import Absent, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.meters.meter import SECOND_NS, Channel, Mark, Reader, ignore_mark, write_rows
from greencc.meters.trust import doubt, shortest_seconds


@dataclass(frozen=True)
class Sensor:
    channel: Channel
    read: Callable[[], float | None]
    """Watts, or None when it has no reading."""
    cumulative: bool = False
    """It gives joules instead."""


class _Integral:
    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._value, self._time_ns = sensor.read(), time.monotonic_ns()
        self._began_ns, self._joules = self._time_ns, 0.0
        self._last_known = self._value
        self.lost_ns = self.changes = 0

    @property
    def lost_share(self) -> float:
        return self.lost_ns / max(self._time_ns - self._began_ns, 1)

    @property
    def is_off(self) -> bool:
        return self._last_known == 0 and not (self.changes or self.lost_ns)

    def microjoules(self) -> int:
        before, value, now_ns = self._value, self._sensor.read(), time.monotonic_ns()
        if before is None or value is None or (self._sensor.cumulative and value < before):
            self.lost_ns += now_ns - self._time_ns
        elif self._sensor.cumulative:
            self._joules += value - before
        else:
            self._joules += (before + value) / 2 * (now_ns - self._time_ns) / SECOND_NS
        if value is not None:
            self.changes += self._last_known not in (None, value)
            self._last_known = value
        self._value, self._time_ns = value, now_ns
        return round(self._joules * 1e6)


class SensorMeter:
    """Power must be integrated, so it is read at every update whether the program runs or not."""

    fewest_changes = 1
    """A steady load can hold a sensor of whole watts still, once it has shown the load's start."""

    def __init__(self, name: str, place: object, sensors: list[Sensor], period_ns: int) -> None:
        self.name, self.period_ns, self._sensors = name, period_ns, sensors
        self.shortest_seconds = shortest_seconds(period_ns)
        self.channels: Sequence[Channel] = [sensor.channel for sensor in sensors]
        self.identity = f"{os.uname().nodename} {name} {place} {self.channels}"

    @contextmanager
    def reading(self, warnings: list[Notice]) -> Iterator[Reader]:
        self._integrals = integrals = [_Integral(sensor) for sensor in self._sensors]
        yield lambda: [integral.microjoules() for integral in integrals]
        if lost_ns := max(integral.lost_ns for integral in integrals):
            warnings.append(
                Notice(
                    "meter-gap",
                    f"The {self.name} meter gave no reading for {lost_ns / SECOND_NS:.2f} s. The "
                    "energy of that time is left out, so its joules are low",
                    "run again",
                    self.name,
                )
            )

    def doubts(self, seconds: float) -> list[Unavailable | None]:
        return [
            self._doubt(*pair, seconds) for pair in zip(self.channels, self._integrals, strict=True)
        ]

    def _doubt(self, channel: Channel, integral: _Integral, seconds: float) -> Unavailable | None:
        if integral.is_off and channel.domain == "gpu":
            return Absent(f"GPU {channel.socket} was asleep")
        moved = integral.changes >= self.fewest_changes or integral.lost_share == 1
        return doubt(self.name, self.shortest_seconds, seconds, moved, integral.lost_share)

    @contextmanager
    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> Iterator[Mark]:
        stop = threading.Event()
        failures: list[GreenccError] = []

        def poll(read: Reader) -> None:
            while not stop.is_set() and not failures:
                stop.wait(self.period_ns / SECOND_NS)
                energy_uj = read()
                try:
                    write_rows(spool, [time.monotonic_ns(), *energy_uj])
                except GreenccError as error:
                    failures.append(error)

        with self.reading(warnings) as read:
            write_rows(spool, [time.monotonic_ns(), *[0] * len(self.channels)])
            thread = threading.Thread(target=poll, args=[read], name="poller")
            thread.start()
            try:
                yield ignore_mark
            finally:
                stop.set()
                thread.join()
            if failures:
                raise failures[0]
            energy_uj = read()  # the thread's last reading may have begun before the end
            write_rows(spool, [time.monotonic_ns(), *energy_uj])
