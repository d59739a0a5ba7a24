"""The gate's evidence. Each check is a change in the whole program's energy, with an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from statistics import fmean

from greencc.analysis.gate.costs import Costs
from greencc.base.statistics import ALPHA, Difference, Summary, margin, paired, summarise, welch
from greencc.profile.model import Profile

FEWEST_REPEATS = 3
SHORTEST_SECONDS = 0.01
DRIFT = 2.0
"""The factor by which a machine may change speed between two series of runs that do not overlap.

Repeats cannot reveal it. A neighbour on the same physical core can halve a program's speed.
"""
LAYOUT = 1.05
"""The factor by which an unrelated edit may change the speed of code, by moving it."""
LIKELY_ALPHA = 0.2
"""For the narrower interval of what timed runs suggest, which can only keep a verdict back."""
_NORMAL_QUANTILE = 2.58  # for ALPHA

COUNTS, LIBRARIES, ENERGY, SIMULATED = "counts", "libraries", "energy", "simulated"

Interval = tuple[float, float]


@dataclass(frozen=True)
class Check:
    name: str
    before_joules: float | None = None
    after_joules: float | None = None
    whole_joules: float = 0.0
    """The whole program, in those same joules. The change and the interval are fractions of it."""
    change: float | None = None
    interval: Interval | None = None
    """None if it cannot be judged."""
    doubt: str | None = None
    """Why it cannot be judged, and the remedy."""
    likely: Interval | None = None
    """For timed runs: a narrower interval, with no allowance for the machine or for layout."""
    covered_share: float | None = None
    """For counts: their code's share of the energy, if samples tell it."""
    exact: bool = False
    """Its figures were the same in every repeat."""


@dataclass(frozen=True)
class Sides:
    before: Costs
    after: Costs
    tests: float
    """What the chance of a false alarm is divided by."""
    doubt: str | None
    """What keeps timed runs from being judged."""

    @cached_property
    def interleaved(self) -> bool:
        """Whether the two took turns, so that a change in the machine fell on both."""
        starts = sorted(
            (run.totals.started_at, step)
            for costs, step in ((self.before, 1), (self.after, -1))
            for run in costs.profile.runs
        )
        leads = accumulate(step for _, step in starts)
        return len(starts) > 2 and all(abs(lead) <= 1 for lead in leads)


def check_energy(sides: Sides) -> Check:
    old, new = sides.before.total.joules, sides.after.total.joules
    check = _timed(ENERGY, sides, old, new)
    if check.doubt:
        return check
    low, high = energy_interval(old, new, sides.interleaved, ALPHA / sides.tests)
    return replace(
        check, interval=(low, high), likely=_change(old, new, sides.interleaved, LIKELY_ALPHA)
    )


def energy_interval(
    old: Sequence[float], new: Sequence[float], interleaved: bool, alpha: float
) -> Interval:
    """Return the change in timed energy. A rise must also be more than layout could explain."""
    low, high = _change(old, new, interleaved, alpha)
    if interleaved:
        return (1 + low) / LAYOUT - 1, high
    return (1 + low) / DRIFT - 1, (1 + high) * DRIFT - 1


def check_libraries(sides: Sides) -> Check:
    """Take uncounted code by itself, so that the noise of the rest does not hide a change in it."""
    before, after = sides.before, sides.after
    if not (before.profile.sampler and after.profile.sampler):
        return Check(LIBRARIES, doubt="nothing was sampled; use --tracer sample")
    check = _timed(LIBRARIES, sides, before.library_joules, after.library_joules)
    if check.doubt:
        if check.change is None:
            return check
        sampled = (
            fmean(c.library_joules) * c.joules_per_sample / c.repeats for c in (before, after)
        )
        reach = (
            _NORMAL_QUANTILE
            * math.sqrt(sum(sampled) + before.joules_per_sample**2)
            / check.whole_joules
        )
        return replace(check, likely=(check.change - reach, check.change + reach))
    old, new = _of_samples(before), _of_samples(after)
    own = check.whole_joules - old.mean

    def interval(scale: float, alpha: float = ALPHA / sides.tests) -> Interval:
        scaled = replace(new, mean=new.mean * scale + own, variance=new.variance * scale**2)
        return _unpaired(replace(old, mean=old.mean + own), scaled, alpha)

    drift = 1 if sides.interleaved else DRIFT
    ends = interval(1 / drift)[0], interval(drift)[1]
    return replace(check, interval=ends, likely=interval(1, LIKELY_ALPHA))


def check_counts(sides: Sides, path_varies: bool) -> Check:
    """Weigh the change in counts by their code's share of the energy.

    `path_varies` says that a single pair of runs shows signs of noise.
    """
    before, after = sides.before, sides.after
    if not (before.counted and after.counted):
        return Check(COUNTS, doubt="there are no counts; build with CC=greencc CXX=green++")
    whole = fmean(before.total.joules)
    share = 1 - fmean(before.library_joules) / whole if whole and before.samples else None
    # Code that ran has some share, though no sample fell in it.
    weight = 1.0 if share is None else max(share, 0.5 / before.samples)
    check = _counted(COUNTS, before, after, weight, sides.tests, path_varies)
    if inexact := after.inexact or before.inexact:
        doubt = f"the counts of {inexact[0].name} are only lower bounds; use --tracer simulate"
        check = replace(check, interval=None, exact=False, doubt=doubt)
    if check.interval and share is not None:
        # The share is itself sampled.
        reach = _NORMAL_QUANTILE * math.sqrt(weight * (1 - weight) / before.samples) / weight
        ends = [
            end * scale
            for end in check.interval
            for scale in (max(1 - reach, 0), min(1 + reach, 1 / weight))
        ]
        check = replace(check, interval=(min(ends), max(ends)))
    return replace(check, covered_share=share)


def check_simulated(simulated: Sides, timed: Sides) -> Check:
    """A single pair of simulations is taken to vary as the timed runs' counts do."""
    check = _counted(SIMULATED, simulated.before, simulated.after, 1.0, timed.tests, False)
    if simulated.doubt:
        return replace(check, interval=None, exact=False, doubt=simulated.doubt)
    if check.interval and check.exact and timed.before.counted and timed.after.counted:
        counts = [costs.total.picojoules for costs in (timed.before, timed.after)]
        spread = math.hypot(
            *(margin(its, ALPHA / timed.tests) * math.sqrt(len(its)) for its in counts)
        )
        reach = spread / (fmean(counts[0]) or 1)  # libraries vary with the code that calls them
        low, high = check.interval
        return replace(check, interval=(low - reach, high + reach), exact=not reach)
    return check


def _counted(
    name: str, before: Costs, after: Costs, weight: float, tests: float, path_varies: bool
) -> Check:
    old, new = before.total.picojoules, after.total.picojoules
    check = Check(name, fmean(old) / 1e12, fmean(new) / 1e12, fmean(old) / 1e12 / weight)
    if not any(old):
        return replace(check, doubt="no counted code is left; exclude less")
    change = (fmean(new) - fmean(old)) / fmean(old) * weight
    check = replace(check, change=change)
    if len(set(old)) > 1 or len(set(new)) > 1:
        low, high = _unpaired(*_with_pooled_variance(old, new), ALPHA / tests)
        return replace(check, interval=(low * weight, high * weight))
    if path_varies and change and len(old) == len(new) == 1:
        doubt = "the same code took another path, by chance or on other input; use --repeat 5"
        return replace(check, doubt=doubt)
    return replace(check, interval=(change, change), exact=True)


def _timed(name: str, sides: Sides, old: list[float], new: list[float]) -> Check:
    if not (whole := fmean(sides.before.total.joules)):
        return Check(name, fmean(old), fmean(new), doubt="the base used no energy")
    return Check(
        name, fmean(old), fmean(new), whole, (fmean(new) - fmean(old)) / whole, None, sides.doubt
    )


def too_few_runs(before: Profile, after: Profile) -> str | None:
    """Say what timed runs lack, and the remedy."""
    if min(len(before.runs), len(after.runs)) < FEWEST_REPEATS:
        return f"it takes {FEWEST_REPEATS} runs or more a side; give `run` or `gate` that --repeat"
    if (
        max(fmean(run.totals.cpu_seconds for run in p.runs) for p in (before, after))
        < SHORTEST_SECONDS
    ):
        return f"a run takes under {SHORTEST_SECONDS * 1000:.0f} ms; give it more work"
    return None


def _of_samples(costs: Costs) -> Summary:
    """A few repeats can catch equally many samples by luck. Poisson's variance is the least."""
    summary, step = summarise(costs.library_joules), costs.joules_per_sample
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


def _change(
    old: Sequence[float], new: Sequence[float], interleaved: bool, alpha: float
) -> Interval:
    if interleaved and len(old) == len(new):
        return _relative(paired(old, new, alpha), fmean(old))
    return _unpaired(summarise(old), summarise(new), alpha)


def _unpaired(old: Summary, new: Summary, alpha: float) -> Interval:
    return _relative(welch(old, new, alpha), old.mean)


def _relative(found: Difference, mean: float) -> Interval:
    reach = ((found.change + side * found.margin) / mean for side in (-1, 1))
    low, high = found.relative_interval or reach
    return max(low, -1.0), high
