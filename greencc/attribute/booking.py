"""A run's energy, booked to idle, to other processes and to the program's samples; by a model."""

from dataclasses import dataclass, field

import numpy as np

from greencc.attribute.cpu_time import CpuTime, chunks, fill_windows, running_shares
from greencc.attribute.timeline import SampledSpans
from greencc.core.ledger import Ledger
from greencc.meters.event_energy import THREAD_ENERGY
from greencc.record.recording import Recording, Rows, ThreadEnergy


@dataclass
class Booking:
    spans: SampledSpans
    ledger: Ledger = field(default_factory=Ledger)
    total_joules: float = 0.0
    idle_joules: float = 0.0
    other_joules: float = 0.0
    unsampled_joules: float = 0.0
    """The program's, for the CPU time that no sample stands for."""

    def book(self, samples: np.ndarray, joules: np.ndarray, time: CpuTime) -> None:
        self.ledger.book(samples, joules, time.seconds_per_ns)
        self.spans.book(samples, joules, time.seconds_per_ns)

    @property
    def own_joules(self) -> float:
        """The program's and its probes'."""
        return max(self.total_joules - self.idle_joules - self.other_joules, 0.0)


def book_by_time(
    recording: Recording, time: CpuTime, slope_watts: float, step_watts: float = 0.0
) -> Booking:
    """Each second of CPU time costs the slope, and the threads that ran at once share the step."""
    booking, running = Booking(SampledSpans(recording)), np.zeros_like(time.wall)
    for chunk in chunks(recording):
        joules = chunk.samples["weight_ns"] * (time.seconds_per_ns * slope_watts)
        if step_watts and len(chunk.samples):
            shares = running_shares(chunk.samples) * time.seconds_per_ns
            shares *= min(time.wall[chunk.windows].sum() / (shares.sum() or 1), 1)
            running[chunk.windows] = np.bincount(chunk.window, shares, len(chunk))
            joules += shares * step_watts
        booking.book(chunk.samples, joules, time)
    unsampled = fill_windows(time.unsampled.sum(axis=1), (time.wall - running).clip(0))
    booking.unsampled_joules = float(time.unsampled.sum()) * slope_watts + unsampled * step_watts
    booking.total_joules = (
        time.total * slope_watts + (float(running.sum()) + unsampled) * step_watts
    )
    return booking


def book_by_thread(recording: Recording, time: CpuTime, energy: ThreadEnergy) -> Booking:
    """What the counter model gives a thread in a window goes to its samples there."""
    booking, rows = Booking(SampledSpans(recording)), Rows(energy.spool, THREAD_ENERGY)
    for chunk in chunks(recording):
        used, samples = rows.until(chunk.end_ns), chunk.samples
        ends = recording.checkpoints["time_ns"][chunk.windows][1:]
        window = ends.searchsorted(used["time_ns"])
        joules = used["joules"] * time.measuring[chunk.windows][window]
        keys = np.concatenate([window << 32 | used["tid"], chunk.window << 32 | samples["tid"]])
        distinct, group = np.unique(keys, return_inverse=True)
        earned = np.bincount(group[: len(used)], joules, len(distinct))
        group, weights = group[len(used) :], samples["weight_ns"].astype(float)
        shares = earned[group] * weights / np.bincount(group, weights, len(distinct))[group]
        booking.book(samples, shares, time)
        booking.total_joules += float(joules.sum())
        booking.unsampled_joules += max(float(joules.sum() - shares.sum()), 0)
    return booking
