"""Applies every rule that a profile has the data for, and ranks what they find."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding
from greencc.analysis.advice.kinds import KINDS, Kind, Need
from greencc.attribute.shares import ENOUGH_SAMPLES
from greencc.base.notices import Notice
from greencc.base.words import listed
from greencc.profile.model import Profile, Run

# Why a profile may lack something, and how to get it. A kind is listed under its first lack.
_LACKS = {
    Need.SIMULATION: ("is not a simulation", "Record with `greencc run --tracer simulate`"),
    Need.COUNTS: ("has no counts", "Build with greencc, and record with the default tracer"),
    Need.FLAGS: ("has no compiler flags", "Build with greencc"),
    Need.STACKS: ("has no call stacks", "Record with the default tracer, and without --no-stacks"),
    Need.IMPORTS: ("has no names for its calls into libraries", "Record it again"),
    Need.WAKEUPS: ("has no count of wake-ups", "Record it again"),
}


@dataclass
class Advice:
    profile: Profile
    run: Run
    findings: list[tuple[Kind, Finding]] = field(default_factory=list)
    """The most joules first."""
    unsought: list[Kind] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def advise(profile: Profile, run: Run, least_joules: float | None = None) -> Advice:
    """`run` is the whole of the profile's one run, or the mean of its repeats."""
    advice, evidence = Advice(profile, run), Evidence(run, least_joules)
    if not (run.totals.program_joules > 0 and any(map(evidence.code.is_users, run.functions))):
        cause = "No energy lies on a line of yours, so there is nothing to advise on"
        remedy = "Build with greencc or with -g, and record with the default tracer"
        return Advice(profile, run, [], list(KINDS), [Notice("no-lines", cause, remedy)])
    has = _what_it_has(evidence)
    for need, (lack, remedy) in _LACKS.items():
        kinds = [k for k in KINDS if need in k.needs & ~has and k not in advice.unsought]
        if kinds:
            names = listed([kind.name for kind in kinds], len(kinds))
            cause = f"The profile {lack}, so {names} {'were' if kinds[1:] else 'was'} not sought"
            advice.notices.append(Notice("kinds-not-sought", cause, remedy, str(need.name).lower()))
            advice.unsought += kinds
    advice.notices += on_sampling(evidence)
    advice.findings = rank(
        (kind, finding)
        for kind in KINDS
        if kind not in advice.unsought
        for finding in kind.find(evidence)
        if finding.joules >= evidence.least_joules
    )
    return advice


def rank(findings: Iterable[tuple[Kind, Finding]]) -> list[tuple[Kind, Finding]]:
    return sorted(findings, key=lambda found: (-found[1].joules, found[1].place.function))


def _what_it_has(evidence: Evidence) -> Need:
    run, has = evidence.run, Need(0)
    for need, is_met in (
        (Need.STACKS, run.frames),
        (Need.COUNTS, any(function.calls for function in run.functions)),
        (Need.IMPORTS, run.imports),
        (Need.FLAGS, any(binary.compiler_flags for binary in run.objects)),
        (Need.WAKEUPS, evidence.wakeups is not None),
        (Need.SIMULATION, run.simulated),
    ):
        has |= need if is_met else Need(0)
    return has


def on_sampling(evidence: Evidence) -> list[Notice]:
    run = evidence.run
    samples = sum(function.samples for function in run.functions)
    if run.totals.traced_seconds or samples * evidence.least_joules >= (
        ENOUGH_SAMPLES * run.totals.program_joules
    ):
        return []
    if not samples:
        cause = "With no samples, the libraries' energy lies on your own code, so joules are high"
        return [Notice("few-samples", cause, "Record a longer run with the default tracer")]
    cause = f"With {samples:,} samples, small findings are missed and joules are rough"
    return [Notice("few-samples", cause, "Record a longer run, or add --repeat")]
