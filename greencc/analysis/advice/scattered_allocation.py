"""An allocator that is costly in all, though no one line accounts for most of that."""

from collections.abc import Iterator

from greencc.analysis.advice import allocation_churn, regrowing_container
from greencc.analysis.advice.allocation_churn import FEWEST_CALLS
from greencc.analysis.advice.evidence.allocations import ROLES
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Reach

_FEWEST_LINES = 5
_MOST_TRIED = 30
_SAVED_PART = 1 / 3  # a faster allocator still has work to do
_LEAST_SHARE = 0.05


def find(evidence: Evidence) -> Iterator[Finding]:
    uses = evidence.library.uses(*ROLES)
    lines = len({use.place[1:] for use in uses})
    whole = sum(use.user_joules - use.inside[Role.COPIES] for use in uses)
    share = whole / evidence.run.totals.program_joules
    new = [use for use in uses if use.role != Role.FREES]
    if lines < _FEWEST_LINES or share < _LEAST_SHARE:
        return
    shown = [*allocation_churn.find(evidence), *regrowing_container.find(evidence)]
    joules = (whole - sum(finding.joules for finding in shown)) * _SAVED_PART
    samples = sum(use.samples for use in uses)
    # One rare call can pay for tidying up after very many frees.
    rest = [
        use
        for use in sorted(new, key=lambda use: -use.user_joules)[:_MOST_TRIED]
        if all(use.place[1:] != finding.place[1:] for finding in shown)
        and (evidence.library.count(use) or FEWEST_CALLS) >= FEWEST_CALLS
    ]
    if rest and evidence.is_notable(joules, round(samples * joules / whole)):
        yield Finding(
            rest[0].place,
            joules,
            f"Allocating and freeing take {share:.0%} of the energy, over {lines} lines. "
            "This is the costliest that has no finding of its own",
            "Link a faster allocator, such as mimalloc or jemalloc",
            {"allocator_share": share, "lines": lines, "samples": samples},
            tunable=True,
            reach=Reach.ALLOCATOR,
        )
