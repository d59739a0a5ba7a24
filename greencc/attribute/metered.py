"""Books a meter's readings, for the total and for each domain, one socket at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from greencc.attribute.booking import Booking, book_by_time
from greencc.attribute.cpu_time import Chunk, CpuTime, chunks, settle
from greencc.attribute.timeline import SampledSpans
from greencc.base.arrays import appended, ratio
from greencc.base.notices import Notice
from greencc.base.words import quantity
from greencc.core.ledger import split_intervals
from greencc.meters.meter import SLOW_PERIOD_NS
from greencc.profile import model
from greencc.record.recording import Readings, Recording, Rows, reading_type

TOTAL = "total"
NEVER_APPORTIONED = ("gpu",)

# Energy that the meter shows far from any sample may be the program's, in bursts too short to
# sample, or an error in idle power. It is the program's up to this much per busy CPU.
_MOST_UNSAMPLED_WATTS = 60
# What is left over is worth a warning above these shares of the program's energy and of the total.
_NOTABLE_OF_OWN, _NOTABLE_OF_TOTAL = 0.1, 0.02
_COARSE_NS = 20_000_000
_NOTABLY_COARSE = 0.25  # of the sampled time


@dataclass
class Metered:
    bookings: dict[str, Booking]
    """TOTAL and each domain that can be apportioned."""
    power: list[model.Power]
    warnings: list[Notice] = field(default_factory=list)


@dataclass
class _Pool:
    """Channels that the same CPUs draw on. Its arrays are seconds in each window."""

    channels: list[int]
    socket: int | None
    idle_watts: float
    own: np.ndarray
    unsampled: np.ndarray
    others: np.ndarray


def is_slow(readings: Readings) -> bool:
    return readings.has_total and readings.period_ns >= SLOW_PERIOD_NS


def book_metered(recording: Recording, time: CpuTime, readings: Readings) -> Metered:
    channels = readings.channels
    members = {TOTAL: [index for index, channel in readings.trusted() if channel.in_total]}
    for index, channel in readings.trusted():
        if channel.domain not in NEVER_APPORTIONED:
            members.setdefault(channel.domain, []).append(index)
    pools = {name: _pools(readings, time, group) for name, group in members.items() if group}
    bookings = {name: Booking(SampledSpans(recording)) for name in pools}
    by_interval = (recording.sampler or recording.trace) and not is_slow(readings)

    series = _MeterSeries(readings)
    by_window = np.zeros((len(time.wall), len(channels)))
    coarse_ns = 0
    for chunk in chunks(recording):
        times = recording.checkpoints["time_ns"][chunk.windows.start : chunk.windows.stop + 1]
        edges_ns, joules = series.intervals(times)
        by_window[chunk.windows] = np.add.reduceat(joules, edges_ns.searchsorted(times[:-1]))
        by_window[chunk.windows] *= time.measuring[chunk.windows, None]
        coarse_ns += _coarse_ns(chunk.samples, edges_ns)
        for name, booking in bookings.items() if by_interval else ():
            paid = np.zeros(len(chunk.samples))
            for pool in pools[name]:
                total = by_window[chunk.windows, pool.channels].sum(axis=1)
                shares = _sample_shares(pool, chunk, edges_ns, joules)
                paid += _book_windows(booking, pool, chunk, total, time, shares)
            booking.book(chunk.samples, paid, time)
    if not by_interval:
        bookings = {name: _book_whole(recording, time, pools[name], by_window) for name in pools}
    metered = Metered(bookings, _power_rows(recording, readings, by_window))
    if TOTAL in bookings:
        idle_joules = sum(pool.idle_watts for pool in pools[TOTAL]) * float(time.wall.sum())
        metered.warnings += _warn_of_leftover(bookings[TOTAL], idle_joules)
        if by_interval:
            metered.warnings += _warn_if_coarse(coarse_ns * time.seconds_per_ns, time.total)
    return metered


def _coarse_ns(samples: np.ndarray, edges_ns: np.ndarray) -> int:
    """Return the sampled time that fell between readings far apart."""
    interval = edges_ns[1:-1].searchsorted(samples["time_ns"])
    return int(samples["weight_ns"] @ (np.diff(edges_ns) > _COARSE_NS)[interval])


def _warn_if_coarse(coarse_seconds: float, cpu_seconds: float) -> Iterator[Notice]:
    if coarse_seconds > max(_NOTABLY_COARSE * cpu_seconds, _COARSE_NS / 1e9):
        yield Notice(
            "coarse-readings",
            f"{coarse_seconds / cpu_seconds:.0%} of the CPU time fell between readings over "
            f"{_COARSE_NS / 1e6:.0f} ms apart, as it does just after a sleep and under MPI. The "
            "functions that ran there share energy by CPU time",
        )


def _warn_of_leftover(booking: Booking, idle_joules: float) -> Iterator[Notice]:
    leftover = booking.idle_joules - idle_joules
    if leftover > max(
        _NOTABLE_OF_OWN * booking.own_joules, _NOTABLE_OF_TOTAL * booking.total_joules
    ):
        yield Notice(
            "above-idle",
            f"The meter showed {quantity(leftover, 'J')} more than idle power and CPU time account "
            "for, which counts as idle. The program's joules are low if it caused that, as through "
            "I/O, and high if idle power has risen",
            "Compare totals, or give the present idle power with --idle",
        )


def _pools(readings: Readings, time: CpuTime, members: Sequence[int]) -> list[_Pool]:
    channels, idle = readings.channels, readings.idle
    watts = idle.channel_watts
    if not watts:  # a figure for the total alone is shared among the largest parts of it
        large = [channel.in_total and channel.domain != "dram" for channel in channels]
        watts = tuple(idle.watts * is_large / max(sum(large), 1) for is_large in large)
    everywhere, by_socket = _others(time, idle.busy_cpus)
    pools = []
    for socket in dict.fromkeys(channels[index].socket for index in members):
        mine = [index for index in members if channels[index].socket == socket]
        cpus = slice(None) if socket is None else slice(socket, socket + 1)
        unsampled = time.unsampled[:, cpus].sum(axis=1)
        own = time.sampled[:, cpus].sum(axis=1) + unsampled
        others = everywhere if socket is None else by_socket[:, cpus].sum(axis=1)
        pools.append(_Pool(mine, socket, sum(watts[i] for i in mine), own, unsampled, others))
    return pools


def _others(time: CpuTime, idle_cpus: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the CPU time of other processes and greencc in each window, in all and by socket.

    Each CPU's time is rounded to a tick, so only the whole machine's says how much there was.
    """
    background = idle_cpus * time.wall[:, None] / time.machine.shape[1]
    extra = time.machine - time.sampled - time.unsampled - background
    everywhere = settle(extra.sum(axis=1))
    by_socket = np.transpose([settle(column) for column in extra.T])
    return everywhere, by_socket * (everywhere.sum() / (by_socket.sum() or 1))


def _sample_shares(
    pool: _Pool, chunk: Chunk, edges_ns: np.ndarray, joules: np.ndarray
) -> np.ndarray:
    """Each sample's part of the intervals around it; NaN for those on another socket."""
    here = np.full(len(chunk.samples), True) if pool.socket is None else chunk.socket == pool.socket
    above_idle = joules[:, pool.channels].sum(axis=1) - pool.idle_watts * np.diff(edges_ns) / 1e9
    split = np.zeros(here.sum())
    split_intervals(edges_ns, above_idle, chunk.samples.compress(here), split)
    shares = np.full(len(here), np.nan)
    shares[here] = split
    return shares


def _book_windows(
    booking: Booking,
    pool: _Pool,
    chunk: Chunk,
    total: np.ndarray,
    time: CpuTime,
    shares: np.ndarray,
) -> np.ndarray:
    """Divide each window by CPU time, and return what each sample is paid."""

    def by_window(values: np.ndarray) -> np.ndarray:
        return np.bincount(chunk.window, values, len(chunk))

    own, others = pool.own[chunk.windows], pool.others[chunk.windows]
    active = (total - pool.idle_watts * time.wall[chunk.windows]).clip(0)
    other = active * ratio(others, own + others)
    # The trace of a weight matters only in a window where every interval came out empty.
    weights = np.nan_to_num(shares + chunk.samples["weight_ns"] * 1e-24)
    seen = by_window(weights)
    mine = np.minimum(active - other, np.maximum(seen, own * _MOST_UNSAMPLED_WATTS))
    placed = mine * (1 - ratio(pool.unsampled[chunk.windows], own)) * (seen > 0)
    booking.total_joules += float(total.sum())
    booking.other_joules += float(other.sum())
    booking.idle_joules += float((total - other - mine).sum())
    booking.unsampled_joules += float((mine - placed).sum())
    booking.spans.unsampled_joules[chunk.windows] += mine - placed
    paid: np.ndarray = weights * ratio(placed, seen)[chunk.window]
    return paid


def _book_whole(
    recording: Recording, time: CpuTime, pools: list[_Pool], by_window: np.ndarray
) -> Booking:
    """One window for the whole run, and the program's part of it split by CPU time."""
    total = other = mine = 0.0
    for pool in pools:
        joules = float(by_window[:, pool.channels].sum())
        active = max(joules - pool.idle_watts * float(time.wall.sum()), 0)
        own, others = float(pool.own.sum()), float(pool.others.sum())
        theirs = active * others / (own + others) if others else 0.0
        # With no samples to go by, only a program that mostly slept is held to the limit.
        limit = np.inf if own > time.wall.sum() / 2 else own * _MOST_UNSAMPLED_WATTS
        total, other, mine = total + joules, other + theirs, mine + min(active - theirs, limit)
    booking = book_by_time(recording, time, mine / time.total if time.total else 0)
    return replace(
        booking, total_joules=total, other_joules=other, idle_joules=total - other - mine
    )


class _MeterSeries:
    def __init__(self, readings: Readings) -> None:
        dtype = reading_type(readings.channels)
        self._rows = Rows(readings.spool, dtype)
        self._latest = np.empty(0, dtype)

    def intervals(self, checkpoints_ns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some windows' edges and the updates among them, and each channel's joules between."""
        start_ns, end_ns = int(checkpoints_ns[0]), int(checkpoints_ns[-1])
        seen = np.concatenate([self._latest, self._rows.until(end_ns)])
        self._latest = seen[-1:]
        rows = np.concatenate([seen, self._rows.peek()])
        times = rows["time_ns"]
        edges = np.concatenate([checkpoints_ns, times[(times > start_ns) & (times < end_ns)]])
        edges.sort(kind="stable")  # np.union1d would not see that both parts are in order
        edges = edges[appended(True, np.diff(edges) > 0)]
        energy_uj = []
        for column in rows["energy_uj"].T:
            # An interval in which this channel did not tick joins the next one.
            ticked = np.diff(column, prepend=-1) != 0
            ticked[:2] = ticked[-2:] = True
            energy_uj.append(np.interp(edges - start_ns, times[ticked] - start_ns, column[ticked]))
        return edges, np.diff(np.transpose(energy_uj), axis=0) / 1e6


def _power_rows(recording: Recording, readings: Readings, joules: np.ndarray) -> list[model.Power]:
    """Windows are joined as needed, so that a long run's profile stays small."""
    checkpoints, most = recording.checkpoints, model.MOST_POWER_SPANS
    elapsed = (checkpoints["time_ns"] - checkpoints["time_ns"][0]) / 1e9
    measured = np.flatnonzero(checkpoints["measuring"][:-1])
    step = -(-len(measured) // most)
    pauses = np.flatnonzero(np.diff(measured) > 1) + 1
    rows = []
    for stretch in np.split(measured, pauses if len(pauses) < most else []):
        for span in np.split(stretch, range(step, len(stretch), step)):
            # A span that takes in pauses ends that much earlier, so that its power is right.
            paused = (elapsed[span[1:]] - elapsed[span[:-1] + 1]).sum()
            start, end = float(elapsed[span[0]]), float(elapsed[span[-1] + 1] - paused)
            used = joules[span].sum(0).tolist()
            for index, channel in readings.trusted():
                rows.append(model.Power(start, end, channel.domain, channel.socket, used[index]))
    return rows
