"""A track for each thread, with its stacks over time and a marker for each region."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from greencc.base.words import printable, quantity
from greencc.profile.columns import NONE
from greencc.profile.model import Activity, Run, Thread
from greencc.profile.part import with_every_row_named
from greencc.profile.selection import NOT_SAMPLED, main_thread, thread_label
from greencc.profile.units import region_path
from greencc.reports.firefox.tables import REGION, Shared, Stacks, columns, milliseconds

_Process = tuple[int | None, int]
_INTERVAL_MARKER = 1
_NO_THREAD = Thread(0, 0, NOT_SAMPLED, 0, 0.0, 0.0)


def thread_tracks(run: Run, shared: Shared) -> list[dict[str, Any]]:
    """Return the costliest first."""
    run, activities = with_every_row_named(run), defaultdict[int, list[Activity]](list)
    for row in sorted(run.timeline, key=attrgetter("start_seconds")):
        activities[NONE if row.thread is None else row.thread].append(row)
    order = sorted(activities, key=lambda at: (at == NONE, -_sum(activities[at], "joules")))
    pids = _process_ids(run)
    threads = [_thread(run, at, activities[at], shared, pids) for at in order]
    _tell_apart(threads)
    return threads


def _sum(rows: Iterable[Activity], amount: str) -> float:
    return float(sum(map(attrgetter(amount), rows)))


def _thread(
    run: Run, position: int, rows: list[Activity], shared: Shared, pids: Mapping[_Process, str]
) -> dict[str, Any]:
    stacks, thread = Stacks(run, shared), _NO_THREAD if position == NONE else run.threads[position]
    samples = _samples(rows, stacks)
    return {
        "name": printable(thread_label(run, position)),
        "processName": printable(main_thread(run, thread).name or ""),
        "processType": "default",
        "pid": pids[thread.process],
        "tid": thread.tid,
        "isMainThread": thread.pid == thread.tid,
        "processStartupTime": 0,
        "processShutdownTime": None,
        "registerTime": 0,
        "unregisterTime": None,
        "pausedRanges": [],
        "showMarkersInTimeline": True,
        "samples": samples,
        "markers": columns(
            ("name", "startTime", "endTime", "phase", "category", "data"),
            _markers(run, rows, shared),
        ),
        **stacks.tables(),
    }


def _process_ids(run: Run) -> dict[_Process, str]:
    """Return each process's pid, followed by its rank if another rank has the same pid."""
    processes = {thread.process for thread in (*run.threads, _NO_THREAD)}
    uses = Counter(pid for _, pid in processes if pid)
    return {(rank, pid): f"{pid}.{rank}" if uses[pid] > 1 else str(pid) for rank, pid in processes}


def _tell_apart(threads: Sequence[dict[str, Any]]) -> None:
    """Give each process one main thread, and each thread an id of its own: ranks share ids."""
    tids, with_main = Counter(thread["tid"] for thread in threads), set()
    for number, thread in sorted(enumerate(threads), key=lambda pair: not pair[1]["isMainThread"]):
        thread["isMainThread"] = thread["pid"] not in with_main
        with_main.add(thread["pid"])
        if tids[thread["tid"]] > 1:
            thread["tid"] = f"{thread['tid']}.{number}"


def _samples(rows: list[Activity], stacks: Stacks) -> dict[str, Any]:
    """Lay each span's stacks end to end across it, each as long as its share of the CPU time.

    A sample lasts until the next, so one with no stack ends a stretch of work.
    """
    laid: list[tuple[float, int | None, float]] = []
    for (start, end), span in groupby(rows, attrgetter("start_seconds", "end_seconds")):
        seconds: dict[int, float] = defaultdict(float)
        for row in (row for row in span if row.cpu_seconds):
            seconds[stacks.of(row)] += row.cpu_seconds
        if not seconds:
            continue
        if laid and laid[-1][0] >= milliseconds(start):
            laid.pop()
        stretch = (end - start) / sum(seconds.values())
        for stack in sorted(seconds, key=stacks.path):
            laid.append((milliseconds(start), stack, milliseconds(seconds[stack])))
            start += seconds[stack] * stretch
        laid.append((milliseconds(end), None, 0))
    table = columns(("time", "stack", "weight"), laid)
    since_previous_ns = [round(ms * 1e6) for ms in [0, *table["weight"]][: len(laid)]]
    return table | {"weightType": "tracing-ms", "threadCPUDelta": since_previous_ns}


def _markers(run: Run, rows: list[Activity], shared: Shared) -> Iterator[tuple[Any, ...]]:
    """Yield one for each unbroken series of spans in which a region, or one inside it, ran."""
    series: dict[int, list[list[Activity]]] = defaultdict(list)
    for row in rows:
        region = row.region
        while region is not None:
            found = series[region]
            if not found or milliseconds(found[-1][-1].end_seconds) < milliseconds(
                row.start_seconds
            ):
                found.append([])
            found[-1].append(row)
            region = run.regions[region].parent
    for region, found in sorted(series.items()):
        name = shared.string(region_path(run, region))
        for its in found:
            joules, cpu_ms = _sum(its, "joules"), milliseconds(_sum(its, "cpu_seconds"))
            # The viewer would show a small number as 0.000, so it is given words too.
            data = {"type": "region", "joules": joules, "energy": quantity(joules, "J")}
            times = milliseconds(its[0].start_seconds), milliseconds(its[-1].end_seconds)
            yield name, *times, _INTERVAL_MARKER, REGION, data | {"cpu": cpu_ms}
