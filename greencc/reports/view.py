"""What a report shows of a profile: the mean of its repeats, in one domain, per unit of work."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from greencc.base.statistics import margin
from greencc.profile.combine import divided, in_domain, mean_run
from greencc.profile.model import Profile, Run
from greencc.profile.part import Part, narrowed, wall_seconds
from greencc.profile.part_limits import limits
from greencc.profile.selection import Selection, find_part, in_each_repeat, require_countable
from greencc.profile.units import units_of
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
    part: Part | None = None
    """With it, the joules, times and samples in `run` are those of this part. Counts are not."""
    narrowed_from: "View | None" = None
    """Its profile lacks the warnings on the part, which come first among this one's."""
    domain: str | None = None
    """The one that `--domain` chose, in the view of a whole run."""

    @property
    def whole(self) -> "View":
        """The view of the whole run, which is this one unless it shows a part."""
        return self.narrowed_from or self

    @cached_property
    def repeats(self) -> list[Run]:
        """Each run of the profile, narrowed as this view is, and not divided by the units."""
        if not self.part:
            return self.profile.runs
        return in_each_repeat(self.profile, self.whole.run, self.part)

    def interval(self, total: str) -> dict[str, float] | None:
        """The mean of one of the totals over the repeats, with its confidence interval."""
        values = [getattr(run.totals, total) for run in self.profile.runs]
        if len(values) < 2 or None in values:
            return None
        values = [getattr(run.totals, total) for run in self.repeats]
        mean, reach = fmean(values) / self.units, margin(values, 1 - CONFIDENCE) / self.units
        if self.part:  # the mean run has spans of its own, so a cut falls a little differently
            mean = getattr(self.run.totals, total)
        return {"mean": mean, "low": mean - reach, "high": mean + reach}

    def function_margins(self) -> dict[tuple[str, int | None], float]:
        """Half the confidence interval of each function's joules, by its name and address."""
        runs = self.repeats if self.profile.runs[1:] else []
        joules: dict[tuple[str, int | None], list[float]] = defaultdict(lambda: [0.0] * len(runs))
        for number, run in enumerate(runs):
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
            "joules_with_idle": with_idle if self.profile.idle and not self.part else None,
        }

    def covered_share(self) -> float | None:
        """Return the part of the profile's CPU time that Intel PT saw, if that is known."""
        totals, trace = self.whole.run.totals, self.profile.trace
        if totals.traced_seconds is None or not totals.cpu_seconds or (trace and trace.limited_by):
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
        # A GPU may have been left out of some repeats.
        repeats = Counter(domain for run in runs for domain in {span.domain for span in run.power})
        for span in (span for run in runs for span in run.power):
            if span.domain in ("gpu", "psys") and span.domain not in self.profile.domains:
                joules[span.domain] += span.joules / repeats[span.domain] / self.units
        return dict(joules)


def view(
    profile: Profile,
    domain: str | None = None,
    per: str | None = None,
    selection: Selection | None = None,
) -> View:
    """A selection needs the profile's timeline, threads and regions."""
    if domain:
        profile = in_domain(profile, domain.lower())
    run = mean_run(profile)
    unit, units = (None, 1.0) if per is None else units_of(run, per)

    def per_unit(run: Run) -> Run:
        return run if unit is None else divided(run, units, whole_counts=False)

    whole = View(profile, per_unit(run), unit, units, domain=domain and domain.lower())
    if not selection:
        return whole
    part = find_part(profile, run, selection)
    if per is not None and unit == per:
        require_countable(run, selection, part, per)
    notices = [*limits(profile, run, part, domain and domain.lower()), *profile.warnings]
    shown = narrowed(run, part)
    # The mean's timeline lasts as long as the longest repeat, so it does not tell the mean time.
    seconds = fmean(wall_seconds(repeat, part) for repeat in profile.runs)
    shown.totals.wall_seconds = seconds or shown.totals.wall_seconds
    profile = replace(profile, warnings=notices)
    return View(profile, per_unit(shown), unit, units, part=part, narrowed_from=whole)
