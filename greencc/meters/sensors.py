"""Meters that Python reads a few times a second: power sensors, and registers behind a library."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from greencc.base.errors import GreenccError
from greencc.base.notices import Notice
from greencc.meters.meter import SECOND_NS, Channel, Reader, warn_if_brief, write_rows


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
        self._joules = 0.0
        self.lost_ns = 0

    def microjoules(self) -> int:
        before, value, now_ns = self._value, self._sensor.read(), time.monotonic_ns()
        if before is None or value is None or (self._sensor.cumulative and value < before):
            self.lost_ns += now_ns - self._time_ns
        elif self._sensor.cumulative:
            self._joules += value - before
        else:
            self._joules += (before + value) / 2 * (now_ns - self._time_ns) / SECOND_NS
        self._value, self._time_ns = value, now_ns
        return round(self._joules * 1e6)


class SensorMeter:
    def __init__(self, name: str, place: object, sensors: list[Sensor], period_ns: int) -> None:
        self.name, self.period_ns, self._sensors = name, period_ns, sensors
        self.channels: Sequence[Channel] = [sensor.channel for sensor in sensors]
        self.identity = f"{os.uname().nodename} {name} {place} {self.channels}"

    @contextmanager
    def reading(self, warnings: list[Notice]) -> Iterator[Reader]:
        integrals = [_Integral(sensor) for sensor in self._sensors]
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

    @contextmanager
    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> Iterator[None]:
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
            start_ns = time.monotonic_ns()
            write_rows(spool, [start_ns, *[0] * len(self.channels)])
            thread = threading.Thread(target=poll, args=[read], name="poller")
            thread.start()
            try:
                yield
                warn_if_brief(self, time.monotonic_ns() - start_ns, warnings)
            finally:
                stop.set()
                thread.join()
            if failures:
                raise failures[0]
            energy_uj = read()  # the thread's last reading may have begun before the end
            write_rows(spool, [time.monotonic_ns(), *energy_uj])
