"""Tries the levers one after the other, each on top of the best build so far."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from greencc.base.errors import GreenccError
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.lever import Lever, Pointless
from greencc.experiments.tune.levers import pgo
from greencc.experiments.tune.race import race
from greencc.experiments.tune.result import Result, Skipped, Variant
from greencc.experiments.tune.shape import baseline_shape
from greencc.experiments.tune.tools import OutOfTime
from greencc.experiments.tune.verdict import judge

_VERDICT_SHARE = 0.2  # of the budget, at most
_RACE_SHARE = 0.04
_COST_OF_A_RACE = 0.3  # in builds
_LEAST_RUNS = 8  # for a lever's checks and its race


def search(
    bench: Bench,
    levers: Sequence[Lever],
    references: Callable[[Bench, Variant], list[Variant]],
) -> Result:
    """Return the verdict on each step of the best build, and on the references."""
    bench.builder.deadline = _deadline(bench, bench.baseline)
    best = bench.baseline
    for lever, promise in _in_order(bench, levers):
        with _skipping(bench, lever.name):
            best = _pull(bench, lever, promise, best)
        best = next(one for one in reversed(best.lineage()) if not one.rejected)
    others: list[Variant] = []
    bench.builder.deadline += (bench.end - bench.builder.deadline) / 2
    with _skipping(bench, "the reference"):
        others = [one for one in references(bench, best) if bench.passes_test(one)]
    bench.builder.deadline = math.inf
    steps = best.lineage()[1:]
    return judge(bench, [*steps[:-1], *others, *steps[-1:]])


@contextmanager
def _skipping(bench: Bench, name: str) -> Iterator[None]:
    """Whatever stops one lever, the search goes on."""
    try:
        yield
    except Pointless as reason:
        bench.skipped.append(Skipped(name, str(reason)))
    except OutOfTime:
        bench.skipped.append(Skipped(name, "the time ran out", "raise --budget"))
    except GreenccError as error:
        bench.skipped.append(Skipped(name, error.cause, error.remedy))


def _in_order(bench: Bench, levers: Sequence[Lever]) -> Iterator[tuple[Lever, float]]:
    """Yield the levers with their promise: the best for its cost, of those whose turn it is."""
    shape, promises = baseline_shape(bench), {}
    for lever in levers:
        with _skipping(bench, lever.name):
            promises[lever] = lever.promise(bench, shape)
    while promises:
        waiting = {lever.name for lever in promises}
        ready = (one for one in promises if waiting.isdisjoint(one.after))
        lever = max(ready, key=lambda one: promises[one] / (one.builds + _COST_OF_A_RACE))
        yield lever, promises.pop(lever)


def _deadline(bench: Bench, best: Variant) -> float:
    """Return when the search must end, to leave time for the verdict."""
    runs = bench.design.repeats * (len(best.lineage()) + 2)
    return bench.end - min(runs * bench.run_seconds, _VERDICT_SHARE * bench.design.budget_seconds)


def _pull(bench: Bench, lever: Lever, promise: float, best: Variant) -> Variant:
    """Return the best build, once this lever has been tried on it."""
    builder, build = bench.builder, best.build
    assert build
    builder.deadline = _deadline(bench, best)
    builds = lever.builds + (pgo.builds_to_retrain(best.recipe) if lever.retrains else 0)
    build_seconds = max(build.compile_seconds / builder.workers, build.longest_seconds)
    left = builder.seconds_left()
    if builds * build_seconds + _LEAST_RUNS * bench.run_seconds > left:
        raise OutOfTime
    bench.show(f"Trying {lever.name}, with {bench.end - time.monotonic():.0f} s left")
    candidates = lever.candidates(bench, best)
    seconds = _RACE_SHARE * bench.design.budget_seconds + _LEAST_RUNS * bench.run_seconds
    seconds = min(seconds, builder.seconds_left())
    gains = race(bench, best, candidates, lever.least_gain, promise, seconds)
    winner = next(filter(bench.passes_test, gains), best)
    for one in candidates:
        outcome = one.rejected or f"{one.screened or 0:+.1%}{', kept' * (one is winner)}"
        bench.show(f"  {one.name}: {outcome}")
    return winner
