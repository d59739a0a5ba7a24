"""Runs workloads under a meter and the event counters."""

import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from greencc.analysis.calibrate.loads import Load
from greencc.analysis.calibrate.observations import CPU_TIME, Observations
from greencc.base.cleanup import child, scratch_file
from greencc.base.errors import Failed
from greencc.base.notices import Notice
from greencc.base.processes import children_cpu_seconds
from greencc.meters.meter import SECOND_NS, Meter, energy_at, read_rows
from greencc.meters.pmu import open_task_event, scaled_count
from greencc.record.load import busy_ns

# With the NMI watchdog's, these are as many as most PMUs count at once.
EVENTS = ("cycles", "instructions", "cache-misses", "branch-misses")


@dataclass(frozen=True)
class Observation:
    workload: Load
    start_ns: int
    end_ns: int
    counts: dict[str, float]
    other_cpus: float


def countable(events: Sequence[str]) -> list[str]:
    found = []
    for name in events:
        with suppress(OSError):
            open_task_event(name).close()
            found.append(name)
    return found


def measure(
    meter: Meter, workloads: Iterable[Load], events: Sequence[str], warnings: list[Notice]
) -> tuple[list[Observation], np.ndarray]:
    """The runs, and the mean watts of each."""
    with scratch_file() as spool:
        with meter.polling(spool, warnings):
            runs = [_run(workload, events) for workload in workloads]
        rows = read_rows(spool, meter)
    # A slow meter still shows the previous workload for an update or two.
    starts = [min(r.start_ns + 2 * meter.period_ns, (r.start_ns + r.end_ns) // 2) for r in runs]
    ends = [run.end_ns for run in runs]
    in_total = [channel.in_total for channel in meter.channels]
    energy_uj = (energy_at(rows, ends) - energy_at(rows, starts))[:, in_total].sum(axis=1)
    return runs, energy_uj * 1e3 / np.subtract(ends, starts)


def observe(
    runs: list[Observation], watts: np.ndarray, idle_watts: float, table: str
) -> Observations:
    seconds = np.array([run.end_ns - run.start_ns for run in runs]) / SECOND_NS
    counted = [run.workload.counted_joules or {} for run in runs]
    return Observations(
        f"{len(runs)} runs of greencc's calibration workloads",
        watts,
        np.array([run.workload.name for run in runs]),
        {
            event: np.array([run.counts[event] for run in runs]) / seconds
            for event in runs[0].counts
        },
        idle_watts,
        {
            kind: np.array([joules.get(kind, np.nan) for joules in counted]) / seconds
            for kind in max(counted, key=len)
        },
        table,
    )


def _run(workload: Load, names: Sequence[str]) -> Observation:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        events = {name: stack.enter_context(closing(open_task_event(name))) for name in names}
        start_ns, cpu_before, busy_before = time.monotonic_ns(), children_cpu_seconds(), busy_ns()
        start = partial(child, workload.command, stdout=subprocess.DEVNULL, env=environment)
        copies = [stack.enter_context(start()) for _ in range(workload.copies)]
        statuses = [copy.wait() for copy in copies]
        end_ns, cpu_ns = time.monotonic_ns(), (children_cpu_seconds() - cpu_before) * SECOND_NS
        if any(statuses):
            raise Failed(f"the {workload.name} workload failed", "check for free memory")
        counts = {CPU_TIME: cpu_ns} | {name: scaled_count(e) for name, e in events.items()}
    other_cpus = (busy_ns() - busy_before - cpu_ns) / (end_ns - start_ns)
    return Observation(workload, start_ns, end_ns, counts, other_cpus)
