"""Turns the threads' CPU time into joules, by the best source that there is."""

from collections import defaultdict
from contextlib import suppress

from greencc.analysis.watch.threads import Use
from greencc.base.notices import Notice
from greencc.meters.choice import CPU_TIME_MODELS, EVENTS, MODEL
from greencc.meters.event_energy import choose_event_model, refuse
from greencc.meters.meter import Meter
from greencc.meters.pmu import TaskCount
from greencc.models.cpu_time import cpu_time_model
from greencc.models.events import EventModel
from greencc.models.microarchitecture import detect_cpu
from greencc.models.tenancy import Tenancy
from greencc.profile.header import Basis
from greencc.record.load import busy_ns_by_socket
from greencc.record.recording import Idle


class ByMeter:
    """A socket's energy above idle is shared by CPU time among all that ran on it."""

    basis = Basis.MEASURED

    def __init__(self, meter: Meter, idle: Idle | None, sockets: dict[int, int]) -> None:
        self.name, self._channels, self._idle = meter.name, meter.channels, idle
        self.about = f"Measured by {meter.name} and shared by CPU time, " + (
            f"less {idle.watts:.1f} W idle from {idle.source}."
            if idle
            else "idle power included. To take it off, give --idle or run `greencc calibrate`."
        )
        measured = {channel.socket for channel in meter.channels if channel.in_total}
        self._sockets = sockets if measured == set(sockets.values()) else {}
        self._busy_ns = busy_ns_by_socket(self._sockets)

    def joules(self, uses: list[Use], seconds: float, measured: list[float]) -> list[float]:
        """Return the joules of each use. `measured` has those of each of the meter's channels."""
        before, self._busy_ns = self._busy_ns, busy_ns_by_socket(self._sockets)
        active: dict[int | None, float] = defaultdict(float)
        for column, channel in enumerate(self._channels):
            if channel.in_total:
                idle_watts = self._idle.channel_watts[column] if self._idle else 0
                socket = channel.socket if self._sockets else 0
                active[socket] += measured[column] - idle_watts * seconds
        places = [self._sockets.get(use.cpu, 0) for use in uses]
        background = self._idle.busy_cpus * seconds / len(active) if self._idle else 0
        busy = {at: (ns - before.get(at, 0)) / 1e9 - background for at, ns in self._busy_ns.items()}
        # Each CPU's time is rounded to a tick, so only the whole machine's says what others used.
        others = max(sum(busy.values()) - sum(use.seconds for use in uses), 0)
        price = {}
        for place in set(places):
            own = sum(use.seconds for use, at in zip(uses, places, strict=True) if at == place)
            shared_by = min(busy.get(place, 0), own + others)
            # A process that hardly runs must not be given the error in idle power.
            price[place] = max(active[place], 0) / max(own, shared_by, seconds / 10)
        return [use.seconds * price[at] for use, at in zip(uses, places, strict=True)]


class ByCpuTime:
    name, basis = MODEL, Basis.MODELLED

    def __init__(self, tenancy: Tenancy | None = None) -> None:
        self._by_time = cpu_time_model(detect_cpu(), tenancy)
        self.about = f"Modelled, not measured, by {self._by_time.describe()}."

    def joules(self, uses: list[Use], seconds: float, measured: list[float]) -> list[float]:
        """Within an update, threads are taken to overlap only as far as they must."""
        busy = sum(use.seconds for use in uses)
        watts = self._by_time.joules(busy, min(busy, seconds)) / busy if busy else 0
        return [use.seconds * watts for use in uses]


class ByEvents(ByCpuTime):
    """Uses CPU time until a thread's events open. Raises OSError if the first's are refused."""

    name = EVENTS

    def __init__(self, model: EventModel, tids: list[int]) -> None:
        super().__init__()
        self._model = model
        self.about = (
            f"Modelled, not measured: event counts ({model.name}), "
            f"model range ×{model.low_factor:.2g} to ×{model.high_factor:.2g}."
        )
        self._events: dict[int | None, dict[str, TaskCount]] = {}
        self._joules: dict[int | None, float] = {}
        self._attach(tids[0])
        self._follow(tids)

    def joules(self, uses: list[Use], seconds: float, measured: list[float]) -> list[float]:
        joules = super().joules(uses, seconds, measured)
        before, self._joules = self._joules, {}
        for index, use in enumerate(uses):
            if events := self._events.get(use.tid):
                total = self._model.joules({name: event.read() for name, event in events.items()})
                self._joules[use.tid] = max(total, before.get(use.tid, 0))
                joules[index] = self._joules[use.tid] - before.get(use.tid, 0)
        self._follow([use.tid for use in uses if use.tid])
        return joules

    def _follow(self, tids: list[int]) -> None:
        self._events = {tid: self._events[tid] for tid in tids if tid in self._events}
        for tid in tids:
            if tid not in self._events:
                with suppress(OSError):
                    self._attach(tid)

    def _attach(self, tid: int) -> None:
        self._events[tid] = {name: TaskCount(name, tid) for name in self._model.nanojoules}


def model_pricing(name: str, tids: list[int], warnings: list[Notice]) -> ByCpuTime:
    if tids and (chosen := choose_event_model(name, warnings)):
        try:
            return ByEvents(chosen[0], tids)
        except OSError as error:
            refuse(name, chosen[0], error, warnings)
    return ByCpuTime(CPU_TIME_MODELS.get(name))
