"""Energy per thread from perf events, for a machine with a PMU but no meter.

The kernel saves and restores a thread's event counts at each task switch. Each event is set to
overflow once per fixed amount of modelled energy, and then notes which thread was running.
"""

import errno
import time
from collections.abc import Sequence

import numpy as np

from greencc.base.errors import Absent, Denied
from greencc.base.notices import Notice
from greencc.meters.access import CONTAINER_PERF_EVENTS, perf_remedy
from greencc.meters.choice import CPU_TIME_MODELS, EVENTS
from greencc.meters.pmu import has_pmu, open_task_event, scaled_count
from greencc.meters.sysfs import online_cpus
from greencc.models.calibration import find_calibration
from greencc.models.events import DEFAULT, EventModel, read_event_model
from greencc.models.microarchitecture import detect_cpu

THREAD_ENERGY = np.dtype([("time_ns", "i8"), ("pid", "i4"), ("tid", "i4"), ("joules", "f8")])
"""The energy that a thread used since its previous row."""

_NOTE = np.dtype([("time_ns", "i8"), ("pid", "i4"), ("tid", "i4"), ("count", "i8")])
_QUANTUM_NANOJOULES = 1e7  # about a thousand interrupts a second from a busy core
_SETTLING_NS = 20_000_000
_REMEDIES = {
    errno.EPERM: f"raise `ulimit -l`, or else {CONTAINER_PERF_EVENTS}",
    errno.EMFILE: "raise `ulimit -n` to more than eight times the number of CPUs",
}


class _Term:
    """One event of a model, on every CPU."""

    def __init__(self, name: str, nanojoules: float, cpus: Sequence[int]) -> None:
        self._joules = nanojoules / 1e9
        period = max(round(min(_QUANTUM_NANOJOULES / nanojoules, 2**40)), 1)
        # The kernel maps an inherited event's ring only if the event is tied to one CPU.
        self.events = [open_task_event(name, cpu=cpu, period=period) for cpu in cpus]
        self.owed_joules = self._given_joules = 0.0
        """What has been counted, but is in no row."""

    def take(self) -> np.ndarray:
        notes = np.frombuffer(b"".join(event.drain() for event in self.events), _NOTE)
        count, scale = scaled_count(self.events)
        rows = notes.astype(THREAD_ENERGY)
        rows["joules"] *= self._joules * scale
        self._given_joules += rows["joules"].sum()
        self.owed_joules = count * self._joules - self._given_joules
        return rows


class EventEnergy:
    """Follows the next program that the calling thread starts. Raises OSError if refused."""

    def __init__(self, model: EventModel, fitted: bool) -> None:
        self.model, self.fitted = model, fitted
        cpus = online_cpus()
        self._terms = [_Term(name, nj, cpus) for name, nj in model.nanojoules.items() if nj]
        self._held = np.empty(0, THREAD_ENERGY)
        self._threads: set[tuple[int, int]] = set()

    def take(self, last: bool) -> bytes:
        """Rows of THREAD_ENERGY, in order of time."""
        # A note can reach its ring a little after its time stamp, and rings are read one by one.
        settled_ns = time.monotonic_ns() - _SETTLING_NS
        new = np.concatenate([term.take() for term in self._terms])
        self._threads.update(new[["pid", "tid"]].tolist())
        rows = np.concatenate([self._held, new[new["joules"] > 0]])
        rows = rows[rows["time_ns"].argsort()]
        if last:
            return rows.tobytes() + self._remainders().tobytes()
        count = rows["time_ns"].searchsorted(settled_ns)
        self._held = rows[count:]
        return rows[:count].tobytes()

    def _remainders(self) -> np.ndarray:
        """Every thread ends part of the way to an overflow, so they share what is left equally."""
        joules = max(sum(term.owed_joules for term in self._terms), 0) / (len(self._threads) or 1)
        now_ns = time.monotonic_ns()
        return np.array([(now_ns, *ids, joules) for ids in sorted(self._threads)], THREAD_ENERGY)

    def close(self) -> None:
        for term in self._terms:
            for event in term.events:
                event.close()


def choose_event_model(name: str, warnings: list[Notice]) -> tuple[EventModel, bool] | None:
    """The model that a --meter asks for, and whether it was fitted on this processor.

    Unasked, only this processor's calibration is used, and not if CPU time did better in it.
    """
    kind, _, path = name.partition(":")
    if name in CPU_TIME_MODELS or not (kind == EVENTS or has_pmu()):
        return None
    calibration = None if kind == EVENTS and path else find_calibration()
    own = calibration.events if calibration else None
    if kind != EVENTS:
        return (own, True) if own and own.beats_cpu_time is not False else None
    cpu = detect_cpu()
    if not (own or path) and cpu.arm:
        cause = "the shipped event weights are for x86, and this Arm processor has no calibration"
        raise Absent(cause, "run `greencc calibrate`, or use --meter model")
    stored = own or read_event_model(path or DEFAULT)
    if not (model := stored.for_cpu(cpu)):
        cause = f"no event here means what cache-misses did in the fit of {stored.name}"
        raise Absent(cause, "run `greencc calibrate`, or use --meter model")
    if model.vendor and (model.vendor == "arm") != cpu.arm:
        cause = (
            f"The weights of {model.name} are for {'x86' if cpu.arm else 'Arm'}, whose cores draw "
            "very different power, so these joules may lie far outside their range"
        )
        warnings.append(Notice("events-other-isa", cause, "Use --meter model"))
    elif model.beats_cpu_time is False:
        cause = f"The weights of {model.name} predicted held-out programs worse than CPU time did"
        warnings.append(Notice("events-worse", cause, "Use --meter model"))
    return model, own is not None


def refuse(name: str, model: EventModel, error: OSError, warnings: list[Notice]) -> None:
    """Raise if the event model was asked for by name, and otherwise warn if there is a remedy."""
    cause = f"cannot count {', '.join(model.nanojoules)} ({error.strerror})"
    remedy = _REMEDIES.get(error.errno or 0)
    if error.errno == errno.EACCES:
        remedy = perf_remedy(error, "follow only your own processes")
    if name.partition(":")[0] == EVENTS:
        no_pmu = Absent(cause, "that needs a PMU with those events, so use --meter model")
        raise (Denied(cause, remedy) if remedy else no_pmu) from error
    if remedy:
        refusal = Denied(f"greencc {cause}", remedy)
        warnings.append(Notice.because("events-denied", "The model uses CPU time alone", refusal))


def open_event_energy(name: str, warnings: list[Notice]) -> EventEnergy | None:
    """Open the event model for a --meter value. None means that the CPU-time model must do."""
    if chosen := choose_event_model(name, warnings):
        try:
            return EventEnergy(*chosen)
        except OSError as error:
            refuse(name, chosen[0], error, warnings)
    return None
