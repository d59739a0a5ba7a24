"""Meters made of cumulative energy registers, which the native poller reads."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from greencc.base.errors import Broken, NotStored, Unavailable
from greencc.base.notices import Notice
from greencc.core.counting import Event
from greencc.core.polling import Poller
from greencc.meters.meter import (
    NO_SPACE,
    RAPL_PERIOD_NS,
    SECOND_NS,
    SLOW_PERIOD_NS,
    Channel,
    Mark,
    Reader,
)
from greencc.meters.sysfs import number
from greencc.meters.trust import doubt, shortest_seconds

# Each read of RAPL interrupts a CPU of its package, which keeps the package out of deep sleep.
_REST_NS = 300_000_000
_LOAD_PATH = "/proc/loadavg"
_TIMEOUT_NS = 250_000_000
_STRAGGLER_NS = 20_000_000
# A step that implies more than this is a reset.
_MOST_WATTS = {"machine": 20_000}
_MOST_CHIP_WATTS = 2000
_BUSY_WATTS = 500  # what a large package can keep up


@dataclass(frozen=True)
class Register:
    channel: Channel
    label: str
    source: Path | Event
    uj_per_unit: float = 1.0
    wraps_at: int = 0
    """In its own units; 0 if it never does."""

    def value(self) -> int | None:
        return number(self.source) if isinstance(self.source, Path) else self.source.read()[0]


class RegisterMeter:
    def __init__(
        self, name: str, place: Path, registers: list[Register], period_ns: int = RAPL_PERIOD_NS
    ) -> None:
        self.name = name
        self._registers, self.period_ns = _probe(registers, period_ns)
        self.shortest_seconds = shortest_seconds(self.period_ns)
        self.channels: Sequence[Channel] = [register.channel for register in self._registers]
        self.identity = f"{os.uname().nodename} {place.absolute()} {self.channels}"

    @contextmanager
    def polling(self, spool: BinaryIO, warnings: list[Notice]) -> Iterator[Mark]:
        poller = self._poller(spool.fileno())
        thread = threading.Thread(target=poller.run, name="poller")
        thread.start()
        try:
            yield poller.mark
        finally:
            poller.stop()
            thread.join()
        if poller.spool_failed:
            raise NotStored(*NO_SPACE)
        warnings += self._faults(poller)

    @contextmanager
    def reading(self, warnings: list[Notice]) -> Iterator[Reader]:
        poller = self._poller(-1)
        yield poller.read
        warnings += self._faults(poller)

    def doubts(self, seconds: float) -> list[Unavailable | None]:
        """The registers stand or fall together, since a part of a package may rightly be still."""
        poller = self._latest
        is_stalled = poller.stalled_ns > _TIMEOUT_NS + 2 * self.period_ns
        missing = poller.stalled_ns / SECOND_NS / seconds if is_stalled and seconds else 0
        found = doubt(self.name, self.shortest_seconds, seconds, poller.has_moved, missing)
        return [found] * len(self.channels)

    def _poller(self, spool: int) -> Poller:
        registers = [
            (
                str(register.source)
                if isinstance(register.source, Path)
                else register.source.fileno(),
                register.wraps_at,
                register.uj_per_unit,
                _MOST_WATTS.get(register.channel.domain, _MOST_CHIP_WATTS),
                register.channel.in_total,
            )
            for register in self._registers
        ]
        rest_ns = self.period_ns if self.period_ns >= SLOW_PERIOD_NS else _REST_NS
        self._latest = Poller(registers, self.period_ns, spool, rest_ns, _LOAD_PATH)
        return self._latest

    def _faults(self, poller: Poller) -> Iterator[Notice]:
        register = f"A {self.name} counter"
        if poller.resets:
            yield Notice(
                "meter-reset",
                f"{register} was reset {poller.resets} time(s). The interval around each is left "
                "out, so the total is slightly low",
                subject=self.name,
            )
        ranges = (one.wraps_at * one.uj_per_unit / 1e6 for one in self._registers if one.wraps_at)
        gap_seconds, joules = poller.longest_gap_ns / SECOND_NS, min(ranges, default=math.inf)
        if gap_seconds > max(joules / _BUSY_WATTS, 1):
            cause = (
                f"{register} went unread for {gap_seconds:.1f} s, and wraps every {joules:,.0f} J"
            )
            effect = "so the total may be low by a multiple of that"
            remedy = "read it more often, and do not stop greencc during a run"
            yield Notice("meter-wrap", f"{cause}, {effect}", remedy, self.name)
        if poller.unread_ns > 10 * self.period_ns:
            cause = f"{register} could not be read for {poller.unread_ns / 1e9:.2f} s"
            effect = "Energy in that time is spread evenly, or missing if it never came back"
            yield Notice("meter-gap", f"{cause}. {effect}", "run again", self.name)
        elif poller.stalled_ns > max(SECOND_NS, 10 * self.period_ns):
            cause = f"{register} stood still for the last {poller.stalled_ns / 1e9:.1f} s"
            yield Notice(
                "meter-stalled",
                f"{cause}, so the energy of that time is missing",
                "run again",
                self.name,
            )


def _probe(registers: list[Register], period_ns: int) -> tuple[list[Register], int]:
    """Return the registers that can be read and that advance, and how often they do.

    A hypervisor's copy of RAPL can be far slower than the `period_ns` of a real one.
    """
    needed = [c for c in registers if c.channel.in_total and c.channel.domain != "dram"]
    values: dict[Register, int] = {}
    updates_ns: dict[Register, list[int]] = {}
    began_ns = time.monotonic_ns()
    deadline_ns = began_ns + max(_TIMEOUT_NS, 5 * period_ns)
    shortest_gap_ns = 0 if period_ns >= SLOW_PERIOD_NS else _TIMEOUT_NS
    stood_still = False
    while time.monotonic_ns() < deadline_ns:
        for register in registers:
            seen_ns, value = time.monotonic_ns(), register.value()
            if register in needed and value == values.get(register):
                since_ns = updates_ns.get(register, [began_ns])[-1]
                stood_still |= seen_ns - since_ns > SLOW_PERIOD_NS // 2
            if value is not None and values.setdefault(register, value) != value:
                values[register], times_ns = value, updates_ns.setdefault(register, [])
                times_ns.append(time.monotonic_ns())
                if times_ns[1:]:
                    shortest_gap_ns = min(shortest_gap_ns, times_ns[-1] - times_ns[-2])
        if shortest_gap_ns < SLOW_PERIOD_NS and updates_ns.keys() >= set(needed):
            if len(updates_ns) == len(registers):
                break
            deadline_ns = min(deadline_ns, time.monotonic_ns() + _STRAGGLER_NS)
        time.sleep(RAPL_PERIOD_NS / 2 / SECOND_NS)
    for register in needed:
        if register not in updates_ns:
            fault = "does not advance" if register in values else "cannot be read"
            raise Broken(
                f"{register.label} {fault}",
                "that is usual in a virtual machine, so measure on a physical one",
            )
    # An idle GPU's `uncore` stands still and may wake; a `dram` that does is not implemented.
    working = [c for c in registers if c in updates_ns or (c in values and not c.channel.in_total)]
    # On a busy machine, updates may seem far apart only because this thread was kept waiting.
    is_slow = stood_still and shortest_gap_ns >= SLOW_PERIOD_NS
    return working, shortest_gap_ns if is_slow else period_ns
