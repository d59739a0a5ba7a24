"""One frame of watts after another."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from greencc.analysis.watch.pricing import ByCpuTime, ByMeter, model_pricing
from greencc.analysis.watch.threads import Threads
from greencc.base.notices import Notice
from greencc.meters.choice import choose_meter
from greencc.meters.meter import Meter
from greencc.profile.header import Basis
from greencc.record.idle import known_idle
from greencc.record.recording import Idle
from greencc.record.topology import read_topology

_LEAST_STEP_SECONDS = 0.1


@dataclass(frozen=True)
class ThreadPower:
    pid: int
    tid: int | None
    name: str
    cpus: float
    watts: float
    joules: float
    """Since the watch began."""


@dataclass(frozen=True)
class Frame:
    seconds: float
    meter: str
    basis: Basis
    about: str
    watts: float
    joules: float
    threads: list[ThreadPower]
    domain_watts: dict[str, float]
    """The meter's own readings, of the whole machine."""


def frames(
    pid: int,
    meter_name: str,
    idle_watts: float | None,
    interval: float,
    count: int | None,
    warnings: list[Notice],
) -> Iterator[Frame]:
    """Yield `count` frames, or else frames until the process ends."""
    meter = choose_meter(meter_name, warnings)
    threads = Threads(pid)
    pricing: ByMeter | ByCpuTime
    if meter and any(channel.in_total for channel in meter.channels):
        sockets = {cpu: place.socket for cpu, place in read_topology().items()}
        # A new baseline would take the watched process for idle.
        idle = known_idle(meter) if idle_watts is None else _given_idle(meter, idle_watts)
        pricing = ByMeter(meter, idle, sockets)
    else:
        pricing = model_pricing(meter_name, threads.tids, warnings)
    step = max(meter.period_ns / 1e9, _LEAST_STEP_SECONDS) if meter else interval
    totals: dict[int | None, float] = defaultdict(float)
    with meter.reading(warnings) if meter else nullcontext(list[int]) as read:
        start = before = time.monotonic()
        before_uj = read()
        for _ in range(count) if count else itertools.count():
            while (left := before + interval - time.monotonic()) > step * 1.5:
                time.sleep(step)
                read()
            time.sleep(max(left, 0))
            now_uj, now, uses = read(), time.monotonic(), threads.step()
            if not uses:
                break
            seconds, measured = now - before, (np.subtract(now_uj, before_uj) / 1e6).tolist()
            before, before_uj = now, now_uj
            rows = []
            for use, joules in zip(uses, pricing.joules(uses, seconds, measured), strict=True):
                totals[use.tid] += joules
                rates = use.seconds / seconds, joules / seconds
                rows.append(ThreadPower(use.pid, use.tid, use.name, *rates, totals[use.tid]))
            domains: dict[str, float] = defaultdict(float)
            for channel, joules in zip(meter.channels if meter else (), measured, strict=True):
                domains[channel.domain] += joules / seconds
            yield Frame(
                now - start,
                pricing.name,
                pricing.basis,
                pricing.about,
                sum(row.watts for row in rows),
                sum(totals.values()),
                sorted(rows, key=lambda row: (-row.watts, -row.joules)),
                dict(domains),
            )


def _given_idle(meter: Meter, watts: float) -> Idle:
    """Divide the idle power that the user gave equally among the sockets."""
    parts = np.array([c.in_total and c.domain != "dram" for c in meter.channels], float)
    return Idle(watts, 0.0, "--idle", tuple((watts * parts / parts.sum()).tolist()))
