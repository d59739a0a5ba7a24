"""The program's energy by thread, by region and by domain."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

from greencc.attribute.booking import Booking
from greencc.profile import model
from greencc.record.recording import Recording

_Task = tuple[int, int]
"""A process's id and a thread's."""
_Place = tuple[int, int]
"""A file's number and an offset in it."""


class Gains(NamedTuple):
    """What became of a sampled joule at each place, once its function's probes were taken off.

    A function also gets a share of the time that was not sampled. That is in its regions, but in no
    thread: it is mostly of threads that were too short to sample.
    """

    threads: Mapping[_Place, float]
    regions: Mapping[_Place, float]


def add_threads_and_regions(
    run: model.Run, recording: Recording, booking: Booking, gains: Gains
) -> dict[_Task, int]:
    """Return the position of each thread's row."""
    by_thread, by_region = _joules(booking, gains, run.totals.program_joules)
    places = _thread_rows(booking, recording, by_thread)
    run.threads = _threads(booking, recording, by_thread, places)
    run.regions = [
        model.Region(number, None if parent < 0 else parent, name, entries, seconds)
        for number, (parent, name, entries, seconds) in enumerate(recording.regions)
    ]
    for (number, _, samples, seconds, _), joules in zip(
        booking.ledger.regions(), by_region, strict=True
    ):
        if number >= 0:
            region = run.regions[number]
            region.samples, region.cpu_seconds, region.joules = samples, seconds, joules
    positions = {(thread.pid, thread.tid): at for at, thread in enumerate(run.threads)}
    return {task: positions[row] for task, row in places.items()}


def _joules(
    booking: Booking, gains: Gains, program_joules: float
) -> tuple[list[float], list[float]]:
    """Return the program's joules in each of the ledger's threads, and in each of its regions."""
    ledger, usual = booking.ledger, program_joules / (booking.own_joules or 1)

    def weighed(
        rows: list[tuple[int, int, int, float, float]],
        joint: Mapping[tuple[_Place, _Place], float],
        by_place: Mapping[_Place, float],
    ) -> list[float]:
        joules = {(key, subkey): sampled * usual * (key >= 0) for key, subkey, *_, sampled in rows}
        for (group, place), sampled in joint.items():
            joules[group] += sampled * (by_place.get(place, usual) - usual)
        excess = max(sum(joules.values()) / (program_joules or 1), 1)
        return [max(amount, 0) / excess for amount in joules.values()]

    return (
        weighed(ledger.threads(), ledger.thread_places(), gains.threads),
        weighed(ledger.regions(), ledger.region_places(), gains.regions),
    )


def _threads(
    booking: Booking, recording: Recording, joules: list[float], places: Mapping[_Task, _Task]
) -> list[model.Thread]:
    rows: dict[_Task, model.Thread] = {}
    tallies, members = booking.ledger.threads(), Counter(places.values())
    for pid, tid in members:
        name = recording.thread_names.get(tid) if tid else f"[{members[pid, tid]:,} more threads]"
        rows[pid, tid] = model.Thread(pid, tid, name, 0, 0.0, 0.0)
    for (pid, tid, samples, seconds, _), used in zip(tallies, joules, strict=True):
        row = rows[places[pid, tid]]
        row.samples += samples
        row.cpu_seconds += seconds
        row.joules += used
    for task, use in recording.thread_use.items():
        row = rows[places[task]]
        row.wakeups = (row.wakeups or 0) + use.wakeups
        row.context_switches = (row.context_switches or 0) + use.context_switches
        row.page_faults = (row.page_faults or 0) + use.page_faults
    return list(rows.values())


def _thread_rows(booking: Booking, recording: Recording, joules: list[float]) -> dict[_Task, _Task]:
    """The row of each thread: its own, its process's rest, or the rest of all."""
    ranks = {task: (0.0, use.wakeups) for task, use in recording.thread_use.items()}
    for (pid, tid, *_), used in zip(booking.ledger.threads(), joules, strict=True):
        ranks[pid, tid] = used, 0
    kept = set(nlargest(model.MOST_THREADS, ranks, key=ranks.__getitem__))
    processes = {pid for pid, _ in kept}
    return {
        (pid, tid): (pid, tid) if (pid, tid) in kept else (pid if pid in processes else 0, 0)
        for pid, tid in sorted(ranks)
    }


def add_domains(
    run: model.Run,
    positions: Mapping[_Task, int],
    total: Booking,
    domains: Mapping[str, Booking],
    gains: Gains,
) -> None:
    """Complete `run.shares`, which comes with each sampled function's raw part of each domain."""
    raw: dict[str, dict[int, float]] = defaultdict(dict)
    for share in run.shares:
        raw[share.domain][share.row] = share.joules
    run.shares = []
    own = run.totals.program_joules / (total.own_joules or 1)
    thread_rows = [positions[pid, tid] for pid, tid, *_ in total.ledger.threads()]
    for name, booking in domains.items():
        program = booking.own_joules * own
        run.domains.append(
            model.Domain(
                *(name, booking.total_joules, booking.idle_joules, booking.other_joules),
                *(booking.own_joules - program, program),
            )
        )
        usual = booking.own_joules / (total.own_joules or 1)
        weights = [raw[name].get(row.id, row.joules * usual) for row in run.functions]
        scale = program / (sum(weights) or 1)
        by_thread: dict[int, float] = defaultdict(float)
        threads, regions = _joules(booking, gains, program)
        for position, joules in zip(thread_rows, threads, strict=True):
            by_thread[position] += joules
        numbers = (row[0] for row in booking.ledger.regions())
        by_table = {
            "functions": dict(enumerate(weight * scale for weight in weights)),
            "threads": by_thread,
            "regions": {n: joules for n, joules in zip(numbers, regions, strict=True) if n >= 0},
        }
        run.shares += [
            model.Share(name, table, row, joules)
            for table, rows in by_table.items()
            for row, joules in rows.items()
        ]
