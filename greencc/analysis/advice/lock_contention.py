"""A lock that threads wait for in the kernel. A free one never goes there."""

from collections import defaultdict
from collections.abc import Iterator

from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of

# Interrupts land in a free lock's code too.
_LEAST_KERNEL_SHARE = 0.25
_FEWEST_WAKEUPS = 20


def find(evidence: Evidence) -> Iterator[Finding]:
    wakeups = evidence.wakeups
    if len(evidence.run.threads) < 2 or (wakeups is not None and wakeups < _FEWEST_WAKEUPS):
        return
    by_function: dict[int, list[Use]] = defaultdict(list)
    for use in evidence.library.uses(Role.LOCKS, Role.UNLOCKS):
        by_function[use.place.function].append(use)
    for uses in by_function.values():
        whole, joules = sum(use.joules for use in uses), sum(use.kernel_joules for use in uses)
        samples = round(sum(use.samples for use in uses) * joules / whole)
        if joules < whole * _LEAST_KERNEL_SHARE or not evidence.is_notable(joules, samples):
            continue
        use = max(uses, key=lambda use: (use.role == Role.LOCKS, use.kernel_joules))
        calls = evidence.library.count(use)
        yield Finding(
            use.place,
            joules,
            f"{calls_of(evidence.library.called(use), calls)} meet other threads: "
            f"{joules / whole:.0%} of the lock's cost is in the kernel, to sleep and to wake them",
            "Hold the lock for less time, take it once for many items, or give each thread its "
            "own data",
            {"calls": calls, "kernel_share": joules / whole, "samples": samples},
        )
