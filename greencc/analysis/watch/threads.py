"""The CPU time that a process's threads use from one look to the next."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from greencc.base.errors import Absent
from greencc.base.processes import TICK_NS, cpu_seconds, family, status_fields
from greencc.meters.sysfs import number

_ENDED = "[ended threads]"
# Clocks that advance by ticks differ by this much without any thread having ended.
_JITTER_SECONDS = 0.03
_STATE, _USER, _SYSTEM, _THREADS, _STARTED, _CPU = 0, 11, 12, 17, 19, 36


@dataclass(frozen=True)
class Use:
    pid: int
    tid: int | None
    name: str
    cpu: int
    """Where it last ran."""
    seconds: float


class Threads:
    """Follows the threads of a process and of all its descendants."""

    def __init__(self, pid: int) -> None:
        self._pid, self._started = pid, _start_time(pid)
        if self._started is None:
            raise Absent(f"there is no process {pid}", "look up its id with ps")
        self._before = {use.tid: use.seconds for use in self._so_far()}
        self._accounted = sum(cpu_seconds(pid))

    @property
    def tids(self) -> list[int]:
        return [tid for tid in self._before if tid]

    def step(self) -> list[Use]:
        """What each used since the last step, or nothing once the process has ended."""
        totals, whole = list(self._so_far()), sum(cpu_seconds(self._pid))
        if _start_time(self._pid) != self._started:
            return []
        uses = [replace(u, seconds=max(u.seconds - self._before.get(u.tid, 0), 0)) for u in totals]
        self._before = {use.tid: use.seconds for use in totals}
        self._accounted += sum(use.seconds for use in uses)
        if uses and whole - self._accounted > _JITTER_SECONDS:
            uses.append(Use(self._pid, None, _ENDED, uses[0].cpu, whole - self._accounted))
            self._accounted = whole
        return uses

    def _so_far(self) -> Iterator[Use]:
        for pid in family(self._pid):
            with suppress(OSError):
                for task in Path(f"/proc/{pid}/task").iterdir():
                    with suppress(OSError, IndexError):
                        yield _read_task(pid, task)


def _read_task(pid: int, task: Path) -> Use:
    head, _, tail = (task / "stat").read_bytes().rpartition(b")")
    fields = tail.split()
    used_ns = number(task / "schedstat") or (int(fields[_USER]) + int(fields[_SYSTEM])) * TICK_NS
    name = head.partition(b"(")[2].decode(errors="replace")
    return Use(pid, int(task.name), name, int(fields[_CPU]), used_ns / 1e9)


def _start_time(pid: int) -> bytes | None:
    """It tells a process from a later one with the same id. None once it has ended."""
    with suppress(OSError, IndexError):
        fields = status_fields(pid)
        if fields[_STATE] != b"Z" or fields[_THREADS] != b"1":
            return fields[_STARTED]
    return None
