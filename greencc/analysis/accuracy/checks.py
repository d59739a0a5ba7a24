"""The verdicts, from figures that have been taken."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from greencc.analysis.accuracy.references import Reading
from greencc.base.statistics import Verdict, margin
from greencc.base.words import listed, quantity
from greencc.profile.model import Profile, Totals

TOTAL_LIMIT = 0.02
SHARE_LIMIT = 0.02
COUNT_LIMIT = 0.01


@dataclass(frozen=True)
class Assessment:
    name: str
    verdict: Verdict
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)


def overall(checks: Sequence[Assessment]) -> Verdict:
    verdicts = {check.verdict for check in checks}
    if Verdict.FAIL in verdicts:
        return Verdict.FAIL
    return Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.INCOMPLETE


def check_total(name: str, reference: str, pairs: Sequence[tuple[Totals, Reading]]) -> Assessment:
    """greencc also sees the reference start and end, so its energy is scaled to greencc's time."""
    ours = [totals.total_joules for totals, _ in pairs]
    theirs = [read.joules * max(totals.wall_seconds / read.seconds, 1) for totals, read in pairs]
    errors = [joules / truth - 1 for joules, truth in zip(ours, theirs, strict=True)]
    error, reach = fmean(errors), margin(errors)
    joules, truth = fmean(ours), fmean(theirs)
    summary = (
        f"{quantity(joules, 'J')} against {quantity(truth, 'J')} from {reference}: "
        f"{error:+.1%} ± {reach:.1%}, with a limit of {TOTAL_LIMIT:.0%}."
    )
    figures = {
        "reference": reference,
        "joules": joules,
        "reference_joules": truth,
        "error": error,
        "margin": reach,
        "limit": TOTAL_LIMIT,
    }
    return Assessment(name, _verdict(error, reach, TOTAL_LIMIT), summary, figures)


def check_shares(
    name: str, together: Sequence[Profile], alone: Mapping[str, Sequence[Totals]]
) -> Assessment:
    """`together` ran the functions in turns. `alone` has the runs of each by itself, in rounds."""
    names, rounds = list(alone), list(zip(*alone.values(), strict=True))
    apportioned = [_joules_of(names, profile) for profile in together]
    measured = [[totals.program_joules for totals in one_round] for one_round in rounds]
    if min(map(sum, measured)) <= 0:
        cause = "The meter showed no energy above idle; use a quiet machine, or give --idle."
        return Assessment(name, Verdict.NOT_JUDGED, cause)
    if min(map(sum, apportioned)) <= 0:
        return Assessment(
            name, Verdict.FAIL, f"No energy was apportioned to {listed(names, len(names))}."
        )
    seconds = [[totals.cpu_seconds for totals in one_round] for one_round in rounds]
    rows: list[dict[str, Any]] = [
        {
            "name": function,
            "apportioned_share": fmean(ours),
            "alone_share": fmean(theirs),
            "time_share": fmean(times),
            "error": fmean(ours) - fmean(theirs),
            "margin": math.hypot(margin(ours), margin(theirs)),
        }
        for function, ours, theirs, times in zip(
            names, _shares(apportioned), _shares(measured), _shares(seconds), strict=True
        )
    ]
    verdicts = [_verdict(row["error"], row["margin"], SHARE_LIMIT) for row in rows]
    verdict = min(verdicts, key=(Verdict.FAIL, Verdict.UNSURE, Verdict.PASS).index)
    largest = max(abs(row["error"]) for row in rows)
    summary = (
        f"Each function is within {largest * 100:.1f} points of its share when measured alone, "
        f"with a limit of {SHARE_LIMIT * 100:.0f}."
    )
    return Assessment(name, verdict, summary, {"limit": SHARE_LIMIT, "functions": rows})


def check_counts(name: str, profile: Profile) -> Assessment:
    """Check a program's counters against an Intel PT trace of its whole run."""
    (run,) = profile.runs
    own = {binary.id for binary in run.objects if binary.instrumented}
    # Start-up code and greencc's runtime have no counters, so their counts are the trace's own.
    probed = {
        b.function for b in run.blocks if b.probes and run.functions[b.function].object in own
    }
    blocks = [block for block in run.blocks if block.function in probed]
    counted = sum((block.count or 0) * block.length for block in blocks)
    if not counted:
        return Assessment(name, Verdict.FAIL, "The counters counted nothing; see `greencc doctor`.")
    differing = sum(abs((b.traced or 0) - (b.count or 0)) * b.length for b in blocks)
    error, gaps = differing / counted, sum(profile.trace.gaps.values()) if profile.trace else 0
    summary = (
        f"Intel PT and the counters differ on {error:.2%} of the instructions in "
        f"{len(blocks):,} blocks, with a limit of {COUNT_LIMIT:.0%}."
    )
    verdict = Verdict.PASS if error <= COUNT_LIMIT else Verdict.UNSURE if gaps else Verdict.FAIL
    if gaps:
        summary += f" The trace has {gaps:,} gap(s), in which counts are lost."
    figures = {"blocks": len(blocks), "error": error, "limit": COUNT_LIMIT, "gaps": gaps}
    return Assessment(name, verdict, summary, figures)


def check_model(name: str, modelled: Profile, measured_joules: float) -> Assessment:
    """A model claims no more than its range."""
    model, totals = modelled.model, modelled.runs[0].totals
    joules = totals.program_joules
    if not (model and joules > 0 and measured_joules > 0):
        return Assessment(
            name, Verdict.NOT_JUDGED, "The model or the meter showed no energy above idle."
        )
    low, high = model.range_of(joules)
    inside = low <= measured_joules <= high
    summary = (
        f"{quantity(joules, 'J')} from {model.label} against "
        f"{quantity(measured_joules, 'J')} measured above idle, which is "
        f"{'inside' if inside else 'outside'} its range of {quantity(low, 'J')} to "
        f"{quantity(high, 'J')}."
    )
    if not inside:
        summary += " Measured runs do not use it; `greencc calibrate` fits it to this machine."
    figures = {
        "model": model.name,
        "joules": joules,
        "low_joules": low,
        "high_joules": high,
        "measured_joules": measured_joules,
        "error": joules / measured_joules - 1,
    }
    return Assessment(name, Verdict.PASS if inside else Verdict.FAIL, summary, figures)


def _joules_of(names: Sequence[str], profile: Profile) -> list[float]:
    functions = profile.runs[0].functions
    return [sum(row.joules for row in functions if row.name == name) for name in names]


def _shares(runs: Sequence[Sequence[float]]) -> list[tuple[float, ...]]:
    """Turn each run's amounts by function into each function's shares by run."""
    return list(zip(*([part / sum(run) for part in run] for run in runs), strict=True))


def _verdict(error: float, reach: float, limit: float) -> Verdict:
    return Verdict.of(abs(error) - reach, abs(error) + reach, limit)
