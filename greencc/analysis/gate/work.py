"""Units of work: dividing by them, and telling when two sides did different amounts."""

import math
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from statistics import fmean, stdev

from greencc.base.errors import BadUsage
from greencc.base.words import count
from greencc.profile.calls import inclusive_joules
from greencc.profile.combine import divided
from greencc.profile.model import Function, Profile, Run
from greencc.profile.units import units_of

# A function must hold this much of the energy to stand for the program's work.
_MAIN_SHARE = 0.3
_PLAIN_RATIO = 1.15
_SAME_TIME = 1.1
_STANDARD_ERRORS = 4
_FEWEST_SAMPLES = 20


def per_unit(profile: Profile, name: str) -> Profile:
    """Return the profile divided run by run, by a function's calls or a region's entries."""
    runs = [divided(run, units_of(run, name)[1], whole_counts=False) for run in profile.runs]
    return replace(profile, runs=runs)


def per_iteration(profile: Profile, name: str) -> Profile:
    """Return a profile of one iteration of a benchmark, with a row for the benchmark's function.

    Its energy is the CPU time that Google Benchmark reported, at that function's mean power.
    """
    runs = []
    for run in profile.runs:
        for row in (row for row in run.benchmarks if row.name == name and row.cpu_seconds):
            stem = name.partition("/")[0].partition("<")[0]
            own = [
                f
                for f in run.functions
                if re.search(rf"\b{re.escape(stem)}\b.*benchmark::State&", f.name)
            ]
            sampled = [f for f in own if f.samples >= _FEWEST_SAMPLES]
            joules = (
                sum(f.joules for f in sampled)
                or run.totals.total_joules - run.totals.idle_joules - run.totals.other_joules
            )
            watts = joules / (sum(f.cpu_seconds for f in sampled) or run.totals.cpu_seconds)
            joules = watts * row.cpu_seconds / row.iterations
            totals = replace(
                run.totals, program_joules=joules, counted_instructions=None, counted_joules=None
            )
            functions = [
                Function(0, None, f.name, file=f.file, line=f.line, joules=joules) for f in own[:1]
            ]
            runs.append(Run(totals, functions=functions, sources=run.sources))
    return replace(profile, runs=runs, cost_table=None, sampler=None)


def benchmark_names(profile: Profile) -> set[str]:
    return {row.name for run in profile.runs for row in run.benchmarks if row.cpu_seconds}


def different_work(before: Profile, after: Profile) -> tuple[str, str] | None:
    """Return the sign that the program chose its own amount of work, and the remedy.

    Such a program runs for about the same time on both sides, while the calls of its main
    operation, which vary from run to run, differ plainly. A loop that really changed takes a time
    that follows its calls.
    """
    for profile in (before, after):
        if any("benchmark::State&" in f.name and f.calls for f in profile.runs[0].functions):
            return (
                "Google Benchmark chose its own number of iterations",
                "run its program directly, so that each benchmark is judged per iteration",
            )
    old, new = _main_units(before), _main_units(after)
    in_time = min(_time_ratio(before, after, clock) for clock in ("cpu_seconds", "wall_seconds"))
    for name in sorted(old.keys() & new.keys(), key=lambda name: fmean(old[name])):
        sides = old[name], new[name]
        ratio = abs(math.log(fmean(sides[1]) / fmean(sides[0])))
        error = math.hypot(
            *(stdev(its) / fmean(its) / math.sqrt(len(its)) for its in sides if its[1:])
        )
        varies = error > 0 or len(sides[0]) == len(sides[1]) == 1
        is_plain = ratio > max(math.log(_PLAIN_RATIO), _STANDARD_ERRORS * error)
        if varies and is_plain and in_time < min(ratio / 2, math.log(_SAME_TIME)):
            times = [count(round(fmean(its))) for its in sides]
            return (
                f"the program seems to time itself: {name} ran {times[0]} times before and "
                f"{times[1]} after, in about the same time",
                f"judge it per call, with --per {shlex.quote(name)}",
            )
    return None


def _time_ratio(before: Profile, after: Profile, clock: str) -> float:
    """Return the size of its logarithm."""
    old, new = (fmean(getattr(run.totals, clock) for run in p.runs) for p in (before, after))
    return abs(math.log((new or 1e-9) / (old or 1e-9)))


def _main_units(profile: Profile) -> dict[str, list[float]]:
    """Return each run's calls of the main functions, and entries of the main regions."""
    first = profile.runs[0]
    inclusive, least = inclusive_joules(first).tolist(), _MAIN_SHARE * first.totals.program_joules
    names = {f.name for f in first.functions if max(inclusive[f.id], f.joules) >= least}
    names |= {region.name for region in first.regions if region.joules >= least}
    units = {}
    for name in names:
        with suppress(BadUsage):  # it was not counted, or did not run every time
            units[name] = [units_of(run, name)[1] for run in profile.runs]
    return units
