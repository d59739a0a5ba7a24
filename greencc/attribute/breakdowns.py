"""The program's energy by thread, by region and by domain."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from heapq import nlargest
from operator import itemgetter

from greencc.attribute.booking import Booking
from greencc.profile import model
from greencc.record.recording import Recording

_Task = tuple[int, int]
"""A process's id and a thread's."""


def add_threads_and_regions(run: model.Run, recording: Recording, booking: Booking) -> None:
    # Probes are known by function only, so they are taken off these rows evenly.
    own = run.totals.program_joules / (booking.own_joules or 1)
    run.threads = _threads(booking, recording.thread_names, own)
    run.regions = [
        model.Region(number, None if parent < 0 else parent, name, entries, seconds)
        for number, (parent, name, entries, seconds) in enumerate(recording.regions)
    ]
    for number, _, samples, seconds, joules in booking.ledger.regions():
        if number >= 0:
            region = run.regions[number]
            region.samples, region.cpu_seconds, region.joules = samples, seconds, joules * own


def _threads(booking: Booking, names: Mapping[int, str], own: float) -> list[model.Thread]:
    rows: dict[_Task, model.Thread] = {}
    tallies, places = booking.ledger.threads(), _thread_rows(booking)
    members = Counter(places)
    for (pid, tid), (_, _, samples, seconds, joules) in zip(places, tallies, strict=True):
        name = names.get(tid) if tid else f"[{members[pid, tid]:,} more threads]"
        row = rows.setdefault((pid, tid), model.Thread(pid, tid, name, 0, 0.0, 0.0))
        row.samples += samples
        row.cpu_seconds += seconds
        row.joules += joules * own
    return list(rows.values())


def _thread_rows(booking: Booking) -> list[_Task]:
    """The row of each thread in the ledger: its own, its process's rest, or the rest of all."""
    threads = booking.ledger.threads()
    kept = {row[:2] for row in nlargest(model.MOST_THREADS, threads, key=itemgetter(-1))}
    processes = {pid for pid, _ in kept}
    return [
        (pid, tid) if (pid, tid) in kept else (pid if pid in processes else 0, 0)
        for pid, tid, *_ in threads
    ]


def add_domains(run: model.Run, total: Booking, domains: Mapping[str, Booking]) -> None:
    """Complete `run.shares`, which comes with each sampled function's raw part of each domain."""
    raw: dict[str, dict[int, float]] = defaultdict(dict)
    for share in run.shares:
        raw[share.domain][share.row] = share.joules
    run.shares = []
    own = run.totals.program_joules / (total.own_joules or 1)
    positions = {(thread.pid, thread.tid): at for at, thread in enumerate(run.threads)}
    thread_rows = [positions[task] for task in _thread_rows(total)]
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
        for position, (*_, joules) in zip(thread_rows, booking.ledger.threads(), strict=True):
            by_thread[position] += joules * own
        by_table = {
            "functions": dict(enumerate(weight * scale for weight in weights)),
            "threads": by_thread,
            "regions": {row[0]: row[-1] * own for row in booking.ledger.regions() if row[0] >= 0},
        }
        run.shares += [
            model.Share(name, table, row, joules)
            for table, rows in by_table.items()
            for row, joules in rows.items()
        ]
