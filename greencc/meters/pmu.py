"""Opens perf events by name."""

from pathlib import Path

from greencc.core.counting import Event
from greencc.models.events import event_code


def pmu_folder(sysfs: str, pmu: str) -> Path:
    return Path(sysfs, "bus", "event_source", "devices", pmu)


def open_task_event(name: str, tid: int = 0, cpu: int = -1, period: int = 0) -> Event:
    """Count for one thread, or by default for the programs that this thread starts.

    The kernel's work for it is included where that is allowed. Raises OSError.
    """
    code = event_code(name)
    if code is None:
        raise OSError(0, f"{name} is no event that perf knows")
    try:
        return Event(*code, pid=tid, cpu=cpu, period=period)
    except PermissionError:
        return Event(*code, pid=tid, cpu=cpu, period=period, kernel=False)


def scaled_count(event: Event) -> float:
    """Return the count, scaled up for the time that a full PMU left the event uncounted."""
    count, enabled_ns, running_ns = event.read()
    return count * enabled_ns / running_ns if running_ns else 0.0
