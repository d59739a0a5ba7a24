"""Picks the best of a lever's candidates from as few runs as will do.

This only steers the search, so it risks a wrong pick more readily than a verdict may.
"""

import math
import time
from collections.abc import Sequence

import numpy as np

from greencc.analysis.compare.comparison import values_of
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.result import Variant
from greencc.measure.series import Trial

_FIRST_ROUNDS, _MORE_ROUNDS, _MOST_ROUNDS = 6, 4, 40
_CLEAR_ERRORS = 3  # how many standard errors behind the leader a candidate drops out
_FINE_ERROR = 0.002
_TRIMMED = 0.2  # from each end, since other work on the machine gives outliers


def race(
    bench: Bench,
    best: Variant,
    candidates: Sequence[Variant],
    least_gain: float,
    promise: float,
    seconds: float,
) -> list[Variant]:
    """Return the candidates that take at least `least_gain` less than `best`, the best first.

    A gain must also stand out from the noise, but less so for a lever that promised much.
    """
    end = time.monotonic() + seconds
    logs: dict[Variant, list[float]] = {one: [] for one in [best, *candidates] if not one.rejected}
    running = list(logs)
    while len(running) > 1 and not best.rejected and (done := len(logs[best])) < _MOST_ROUNDS:
        room = int((end - time.monotonic()) / bench.run_seconds / len(running))
        if done and room < 2:
            break
        rounds = max(min(_MORE_ROUNDS if done else _FIRST_ROUNDS, room), 2)
        trials: list[Trial] = []
        if bench.run(running, rounds, trials):
            columns = values_of(trials, len(running), bench.design.metric)
            for variant, values in zip(running, columns, strict=True):
                logs[variant] += [math.log(max(value, 1e-12)) for value in values]
            running = _undecided(running, logs, least_gain)
        running = [one for one in running if not one.rejected]
    gains = {}
    for variant in (one for one in candidates if not one.rejected and logs[one]):
        change, error = _difference(logs[best], logs[variant])
        variant.screened = math.expm1(change)
        if change < -max(least_gain, error - promise / 2):
            gains[variant] = (variant not in running and len(running) > 1, change)
    return sorted(gains, key=gains.__getitem__)


def _undecided(
    running: list[Variant], logs: dict[Variant, list[float]], least_gain: float
) -> list[Variant]:
    """Return who runs on. The first is the one to beat, and runs as long as any other does."""
    best = running[0]
    scores = {one: np.array(logs[one]) + least_gain * (one is not best) for one in running}
    leader = min(running, key=lambda one: _difference(scores[best], scores[one])[0])
    gaps = {one: _difference(scores[leader], scores[one]) for one in running if one is not leader}
    close = [one for one, (gap, e) in gaps.items() if gap < _CLEAR_ERRORS * e and e > _FINE_ERROR]
    return list(dict.fromkeys([best, leader, *close])) if close else []


def _difference(
    first: Sequence[float] | np.ndarray, second: Sequence[float] | np.ndarray
) -> tuple[float, float]:
    """Return the trimmed mean of paired differences, and its Tukey-McLaughlin standard error."""
    pairs = min(len(first), len(second))
    differences = np.sort(np.subtract(second[:pairs], first[:pairs]))
    kept = differences[(cut := int(_TRIMMED * pairs)) : pairs - cut]
    deviation = np.clip(differences, kept[0], kept[-1]).std(ddof=1)
    return float(kept.mean()), float(deviation * math.sqrt(pairs) / len(kept))
