"""One frame of watts after another."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from greencc.analysis.watch.pricing import ByCpuTime, ByMeter, model_pricing
from greencc.analysis.watch.threads import Threads, Use
from greencc.base.errors import Absent, Unavailable
from greencc.base.notices import Notice
from greencc.meters.choice import choose_meter
from greencc.meters.meter import Meter
from greencc.meters.trust import NOT_MEASURED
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
    by_meter = None
    if meter and any(channel.in_total for channel in meter.channels):
        sockets = {cpu: place.socket for cpu, place in read_topology().items()}
        # A new baseline would take the watched process for idle.
        idle = known_idle(meter) if idle_watts is None else _given_idle(meter, idle_watts)
        by_meter = ByMeter(meter, idle, sockets)
    by_model = ByCpuTime() if by_meter else model_pricing(meter_name, threads.tids, warnings)
    step = max(meter.period_ns / 1e9, _LEAST_STEP_SECONDS) if meter else interval
    modelled, metered = _Account(by_model), _Account(by_meter) if by_meter else None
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
            doubts = list(zip(meter.channels, meter.doubts(seconds), strict=True)) if meter else []
            doubt = next((doubt for channel, doubt in doubts if doubt and channel.in_total), None)
            warnings[:] = [notice for notice in warnings if notice.code != NOT_MEASURED]
            if doubt:
                warnings.append(_not_measured(doubt))
            domains: dict[str, float] = defaultdict(float)
            for (channel, own_doubt), joules in zip(doubts, measured, strict=True):
                if not (own_doubt or (doubt and channel.in_total)):
                    domains[channel.domain] += joules / seconds
            for account in filter(None, [modelled, metered]):
                account.add(uses, seconds, measured)
            shown = metered if metered and not doubt else modelled
            yield shown.frame(now - start, dict(domains))


class _Account:
    """The joules by one pricing. A meter and a model each have one, so no total mixes the two."""

    def __init__(self, pricing: ByMeter | ByCpuTime) -> None:
        self._pricing = pricing
        self._totals: dict[int | None, float] = defaultdict(float)
        self._rows: list[ThreadPower] = []

    def add(self, uses: list[Use], seconds: float, measured: list[float]) -> None:
        self._rows = []
        for use, joules in zip(uses, self._pricing.joules(uses, seconds, measured), strict=True):
            self._totals[use.tid] += joules
            figures = use.seconds / seconds, joules / seconds, self._totals[use.tid]
            self._rows.append(ThreadPower(use.pid, use.tid, use.name, *figures))

    def frame(self, seconds: float, domain_watts: dict[str, float]) -> Frame:
        return Frame(
            seconds,
            self._pricing.name,
            self._pricing.basis,
            self._pricing.about,
            sum(row.watts for row in self._rows),
            sum(self._totals.values()),
            sorted(self._rows, key=lambda row: (-row.watts, -row.joules)),
            domain_watts,
        )


def _not_measured(doubt: Unavailable) -> Notice:
    if isinstance(doubt, Absent):
        doubt.remedy += " with --interval"
    return Notice.because(NOT_MEASURED, "Energy is modelled", doubt)


def _given_idle(meter: Meter, watts: float) -> Idle:
    """Divide the idle power that the user gave equally among the sockets."""
    parts = np.array([c.in_total and c.domain != "dram" for c in meter.channels], float)
    return Idle(watts, 0.0, "--idle", tuple((watts * parts / parts.sum()).tolist()))
