"""Opens perf events by name, on every kind of core."""

from collections.abc import Iterable
from pathlib import Path

from greencc.base.paths import sysfs_root
from greencc.core.counting import Event
from greencc.meters.sysfs import cpu_list, number, text
from greencc.models.events import RAW, SOFTWARE, event_code

_PMU_TYPE_SHIFT = 32  # PERF_PMU_TYPE_SHIFT


def pmu_folder(sysfs: str, pmu: str) -> Path:
    return Path(sysfs, "bus", "event_source", "devices", pmu)


def has_pmu() -> bool:
    return pmu_folder(sysfs_root(), "cpu").exists() or bool(_core_pmus())


def _core_pmus() -> dict[int, list[int]]:
    """Return the CPUs of each kind of core, by its PMU's type. Other PMUs have no `cpus` file."""
    files = sorted(pmu_folder(sysfs_root(), "").glob("*/cpus"))
    pmus = {number(file.with_name("type")): cpu_list(text(file)) for file in files}
    return {kind: cpus for kind, cpus in pmus.items() if kind is not None and cpus}


class TaskCount:
    """Counts for one thread wherever it runs, or by default for the programs that this one starts.

    A generic event counts on only one kind of core, so a hybrid processor needs one for each kind.
    """

    def __init__(self, name: str, tid: int = 0) -> None:
        """Raises OSError."""
        kind, config = _code(name)
        pmus = {} if kind == SOFTWARE else _core_pmus()
        if len(pmus) < 2:
            self._events = [_open(kind, config, tid)]
        elif kind == RAW:
            self._events = [_open(pmu, config, tid) for pmu in pmus]
        else:
            try:
                self._events = [_open(kind, config | pmu << _PMU_TYPE_SHIFT, tid) for pmu in pmus]
            except FileNotFoundError:  # older Arm kernels pick the PMU only by the CPU
                cpus = [cpu for its in pmus.values() for cpu in its]
                self._events = [_open(kind, config, tid, cpu) for cpu in cpus]

    def read(self) -> float:
        return scaled_count(self._events)[0]

    def close(self) -> None:
        for event in self._events:
            event.close()


def open_task_event(name: str, cpu: int = -1, period: int = 0) -> Event:
    """Count for the programs that this thread starts, while they run on `cpu`. Raises OSError."""
    kind, config = _code(name)
    if kind == RAW:  # the kernel finds a CPU's own PMU only for generic events
        kind = next((pmu for pmu, cpus in _core_pmus().items() if cpu in cpus), RAW)
    return _open(kind, config, 0, cpu, period)


def scaled_count(events: Iterable[Event]) -> tuple[float, float]:
    """Return the count of events that share out the CPUs, and the factor that it was scaled by.

    That makes up for the time in which a full PMU counted none of them. Each is enabled wherever
    its thread runs, and running only on its own CPUs.
    """
    counts, enabled_ns, running_ns = zip(*(event.read() for event in events), strict=True)
    scale = max(max(enabled_ns) / sum(running_ns), 1) if any(running_ns) else 1
    return sum(counts) * scale, scale


def _code(name: str) -> tuple[int, int]:
    if (code := event_code(name)) is None:
        raise OSError(0, f"{name} is no event that perf knows")
    return code


def _open(kind: int, config: int, tid: int, cpu: int = -1, period: int = 0) -> Event:
    """The kernel's work for the thread is included where that is allowed."""
    try:
        return Event(kind, config, pid=tid, cpu=cpu, period=period)
    except PermissionError:
        return Event(kind, config, pid=tid, cpu=cpu, period=period, kernel=False)
