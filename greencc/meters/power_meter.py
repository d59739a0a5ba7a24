"""Energy and power for a Python program."""

import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from greencc.base.errors import BadUsage, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.meters.choice import choose_meter, require_meter
from greencc.meters.meter import SECOND_NS, Channel, Meter, Reader
from greencc.meters.trust import NOT_MEASURED

_LEAST_STEP_SECONDS = 0.1


@dataclass(frozen=True)
class _Reading:
    seconds: float
    microjoules: Sequence[int]


class Measurement:
    """The energy of a `with` block: so far while it runs, and in all once it has ended."""

    def __init__(self, meter: "PowerMeter") -> None:
        self._meter, self._start = meter, meter._history.now()
        self._end: _Reading | None = None

    @property
    def seconds(self) -> float:
        return self._last().seconds - self._start.seconds

    @property
    def joules(self) -> float:
        return self.energy()

    @property
    def watts(self) -> float:
        return self.power()

    def energy(self, socket: int | None = None, domain: str | None = None) -> float:
        return _joules(self._start, self._last(), self._meter._select(socket, domain))

    def power(self, socket: int | None = None, domain: str | None = None) -> float:
        return _watts(self._start, self._last(), self._meter._select(socket, domain))

    def _last(self) -> _Reading:
        return self._end or self._meter._history.now()


class PowerMeter:
    """The best meter that works, or one named as for `greencc run --meter`.

    It measures the machine, with idle power and other processes. It never falls back on a model:
    without a meter it raises GreenccError. A socket of None or -1 means all of them, and a domain
    of None means those that make up the meter's total.
    """

    def __init__(self, name: str = "auto") -> None:
        meter = _open(name)
        self.name: str = meter.name
        self.channels: Sequence[Channel] = tuple(meter.channels)
        self._history = _History(meter)
        self._close = weakref.finalize(self, self._history.close)

    def energy(self, socket: int | None = None, domain: str | None = None) -> float:
        """Joules since this object was made."""
        return _joules(self._history.first, self._history.now(), self._select(socket, domain))

    def power(self, socket: int | None = None, domain: str | None = None) -> float:
        """Mean watts over the last 0.1 to 0.2 s, or over a slower meter's last update or two."""
        columns = self._select(socket, domain)
        return _watts(self._history.recent(), self._history.now(), columns)

    @contextmanager
    def measure(self) -> Iterator[Measurement]:
        measurement = Measurement(self)
        try:
            yield measurement
        finally:
            measurement._end = self._history.now()
        self._history.warn_if_unmeasured(measurement.seconds)

    def close(self) -> None:
        """Stop reading, and issue a RuntimeWarning if the meter lost a span or never moved."""
        self._close()

    def __enter__(self) -> "PowerMeter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _select(self, socket: int | None, domain: str | None) -> list[int]:
        columns = [
            column
            for column, channel in enumerate(self.channels)
            if (channel.domain == domain if domain else channel.in_total)
            and socket in (None, -1, channel.socket)
        ]
        if not columns:
            offered = ", ".join(dict.fromkeys(f"({c.socket}, {c.domain!r})" for c in self.channels))
            raise BadUsage(
                f"the {self.name} meter has no socket and domain ({socket}, {domain!r})",
                f"ask for one of {offered}",
            )
        return columns


def _open(name: str) -> Meter:
    """With no model to prefer, "auto" takes a battery as its last resort."""
    try:
        return require_meter(name)
    except Unavailable as problem:
        with suppress(Unavailable):
            if name == "auto" and (battery := choose_meter("battery", [])):
                return battery
        raise problem


class _History:
    """Reads in the background too, so that no wrap or change of power goes unseen."""

    def __init__(self, meter: Meter) -> None:
        self._step = max(meter.period_ns / SECOND_NS, _LEAST_STEP_SECONDS)
        self._stack, self._lock, self._stop = ExitStack(), threading.RLock(), threading.Event()
        self._meter, self._faults, self._is_judged = meter, list[Notice](), False
        self._read: Reader = self._stack.enter_context(meter.reading(self._faults))
        self.first = self.now()
        self._latest = deque([self.first], maxlen=2)
        threading.Thread(target=self._follow, name="greencc meter", daemon=True).start()

    def now(self) -> _Reading:
        with self._lock:
            if self._stop.is_set():
                raise BadUsage("this PowerMeter is closed", "make a new one")
            microjoules = self._read()
            return _Reading(time.monotonic(), microjoules)

    def recent(self) -> _Reading:
        """A reading that is at least a step old."""
        reading = self._latest[0]
        time.sleep(max(reading.seconds + self._step - time.monotonic(), 0))
        return reading

    def warn_if_unmeasured(self, seconds: float) -> None:
        """Judge the channels of the total, or all of them for a meter of GPUs."""
        with self._lock:
            self._is_judged, doubts = True, self._meter.doubts(seconds)
        pairs = list(zip(self._meter.channels, doubts, strict=True))
        judged = [doubt for channel, doubt in pairs if channel.in_total] or doubts
        if doubt := next(filter(None, judged), None):
            notice = Notice.because(NOT_MEASURED, "These joules are no measurement,", doubt)
            warnings.warn(notice, RuntimeWarning, stacklevel=4)

    def close(self) -> None:
        seconds = self.now().seconds - self.first.seconds
        with self._lock:
            self._stop.set()
            self._stack.close()
        for fault in self._faults:
            warnings.warn(fault, RuntimeWarning, stacklevel=2)
        if not self._is_judged:
            self.warn_if_unmeasured(seconds)

    def _follow(self) -> None:
        while not self._stop.wait(self._step):
            try:
                self._latest.append(self.now())
            except GreenccError:
                return


def _joules(start: _Reading, end: _Reading, columns: list[int]) -> float:
    return sum(end.microjoules[column] - start.microjoules[column] for column in columns) / 1e6


def _watts(start: _Reading, end: _Reading, columns: list[int]) -> float:
    return _joules(start, end, columns) / (end.seconds - start.seconds)
