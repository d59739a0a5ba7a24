"""Finds steps and a creep in a series of figures. It works on their logarithms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from greencc.base.statistics import ALPHA, critical_value

FEWEST_NOISY_POINTS = 6
_FEWEST_TO_SHOW_SCATTER = 8
_SHARE_THAT_REPEATS = 0.15
_CLEAR_DEVIATIONS = 4
_MAD_TO_DEVIATION = 1.4826
_LOOK_AHEAD = 2  # a step that is not in the fit yet passes for noise, and hides the others
_MOST_STEPS = 30


@dataclass(frozen=True)
class Creep:
    """A rise that is spread over many points, and leaves out the steps among them."""

    start: int
    end: int
    change: float

    @property
    def per_point(self) -> float:
        return math.expm1(math.log1p(self.change) / (self.end - self.start))


@dataclass(frozen=True)
class Shifts:
    steps: dict[int, float] = field(default_factory=dict)
    """The change, by the first point that has it."""
    creep: Creep | None = None
    noise: float | None = 0.0
    """The relative deviation of a point. None if there are too few points to judge by."""


def find_shifts(repeats: Sequence[Sequence[float]], least: float, timed: bool) -> Shifts:
    """`repeats` has each point's positive figures. A change of up to `least` is not reported."""
    values = np.log([fmean(point) for point in repeats])
    errors = [np.var(p, ddof=1) / len(p) / fmean(p) ** 2 for p in repeats if len(p) > 1]
    noise = scatter = math.sqrt(fmean(errors)) if errors else 0.0
    if not errors and len(values) >= _FEWEST_TO_SHOW_SCATTER:
        scatter = _scatter(np.diff(values), least)
    if not timed and _CLEAR_DEVIATIONS * math.sqrt(2) * scatter <= max(least, 1e-9):
        return _read_off(values, least, noise)
    if len(values) < FEWEST_NOISY_POINTS:
        return Shifts(noise=None)
    # One timed point that stands apart is more often a busy machine than a change in the code.
    return _fitted(values, least, max(noise, 1e-9), shortest=2 if timed else 1)


def _scatter(moves: np.ndarray, least: float) -> float:
    """Estimate the noise of single runs. Noise seldom lets one point repeat the last."""
    if np.mean(abs(moves) < least / 100) >= _SHARE_THAT_REPEATS:
        return 0.0
    return _MAD_TO_DEVIATION * float(np.median(abs(moves - np.median(moves)))) / math.sqrt(2)


def _read_off(values: np.ndarray, least: float, noise: float) -> Shifts:
    """Noise is far below the least change, so each difference is taken as it stands."""
    moves = np.diff(values, prepend=values[0])
    is_step = abs(np.expm1(moves)) > least
    rest = np.cumsum(np.where(is_step, 0, moves))
    # The creep runs from the last low to the first high after it. Jitter moves neither.
    jitter = least / 20
    start = int(np.flatnonzero(rest <= rest.min() + jitter)[-1])
    end = start + int(np.flatnonzero(rest[start:] >= rest[-1] - jitter)[0])
    change = math.expm1(rest[end] - rest[start])
    steps = {int(at): math.expm1(moves[at]) for at in np.flatnonzero(is_step)}
    return Shifts(steps, Creep(start, end, change) if change > least else None, noise)


class _Fit:
    """Least squares for a level between each two steps, and one slope that all share."""

    def __init__(self, values: np.ndarray, steps: list[int], noise: float, sloped: bool = True):
        self.steps = sorted(steps)
        positions = np.arange(len(values))
        stretch = np.searchsorted(self.steps, positions, "right")
        sizes = np.bincount(stretch)
        levels, middles = (np.bincount(stretch, its) / sizes for its in (values, positions))
        y, x = values - levels[stretch], positions - middles[stretch]
        spread = float(x @ x) if sloped else math.inf
        self.slope = float(x @ y) / spread
        self.squares = float(((y - self.slope * x) ** 2).sum())
        self.freedom = len(values) - len(sizes) - sloped
        # Repeats cannot show how a machine drifts between commits, so they only set the least.
        self.noise = max(math.sqrt(self.squares / self.freedom), noise)
        self.slope_error = self.noise / math.sqrt(spread)
        gaps = np.diff(middles)
        self.jumps = np.diff(levels) - self.slope * gaps
        errors = self.noise * np.sqrt(1 / sizes[1:] + 1 / sizes[:-1] + gaps**2 / spread)
        # By Bonferroni's rule, since a step was sought at every point.
        self.clarity = abs(self.jumps) / errors / self.quantile(ALPHA / 2 / len(values))

    def quantile(self, alpha: float) -> float:
        return critical_value(self.freedom, alpha)


def _fitted(values: np.ndarray, least: float, noise: float, shortest: int) -> Shifts:
    """Add the step that helps most until none is clear, then drop those that are not."""

    def with_another(steps: list[int]) -> _Fit | None:
        free = [
            at
            for at in range(1, len(values))
            if all(abs(at - other) >= shortest for other in (0, *steps, len(values)))
        ]
        fits = (_Fit(values, [*steps, at], noise) for at in free)
        return min(fits, key=lambda fit: fit.squares, default=None)

    fit = _Fit(values, [], noise)
    while len(fit.steps) < min(len(values) // 4, _MOST_STEPS):
        if (fit.clarity < 1).sum() > _LOOK_AHEAD or not (better := with_another(fit.steps)):
            break
        fit = better
    while fit.steps and fit.clarity.min() < 1:
        weakest = fit.steps[int(fit.clarity.argmin())]
        fit = _Fit(values, [at for at in fit.steps if at != weakest], noise)
    for step in list(fit.steps):  # each was placed before the later ones were known
        fit = with_another([at for at in fit.steps if at != step]) or fit
    if abs(fit.slope) <= fit.quantile(ALPHA / 2) * fit.slope_error:
        fit = _Fit(values, fit.steps, noise, sloped=False)
    changes = dict(zip(fit.steps, map(math.expm1, fit.jumps), strict=True))
    last = len(values) - 1
    crept = math.expm1(fit.slope * last)
    return Shifts(
        {at: change for at, change in changes.items() if abs(change) > least},
        Creep(0, last, crept) if crept > least else None,
        fit.noise,
    )
