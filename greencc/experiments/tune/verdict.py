"""The fresh runs that decide, with the statistics of `greencc compare`."""

import time
from collections.abc import Sequence

from greencc.analysis.compare.comparison import (
    FEWEST_REPEATS,
    Comparison,
    compare,
    stopping_rule,
    values_of,
)
from greencc.base.notices import Notice
from greencc.base.statistics import Looks, paired
from greencc.experiments.tune.bench import Bench
from greencc.experiments.tune.result import Result, Variant
from greencc.measure.series import Trial

_FEW_ROUNDS = 8
_SLACK = 1.15  # runs may come slower than they last did


def judge(bench: Bench, finalists: Sequence[Variant]) -> Result:
    """Measure the baseline and the finalists, of which the last are the most wanted."""
    variants = [bench.baseline, *finalists]
    comparison = None
    while comparison is None:
        entrants = [one for one in variants if not one.rejected]
        while len(entrants) > 2 and _affordable_runs(bench) < _FEW_ROUNDS * len(entrants):
            del entrants[1]
        comparison = _measure(bench, entrants)
    warnings = list(comparison.warnings)
    if status := bench.behaviour.status:
        cause = f"The program exits with status {status}"
        warnings.insert(0, Notice("program-fails", cause, "Check its arguments"))
    return Result(variants, bench.tried, bench.skipped, bench.limit_bytes, comparison, warnings)


def _affordable_runs(bench: Bench) -> float:
    return (bench.end - time.monotonic()) / (bench.run_seconds * _SLACK)


def _measure(bench: Bench, entrants: list[Variant]) -> Comparison | None:
    """Return None if a run failed, which rejects its variant."""
    design, builds = bench.design, len(entrants)
    rounds = int(min(design.repeats, max(_affordable_runs(bench) / builds, FEWEST_REPEATS)))
    bench.show(f"Measuring {builds} build(s), {rounds} runs each{' at most' * design.stop_early}")
    trials: list[Trial] = []
    test = design.alpha, design.metric, Looks(rounds) if design.stop_early else None
    if not bench.run(entrants, rounds, trials, stopping_rule(trials, builds, *test)):
        return None
    comparison = compare([one.name for one in entrants], trials, *test)
    values = dict(zip(entrants, values_of(trials, builds, design.metric), strict=True))
    for variant, candidate in zip(entrants, comparison.candidates, strict=True):
        variant.summary = candidate.summaries[design.metric]
        variant.difference = candidate.differences.get(design.metric)
        if variant.parent in values:
            pair = values[variant.parent], values[variant]
            variant.step = paired(*pair, design.alpha, comparison.correction)
    return comparison
