"""What a list of repeats says by itself, against another, and against a limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import covariance, fmean, variance

from greencc.base.words import Word

ALPHA = 0.01
"""The chance of a false verdict, where the user does not choose it."""
PERCENTILES = (10, 25, 50, 75, 90, 95, 99)
POWER = 0.8
"""How likely a test is to find the difference that it calls detectable."""


class Verdict(Word):
    PASS = "pass"
    FAIL = "fail"
    UNSURE = "unsure"
    NOT_JUDGED = "not judged"
    INCOMPLETE = "incomplete"
    NOT_COMPARABLE = "not comparable"
    NO_LIMIT = "no limit"

    @classmethod
    def of(cls, low: float, high: float, limit: float) -> "Verdict":
        """Judge a confidence interval. It fails only if all of it is past the limit."""
        return cls.FAIL if low > limit else cls.PASS if high <= limit else cls.UNSURE


class Direction(Word):
    WORSE = "worse"
    BETTER = "better"
    SAME = "same"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Summary:
    count: int
    mean: float
    variance: float
    deviation: float
    minimum: float
    maximum: float
    percentiles: dict[int, float]


@dataclass(frozen=True)
class Difference:
    """The second mean less the first, with intervals at the level of the test."""

    different: bool
    p_value: float
    """Corrected for the number of tests."""
    t: float | None
    """None if neither side varies."""
    degrees_of_freedom: float
    change: float
    margin: float
    detectable: float
    """The smallest change that these repeats would have found, POWER of the time."""
    relative_change: float | None
    relative_interval: tuple[float, float] | None
    """None if the first mean cannot be told from zero."""


def summarise(values: Sequence[float]) -> Summary:
    """Return the mean, spread and percentiles of two or more values."""
    import numpy as np  # slow to import, and a report has no other use for it

    spread = variance(values)
    percentiles = dict(zip(PERCENTILES, np.percentile(values, PERCENTILES).tolist(), strict=True))
    return Summary(
        len(values), fmean(values), spread, math.sqrt(spread), min(values), max(values), percentiles
    )


def critical_value(freedom: float, alpha: float) -> float:
    """Return how many standard errors a two-sided confidence interval reaches, by Student's t."""
    from scipy.special import stdtrit  # slow to import, and it starts threads

    return -float(stdtrit(freedom, alpha / 2))


def margin(values: Sequence[float], alpha: float = ALPHA) -> float:
    """Return half the confidence interval of the mean. A single value is taken as exact."""
    if len(values) < 2:
        return 0.0
    return critical_value(len(values) - 1, alpha) * math.sqrt(variance(values) / len(values))


def welch(first: Summary, second: Summary, alpha: float, tests: float = 1) -> Difference:
    """Welch's two-sided t-test, as one of `tests` that share `alpha` by Bonferroni's rule."""
    a, b = first.variance / first.count, second.variance / second.count
    freedom: float = first.count + second.count - 2
    if a + b:
        freedom = (a + b) ** 2 / (a**2 / (first.count - 1) + b**2 / (second.count - 1))
    return _t_test(first, second, 0.0, freedom, alpha, tests)


def paired(
    first: Sequence[float], second: Sequence[float], alpha: float, tests: float = 1
) -> Difference:
    """The two-sided t-test for values taken in pairs. A drift that a pair shares cancels."""
    shared = covariance(first, second) / len(first)
    return _t_test(summarise(first), summarise(second), shared, len(first) - 1, alpha, tests)


def _t_test(
    first: Summary, second: Summary, shared: float, freedom: float, alpha: float, tests: float
) -> Difference:
    """Test whether two means differ. `shared` is their covariance."""
    from scipy.special import stdtr, stdtrit  # slow to import, and it starts threads

    change = second.mean - first.mean
    a, b = first.variance / first.count, second.variance / second.count
    error = math.sqrt(max(a + b - 2 * shared, 0))
    p_value = 2 * float(stdtr(freedom, -abs(change) / error)) if error else float(change == 0)
    quantile = -float(stdtrit(freedom, alpha / tests / 2))
    return Difference(
        different=p_value * tests < alpha,
        p_value=min(p_value * tests, 1.0),
        t=change / error if error else None,
        degrees_of_freedom=freedom,
        change=change,
        margin=quantile * error,
        detectable=(quantile + float(stdtrit(freedom, POWER))) * error,
        relative_change=change / first.mean if first.mean else None,
        relative_interval=_fieller(
            first.mean, second.mean, *(quantile**2 * v for v in (a, b, shared))
        ),
    )


def _fieller(
    old: float, new: float, a: float, b: float, shared: float
) -> tuple[float, float] | None:
    """Return Fieller's interval for the ratio of two means, less one.

    Unlike the margin over the first mean, it allows for that mean's own error. The means' variances
    and covariance come multiplied by the square of the quantile.
    """
    if (scale := old**2 - a) <= 0:
        return None
    centre = old * new - shared
    reach = math.sqrt(max(a * new**2 + b * scale - shared * (2 * old * new - shared), 0))
    # Energy and time are never negative, so nothing falls by more than all of it.
    return max((centre - reach) / scale, 0) - 1, (centre + reach) / scale - 1


@dataclass(frozen=True)
class Looks:
    """When a series of at most `rounds` may stop early, and what each look may spend of alpha.

    The early looks share a quarter of it and the last has the rest, so by Bonferroni's rule the
    chance of a false verdict at any of them is within alpha.
    """

    rounds: int

    @property
    def early(self) -> list[int]:
        """4, 6, 8, 12, 16, 24 and so on. All are even, so that a steady drift has cancelled."""
        looks = (
            size << doubling for doubling in range(self.rounds.bit_length()) for size in (4, 6)
        )
        return [look for look in looks if look < self.rounds]

    def tests(self, done: int) -> float:
        """Return what alpha is divided by, for a verdict after so many rounds."""
        if done < self.rounds:
            return 4 * max(len(self.early), 1)
        return 4 / 3 if self.early else 1
