"""The statistics of the gate: three checks, each of which fails only on a rise beyond doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

from greencc.analysis.gate.costs import Costs
from greencc.base.statistics import ALPHA, Summary, Verdict, summarise, welch

FEWEST_REPEATS = 3
SHORTEST_SECONDS = 0.01
DRIFT = 2.0
"""The factor by which a machine may change speed between two series of runs that do not overlap.

Repeats cannot reveal it. A neighbour on the same physical core can halve a program's speed.
"""
LAYOUT = 1.05
"""The factor by which an unrelated edit may change the speed of code, by moving it."""

COUNTS, LIBRARIES, ENERGY = "counts", "libraries", "energy"


@dataclass(frozen=True)
class Check:
    name: str
    before_joules: float | None = None
    after_joules: float | None = None
    whole_joules: float = 0.0
    """What the change, the interval and a limit are fractions of."""
    change: float | None = None
    interval: tuple[float, float] | None = None
    """None if it cannot be judged."""
    doubt: str | None = None
    """Why it cannot be judged, and the remedy."""

    @property
    def exact(self) -> bool:
        return self.interval is not None and self.interval[0] == self.interval[1]

    def verdict(self, limit: float, floor_joules: float) -> Verdict:
        if self.interval is None:
            return Verdict.NOT_JUDGED
        return Verdict.of(*self.interval, max(limit, floor_joules / self.whole_joules))


def check_counts(before: Costs, after: Costs, tests: int, path_varies: bool) -> Check:
    """`path_varies` says that a single pair of runs shows signs of noise."""
    if not (before.counted and after.counted):
        return Check(COUNTS, doubt="there are no counts; build with CC=greencc CXX=green++")
    old, new = before.total.picojoules, after.total.picojoules
    check = Check(COUNTS, fmean(old) / 1e12, fmean(new) / 1e12, fmean(old) / 1e12)
    if not any(old):
        return replace(check, doubt="no counted code is left; exclude less")
    change = (fmean(new) - fmean(old)) / fmean(old)
    check = replace(check, change=change)
    if len(set(old)) > 1 or len(set(new)) > 1:
        return replace(check, interval=_interval(*_with_pooled_variance(old, new), tests))
    if path_varies and change and len(old) == len(new) == 1:
        doubt = "the same code took another path, by chance or on other input; use --repeat 5"
        return replace(check, doubt=doubt)
    return replace(check, interval=(change, change))


def check_energy(before: Costs, after: Costs, tests: int, doubt: str | None) -> Check:
    """The program's whole energy, which is where cache misses show."""
    old, new = before.total.joules, after.total.joules
    check = _sampled(ENERGY, before, after, old, new, doubt)
    if check.doubt:
        return check
    allowance = LAYOUT if interleaved(before, after) else DRIFT
    return replace(check, interval=_allowing(summarise(old), summarise(new), 0, allowance, tests))


def check_libraries(before: Costs, after: Costs, tests: int, doubt: str | None) -> Check:
    """Uncounted code by itself, so that the noise of the rest does not hide a rise in it."""
    old, new = before.library_joules, after.library_joules
    if not (before.profile.sampler and after.profile.sampler):
        return Check(LIBRARIES, doubt="nothing was sampled; use --tracer sample")
    check = _sampled(LIBRARIES, before, after, old, new, doubt)
    if check.doubt:
        return check
    own = check.whole_joules - fmean(old)
    saved = 0.0
    if max(after.total.picojoules) < min(before.total.picojoules):
        # A loop that became a call of memcpy has moved its cost, and not added one.
        saved = max(own - (fmean(after.total.joules) - fmean(new)), 0) / check.whole_joules
    allowance = 1 if interleaved(before, after) else DRIFT
    low, high = _allowing(_of_samples(old, before), _of_samples(new, after), own, allowance, tests)
    return replace(check, change=(check.change or 0) - saved, interval=(low - saved, high - saved))


def interleaved(before: Costs, after: Costs) -> bool:
    """Whether the two took turns, so that a change in the machine fell on both."""
    starts = sorted(
        (run.totals.started_at, step)
        for costs, step in ((before, 1), (after, -1))
        for run in costs.profile.runs
    )
    leads = accumulate(step for _, step in starts)
    return len(starts) > 2 and all(abs(lead) <= 1 for lead in leads)


def _sampled(
    name: str, before: Costs, after: Costs, old: list[float], new: list[float], doubt: str | None
) -> Check:
    whole = fmean(before.total.joules)
    seconds = max(fmean(r.totals.cpu_seconds for r in c.profile.runs) for c in (before, after))
    if doubt or not whole:
        return Check(name, fmean(old), fmean(new), doubt=doubt or "the base used no energy")
    if min(len(old), len(new)) < FEWEST_REPEATS:
        doubt = f"it takes {FEWEST_REPEATS} runs or more a side; give `run` or `gate` that --repeat"
    elif seconds < SHORTEST_SECONDS:
        doubt = f"a run takes under {SHORTEST_SECONDS * 1000:.0f} ms; give it more work"
    return Check(
        name, fmean(old), fmean(new), whole, (fmean(new) - fmean(old)) / whole, None, doubt
    )


def _of_samples(joules: Sequence[float], costs: Costs) -> Summary:
    """A few repeats can catch equally many samples by luck. Poisson's variance is the least."""
    summary, step = summarise(joules), costs.joules_per_sample
    least = step * max(summary.mean, step / summary.count)
    return replace(summary, variance=max(summary.variance, least))


def _with_pooled_variance(old: Sequence[float], new: Sequence[float]) -> tuple[Summary, Summary]:
    """A single run is taken to vary as the other side does: this makes a prediction interval."""

    def summary(own: Sequence[float], other: Sequence[float]) -> Summary:
        if len(own) == 1:
            return summarise([*own, *own])
        found = summarise(own)
        return found if len(other) > 1 else replace(found, variance=found.variance * (len(own) + 1))

    return summary(old, new), summary(new, old)


def _allowing(
    old: Summary, new: Summary, rest: float, factor: float, tests: int
) -> tuple[float, float]:
    """The change in `rest` plus these, if the machine may have changed `new` by `factor`."""

    def interval(scale: float) -> tuple[float, float]:
        scaled = replace(new, mean=new.mean * scale + rest, variance=new.variance * scale**2)
        return _interval(replace(old, mean=old.mean + rest), scaled, tests)

    return interval(1 / factor)[0], interval(factor)[1]


def _interval(old: Summary, new: Summary, tests: int) -> tuple[float, float]:
    found = welch(old, new, ALPHA, tests)
    low, high = found.relative_interval or (
        (found.change - found.margin) / old.mean,
        (found.change + found.margin) / old.mean,
    )
    return max(low, -1.0), high
