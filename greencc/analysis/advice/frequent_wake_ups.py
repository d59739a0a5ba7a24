"""A line that sleeps so briefly, and so often, that going to sleep and waking show."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of
from greencc.base.words import count

_FEWEST_PER_SECOND = 100
_FEWEST_WAKEUPS = 200
_MOST_CALLS_PER_WAKEUP = 2


def find(evidence: Evidence) -> Iterator[Finding]:
    wakeups, seconds = evidence.wakeups or 0, evidence.run.totals.wall_seconds
    for use in evidence.hot_uses(Role.SLEEPS):
        calls = evidence.library.count(use)
        times = min(calls or wakeups, wakeups)
        if not seconds or times < max(_FEWEST_WAKEUPS, _FEWEST_PER_SECOND * seconds):
            continue
        if (calls or 0) <= wakeups * _MOST_CALLS_PER_WAKEUP:
            yield Finding(
                use.place,
                use.joules,
                f"{calls_of(evidence.library.called(use), calls)} go to sleep, and the program "
                f"wakes {count(round(wakeups / seconds))} times a second",
                "Wait for the event itself in place of polling for it, or sleep for longer"
                if "sleep" in use.name
                else "Take more work at each wake-up, or give the wait a longer timeout",
                {"calls": calls, "wakeups": wakeups, "samples": use.samples},
            )
