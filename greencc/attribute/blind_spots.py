"""Uses the exact counts where samples cannot see, and says that they could not."""

import numpy as np

from greencc.attribute.rows import TABLE_PICOJOULES_PER_SECOND
from greencc.attribute.shares import ENOUGH_SAMPLES
from greencc.base.notices import Notice
from greencc.base.words import count, quantity
from greencc.record.recording import Recording
from greencc.tracers.sampler import PERIOD_NS
from greencc.tracers.timers import ALLOW_PERF

_WORTH_A_WORD = 0.05  # of the CPU time
_FEWEST_THREADS = 10
# A function was overlooked if it got under this part of the time that its counts should take: the
# first where the samples are known to be biased, and the second where only counts can show that.
_OVERLOOKED_PART, _PLAINLY_OVERLOOKED_PART = 0.5, 0.1
# That time must also be worth so many samples that chance cannot explain it.
_FEWEST_EXPECTED_SAMPLES = 10
_SLOWEST_RATE = 4 / TABLE_PICOJOULES_PER_SECOND
_IN_STEP = "in-step-with-tick"


def cover_blind_spots(
    recording: Recording, functions: np.ndarray, cpu_seconds: float
) -> list[Notice]:
    """Move time to the counted functions that the samples overlooked, from all the others."""
    threads = recording.sampled_births if recording.sampled_births >= _FEWEST_THREADS else 0
    starts, in_step, after_waking = (
        min(time_ns / 1e9 / (cpu_seconds or 1), 1)
        for time_ns in (threads * PERIOD_NS, recording.in_step_ns, recording.after_waking_ns)
    )
    blind = max(starts, in_step, after_waking)
    if blind <= _WORTH_A_WORD or recording.trace:
        return []
    part = _OVERLOOKED_PART if max(starts, in_step) > _WORTH_A_WORD else _PLAINLY_OVERLOOKED_PART
    moved = _restore(functions, part, blind * cpu_seconds) / cpu_seconds
    effect = "so the shares of its functions may be wrong"
    if moved:
        effect += f". {moved:.0%} was moved, by exact counts, to those that were overlooked"
    if starts > _WORTH_A_WORD:
        counted = functions["counted"].any()
        cause = (
            f"{starts:.0%} of the CPU time is the first {quantity(PERIOD_NS / 1e9, 's')} of "
            f"{count(threads)} threads or processes, which perf_event never samples, {effect}"
        )
        rebuild = "" if counted else "Build with greencc, whose counts then fill in"
        return [Notice("thread-starts-not-sampled", cause, rebuild)]
    if in_step > _WORTH_A_WORD:
        cause = f"{in_step:.0%} of the CPU time ran in step with the kernel's tick"
    elif moved:
        cause = "Counted code in threads that often sleep was hardly ever running at a kernel tick"
    else:
        return []
    return [Notice(_IN_STEP, f"{cause}, which is when the timers sample, {effect}", ALLOW_PERF)]


def _restore(functions: np.ndarray, below: float, most_seconds: float) -> float:
    """Return the seconds that were moved."""
    by_table = 1 / TABLE_PICOJOULES_PER_SECOND
    rate = min(_usual_rate(functions) or by_table, _SLOWEST_RATE)
    costs, shares, samples = functions["cost"], functions["seconds"], functions["samples"].sum()
    each = shares.sum() / samples if samples else 0
    # Code that waits for memory makes the usual rate too slow for the rest.
    least = costs * min(rate, 2 * by_table)
    noticed = np.maximum(_FEWEST_EXPECTED_SAMPLES * each, functions["sampled_seconds"] / below)
    overlooked = (least > noticed) & (least > shares)
    seconds, expected = shares[~overlooked].sum(), costs[overlooked] * rate
    owed = expected - shares[overlooked]
    if not (len(owed) and seconds and samples):
        return 0.0
    # The rate comes from functions that hold the missing time, so it shrinks with them.
    part = min(owed.sum() / (seconds + expected.sum()), most_seconds / seconds)
    joules = functions["joules"][~overlooked].sum()
    for name in ("seconds", "joules", "unsampled_joules"):
        functions[name][~overlooked] *= 1 - part
    functions["seconds"][overlooked] += seconds * part * owed / owed.sum()
    functions["joules"][overlooked] += joules * part * owed / owed.sum()
    return float(seconds * part)


def _usual_rate(functions: np.ndarray) -> float | None:
    """Return the seconds for each counted picojoule, as the median over the sampled time."""
    known = functions[(functions["cost"] > 0) & (functions["samples"] >= ENOUGH_SAMPLES)]
    if not len(known):
        return None
    rates = known["seconds"] / known["cost"]
    so_far = known["seconds"][order := rates.argsort()].cumsum()
    return float(rates[order[so_far.searchsorted(so_far[-1] / 2)]])
