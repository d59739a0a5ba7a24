"""What a list of repeats says by itself, against another, and against a limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

import numpy as np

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
    spread = variance(values)
    percentiles = dict(zip(PERCENTILES, np.percentile(values, PERCENTILES).tolist(), strict=True))
    return Summary(
        len(values), fmean(values), spread, math.sqrt(spread), min(values), max(values), percentiles
    )


def margin(values: Sequence[float], alpha: float = ALPHA) -> float:
    """Return half the confidence interval of the mean. A single value is taken as exact."""
    from scipy.special import stdtrit  # slow to import, and it starts threads

    if len(values) < 2:
        return 0.0
    return -float(stdtrit(len(values) - 1, alpha / 2)) * math.sqrt(variance(values) / len(values))


def welch(first: Summary, second: Summary, alpha: float, tests: int = 1) -> Difference:
    """Welch's two-sided t-test, as one of `tests` that share `alpha` by Bonferroni's rule."""
    from scipy.special import stdtr, stdtrit  # slow to import, and it starts threads

    change = second.mean - first.mean
    a, b = first.variance / first.count, second.variance / second.count
    if error := math.sqrt(a + b):
        freedom = (a + b) ** 2 / (a**2 / (first.count - 1) + b**2 / (second.count - 1))
        p_value = 2 * float(stdtr(freedom, -abs(change) / error))
    else:
        freedom, p_value = first.count + second.count - 2, float(change == 0)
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
        relative_interval=_fieller(first, second, quantile),
    )


def _fieller(first: Summary, second: Summary, quantile: float) -> tuple[float, float] | None:
    """Fieller's interval for the ratio of the means, less one.

    Unlike the margin over the first mean, it allows for that mean's own error.
    """
    a, b = (quantile**2 * side.variance / side.count for side in (first, second))
    if (scale := first.mean**2 - a) <= 0:
        return None
    centre, reach = first.mean * second.mean, math.sqrt(a * second.mean**2 + b * scale)
    # Energy and time are never negative, so nothing falls by more than all of it.
    return max((centre - reach) / scale, 0) - 1, (centre + reach) / scale - 1
