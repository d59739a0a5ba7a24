"""Calibrates this machine against its meter."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from greencc.analysis.calibrate.loads import KernelLoads, Load, memory_workloads
from greencc.analysis.calibrate.observations import CPU_TIME, Observations
from greencc.base.cleanup import child, scratch_file, scratch_folder
from greencc.base.errors import BadUsage, Failed
from greencc.base.notices import Notice
from greencc.base.processes import children_cpu_seconds
from greencc.meters.meter import SECOND_NS, Mark, Meter, energy_at, read_rows
from greencc.meters.pmu import TaskCount
from greencc.meters.trust import ENOUGH_UPDATES
from greencc.models.calibration import IdlePower
from greencc.record.idle import QUIET_CPUS, measure_idle
from greencc.record.load import busy_ns

_IDLE_RUNS = 3
# With the NMI watchdog's, these are as many as most PMUs count at once.
EVENTS = ("cycles", "instructions", "cache-misses", "branch-misses")


@dataclass(frozen=True)
class Observation:
    workload: Load
    start_ns: int
    end_ns: int
    counts: dict[str, float]
    other_cpus: float


def observe_machine(
    meter: Meter,
    events: list[str],
    seconds: float | None,
    track: Callable[[list[Load]], Iterable[Load]],
    warnings: list[Notice],
) -> tuple[Observations, IdlePower]:
    """`seconds` is for each run. `track` shows progress through the workloads."""
    shortest = meter.shortest_seconds
    seconds = seconds or max(1, shortest, ENOUGH_UPDATES * meter.period_ns / SECOND_NS)
    if seconds < shortest:
        cause = f"the {meter.name} meter is too slow for runs of {seconds:g} s"
        raise BadUsage(cause, f"give --seconds {shortest:g} or more")
    cpus = len(os.sched_getaffinity(0))
    loads = sorted({1, max(cpus // 2, 1), cpus})
    wanted = [event for event in events if event != CPU_TIME]
    events = []
    for event in wanted:
        with suppress(OSError):
            TaskCount(event).close()
            events.append(event)
    if missing := [event for event in wanted if event not in events]:
        warnings.append(
            Notice(
                "events-missing",
                f"This machine cannot count {', '.join(missing)}, so they get no weights",
                "See `greencc doctor`",
            )
        )
    channel_watts, busy_cpus = measure_idle(meter, _IDLE_RUNS * seconds)
    with scratch_folder() as folder:
        kernels = KernelLoads(folder)
        workloads = [*kernels.workloads(seconds, loads)]
        if events:
            workloads += memory_workloads(seconds, loads)
        # Light loads go first, while the package is as cool as it is under a light program.
        workloads.sort(key=lambda workload: workload.copies)
        runs, watts = measure(meter, track(workloads), events, warnings)
    others = max(busy_cpus, float(np.mean([run.other_cpus for run in runs])))
    if others > QUIET_CPUS:
        warnings.append(
            Notice(
                "busy-machine",
                f"Other processes kept {others:.1f} CPUs busy, and their energy is in the fit",
                "Calibrate again on a quiet machine",
            )
        )
    idle_watts = float(np.dot(channel_watts, [channel.in_total for channel in meter.channels]))
    idle = IdlePower(meter.identity, channel_watts, busy_cpus, time.time())
    return _observations(runs, watts, idle_watts, kernels.table.name), idle


def measure(
    meter: Meter, workloads: Iterable[Load], events: Sequence[str], warnings: list[Notice]
) -> tuple[list[Observation], np.ndarray]:
    """Run the workloads under a meter and perf events. Return the runs and their mean watts."""
    with scratch_file() as spool:
        with meter.polling(spool, warnings) as mark:
            runs = [_run(workload, events, mark) for workload in workloads]
        rows = read_rows(spool, meter)
    doubts = meter.doubts((runs[-1].end_ns - runs[0].start_ns) / SECOND_NS)
    for channel, doubt in zip(meter.channels, doubts, strict=True):
        if doubt and channel.in_total:
            raise doubt.within("nothing can be fitted, because ")
    # A slow meter still shows the previous workload for an update or two.
    starts = [min(r.start_ns + 2 * meter.period_ns, (r.start_ns + r.end_ns) // 2) for r in runs]
    ends = [run.end_ns for run in runs]
    in_total = [channel.in_total for channel in meter.channels]
    energy_uj = (energy_at(rows, ends) - energy_at(rows, starts))[:, in_total].sum(axis=1)
    return runs, energy_uj * 1e3 / np.subtract(ends, starts)


def _observations(
    runs: list[Observation], watts: np.ndarray, idle_watts: float, table: str
) -> Observations:
    seconds = np.array([run.end_ns - run.start_ns for run in runs]) / SECOND_NS
    counted = [run.workload.counted_joules or {} for run in runs]
    return Observations(
        f"{len(runs)} runs of greencc's calibration workloads",
        watts,
        np.array([run.workload.name for run in runs]),
        {name: np.array([run.counts[name] for run in runs]) / seconds for name in runs[0].counts},
        idle_watts,
        {
            kind: np.array([joules.get(kind, np.nan) for joules in counted]) / seconds
            for kind in max(counted, key=len)
        },
        table,
    )


def _run(workload: Load, names: Sequence[str], mark: Mark) -> Observation:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        events = {name: stack.enter_context(closing(TaskCount(name))) for name in names}
        mark(False)
        start_ns, cpu_before, busy_before = time.monotonic_ns(), children_cpu_seconds(), busy_ns()
        start = partial(child, workload.command, stdout=subprocess.DEVNULL, env=environment)
        copies = [stack.enter_context(start()) for _ in range(workload.copies)]
        statuses = [copy.wait() for copy in copies]
        mark(False)
        end_ns, cpu_ns = time.monotonic_ns(), (children_cpu_seconds() - cpu_before) * SECOND_NS
        if any(statuses):
            raise Failed(f"the {workload.name} workload failed", "check for free memory")
        counts = {CPU_TIME: cpu_ns} | {name: event.read() for name, event in events.items()}
    other_cpus = (busy_ns() - busy_before - cpu_ns) / (end_ns - start_ns)
    return Observation(workload, start_ns, end_ns, counts, other_cpus)
