"""Calibrates this machine against its meter."""

import os
from collections.abc import Callable, Iterable

import numpy as np

from greencc.analysis.calibrate.loads import KernelLoads, Load, memory_workloads
from greencc.analysis.calibrate.measure import countable, measure, observe
from greencc.analysis.calibrate.observations import CPU_TIME, Observations
from greencc.base.cleanup import scratch_folder
from greencc.base.notices import Notice
from greencc.meters.meter import SECOND_NS, Meter
from greencc.models.calibration import IdlePower
from greencc.record.idle import QUIET_CPUS, measure_idle

_UPDATES_PER_RUN = 10
_IDLE_RUNS = 3


def observe_machine(
    meter: Meter,
    events: list[str],
    seconds: float | None,
    track: Callable[[list[Load]], Iterable[Load]],
    warnings: list[Notice],
) -> tuple[Observations, IdlePower]:
    """`seconds` is for each run. `track` shows progress through the workloads."""
    seconds = seconds or max(1, _UPDATES_PER_RUN * meter.period_ns / SECOND_NS)
    cpus = len(os.sched_getaffinity(0))
    loads = sorted({1, max(cpus // 2, 1), cpus})
    wanted = [event for event in events if event != CPU_TIME]
    events = countable(wanted)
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
    idle = IdlePower(meter.identity, channel_watts, busy_cpus)
    return observe(runs, watts, idle_watts, kernels.table.name), idle
