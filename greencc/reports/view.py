"""What a report shows of a profile: the mean of its repeats, in one domain, per unit of work."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from greencc.base.errors import BadUsage
from greencc.base.statistics import margin
from greencc.profile.combine import divided, in_domain, mean_run
from greencc.profile.model import Profile, Run
from greencc.tracers.request import Tracing

CONFIDENCE = 0.95


@dataclass(frozen=True)
class View:
    profile: Profile
    run: Run
    unit: str | None = None
    """What one unit of work is. With it, every amount in `run` is per unit."""
    units: float = 1
    function: str | None = None
    """Show only the rows that have this in a function's name."""

    def interval(self, total: str) -> dict[str, float] | None:
        """The mean of one of the totals over the repeats, with its confidence interval."""
        values = [getattr(run.totals, total) for run in self.profile.runs]
        if len(values) < 2 or None in values:
            return None
        mean, reach = fmean(values) / self.units, margin(values, 1 - CONFIDENCE) / self.units
        return {"mean": mean, "low": mean - reach, "high": mean + reach}

    def function_margins(self) -> dict[tuple[str, int | None], float]:
        """Half the confidence interval of each function's joules, by its name and address."""
        runs = self.profile.runs
        joules: dict[tuple[str, int | None], list[float]] = defaultdict(lambda: [0.0] * len(runs))
        for number, run in enumerate(runs if len(runs) > 1 else ()):
            for function in run.functions:
                joules[function.name, function.address][number] += function.joules
        return {key: margin(values, 1 - CONFIDENCE) / self.units for key, values in joules.items()}

    def per_unit(self) -> dict[str, Any] | None:
        totals = self.run.totals
        if self.unit is None:
            return None
        with_idle = totals.program_joules + totals.idle_joules
        return {
            "unit": self.unit,
            "units": self.units,
            "joules": totals.program_joules,
            "joules_with_idle": with_idle if self.profile.idle else None,
        }

    def covered_share(self) -> float | None:
        """The part of the CPU time that Intel PT saw."""
        totals = self.run.totals
        if totals.traced_seconds is None or not totals.cpu_seconds:
            return None
        return min(totals.traced_seconds / totals.cpu_seconds, 1.0)

    def counted_share(self) -> float | None:
        """The part of the program's energy that went to counted functions.

        None where nothing was counted, or where no sample or trace placed any of the energy.
        """
        totals, functions = self.run.totals, self.run.functions
        if self.run.simulated:
            return 1.0
        placed = totals.traced_seconds or any(function.samples for function in functions)
        if totals.counted_instructions is None or self.profile.tracer == Tracing.COUNT:
            return None
        if not (placed and totals.program_joules):
            return None
        joules = math.fsum(f.joules for f in functions if f.counted_joules is not None)
        return min(joules / totals.program_joules, 1.0)

    def apart(self) -> dict[str, float]:
        """The measured joules of domains that the total neither holds nor overlaps."""
        runs, joules = self.profile.runs, defaultdict[str, float](float)
        for span in (span for run in runs for span in run.power):
            if span.domain in ("gpu", "psys") and span.domain not in self.profile.domains:
                joules[span.domain] += span.joules / len(runs) / self.units
        return dict(joules)


def view(profile: Profile, domain: str | None = None, per: str | None = None) -> View:
    if domain:
        profile = in_domain(profile, domain.lower())
    run = mean_run(profile)
    if per is None:
        return View(profile, run)
    unit, units = _units(run, per)
    return View(profile, divided(run, units, whole_counts=False), unit, units)


def _units(run: Run, name: str) -> tuple[str, float]:
    """A region's entries, a function's calls, or a number."""
    if regions := [region for region in run.regions if name in (region.name, path(run, region.id))]:
        counts: list[int | None] = [region.entries for region in regions]
    else:
        counts = [
            function.calls
            for function in run.functions
            if name in (function.name, function.symbol, function.name.partition("(")[0])
        ]
    if counts and None in counts:
        raise BadUsage(
            f"the calls of {name} were not counted",
            "build it with greencc and start it under `greencc run`, or give --per a number",
        )
    if counts and not any(counts):
        raise BadUsage(f"{name} was not entered while recording", "record a longer window")
    if counts:
        return name, sum(filter(None, counts))
    try:
        number = float(name)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise BadUsage(
            f"--per {name} is no region, function that ran or positive number",
            "a function that was inlined has no calls, so mark it noinline",
        )
    return "unit", number


def path(run: Run, region: int) -> str:
    """A region's name after those of the regions around it."""
    parent, name = run.regions[region].parent, run.regions[region].name
    return name if parent is None else f"{path(run, parent)}/{name}"
