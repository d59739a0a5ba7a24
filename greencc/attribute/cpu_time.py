"""Who had the CPUs in each window of a run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greencc.base.arrays import appended
from greencc.record.recording import SAMPLE, Recording, Rows
from greencc.record.slices import TRACED

# Windows are handled this many at a time, which bounds memory and keeps numpy busy.
_CHUNK_WINDOWS = 200
_END_OF_TIME = 2**63 - 1
# The kernel's ticks of 10 ms can move this much CPU time across the edge of a window.
_JITTER_SECONDS = 0.02


@dataclass
class Chunk:
    windows: slice
    samples: np.ndarray
    window: np.ndarray
    """Each sample's, counted from the chunk's first."""
    socket: np.ndarray
    end_ns: int

    def __len__(self) -> int:
        return int(self.windows.stop - self.windows.start)


def chunks(recording: Recording) -> Iterator[Chunk]:
    """The samples of the windows that were measured."""
    checkpoints, rows = recording.checkpoints, Rows(recording.samples, SAMPLE)
    socket_of = np.zeros(max(recording.sockets, default=0) + 2, int)
    socket_of[list(recording.sockets)] = list(recording.sockets.values())
    for first in range(0, len(checkpoints) - 1, _CHUNK_WINDOWS):
        last = min(first + _CHUNK_WINDOWS, len(checkpoints) - 1)
        end_ns = int(checkpoints["time_ns"][last]) if last < len(checkpoints) - 1 else _END_OF_TIME
        samples = rows.until(end_ns)
        window = checkpoints["time_ns"][first + 1 : last].searchsorted(samples["time_ns"])
        kept = checkpoints["measuring"][first + window] > 0
        samples = samples.compress(kept)  # several times as fast as indexing
        socket = socket_of.take(samples["cpu"], mode="clip")
        yield Chunk(slice(first, last), samples, window[kept], socket, end_ns)


class CpuTime:
    """Seconds in each window, and zero in those not measured. A second axis is the socket."""

    def __init__(self, recording: Recording) -> None:
        checkpoints, ending = recording.checkpoints, recording.ending
        self.measuring = checkpoints["measuring"][:-1] > 0
        self.wall = np.diff(checkpoints["time_ns"]) * self.measuring / 1e9
        self.machine = np.diff(checkpoints["machine_ns"], axis=0) * self.measuring[:, None] / 1e9
        self.sampled = np.zeros_like(self.machine)
        traced_ns = 0
        for chunk in chunks(recording):
            traced_ns += int(chunk.samples["weight_ns"][chunk.samples["file"] == TRACED].sum())
            place = (chunk.window, chunk.socket)
            np.add.at(self.sampled[chunk.windows], place, chunk.samples["weight_ns"] / 1e9)

        sampled = float(self.sampled.sum())
        total = ending.user_seconds + ending.system_seconds
        # When the missing time was spent: by the sampler's own clock, or by how busy it all was.
        clock = np.diff(checkpoints["program_ns"]) * self.measuring / 1e9
        if not recording.sampler and clock.sum() > total * 1.5 + 0.01:
            total = float(clock.sum())  # too far apart for anything but children not waited for
        missing = settle((clock if clock.any() else self.machine.sum(axis=1)) - self.sampled.sum(1))
        missing = missing if missing.any() else self.wall
        missing = missing / missing.sum() * max(total - sampled, 0)
        # And where: on the sockets of the window's samples, or else of the run's.
        usual = self.sampled.sum(axis=0) if sampled else self.machine.sum(axis=0).clip(1e-9)
        where = self.sampled + usual / usual.sum() * 1e-9
        self.unsampled = where / where.sum(axis=1, keepdims=True) * missing[:, None]

        # perf's clock runs on while a hypervisor has the CPU, and a tick may stand for less than
        # its length. Samples that go well past the kernel's figure otherwise are another matter:
        # they are of children that nobody waited for.
        certain = sampled - recording.estimated_ns / 1e9
        scale = total / sampled if 0 < total < sampled and certain < total * 1.1 else 1.0
        self.sampled *= scale
        self.seconds_per_ns = scale / 1e9
        """What a sample's weight is worth."""
        self.traced = traced_ns * self.seconds_per_ns
        self.total = float(self.sampled.sum() + self.unsampled.sum())


def running_shares(samples: np.ndarray) -> np.ndarray:
    """Return each sample's share of the nanoseconds in which any thread ran.

    A sample stands for the CPU time just before it. Samples whose times overlap share them equally.
    """
    weights = samples["weight_ns"]
    # Threads that take turns on one CPU never run at once, although their periods overlap. So each
    # sample is moved back until it is clear of the next one on its CPU, or failing that its thread.
    lanes = np.where(samples["cpu"] >= 0, samples["cpu"], ~np.abs(samples["tid"]))
    order = np.argsort(lanes, kind="stable")
    ends = samples["time_ns"] - samples["time_ns"][0]
    for lane in np.split(order, np.flatnonzero(np.diff(lanes[order])) + 1):
        so_far = weights[lane].cumsum()
        ends[lane] = so_far + np.minimum.accumulate((ends[lane] - so_far)[::-1])[::-1]
    edges, place = np.unique(np.concatenate([ends - weights, ends]), return_inverse=True)
    threads = np.bincount(place, np.repeat([1, -1], len(ends))).cumsum()[:-1]
    earned = appended(0, (np.diff(edges) / threads.clip(1)).cumsum())
    shares: np.ndarray = earned[place[len(ends) :]] - earned[place[: len(ends)]]
    return shares


def fill_windows(cpu_seconds: np.ndarray, free_seconds: np.ndarray) -> float:
    """Return for how long any thread ran, given only each window's CPU time and its free time.

    Within a window, threads are taken to overlap only as far as they must.
    """
    running = np.minimum(cpu_seconds, free_seconds)
    excess = np.minimum(cpu_seconds - running, _JITTER_SECONDS)
    earlier, later = slice(None, -1), slice(1, None)
    for source, target in ((earlier, later), (later, earlier)):
        moved = np.minimum(excess[source], (free_seconds - running)[target])
        excess[source] -= moved
        running[target] += moved
    return float(running.sum())


def settle(steps: np.ndarray) -> np.ndarray:
    """Steps that are never negative, with the same sum as these if that is not.

    The difference of two coarse clocks jitters. Clamping each step at zero would add the jitter up.
    """
    cumulative = appended(0, steps).cumsum()
    return np.diff(np.maximum.accumulate(cumulative).clip(0, max(cumulative[-1], 0)))
