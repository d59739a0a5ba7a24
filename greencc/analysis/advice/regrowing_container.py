"""A vector, string, hash table or buffer that is moved to a larger place again and again."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.allocations import by_function
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, brief
from greencc.base.words import count

_FEWEST_CALLS = 10


def find(evidence: Evidence) -> Iterator[Finding]:
    for allocations in by_function(evidence).values():
        for place, uses in allocations.growth.items():
            joules, samples = sum(use.joules for use in uses), sum(use.samples for use in uses)
            if not evidence.is_notable(joules, samples):
                continue
            use = max(uses, key=lambda use: (use.role == Role.GROWS, use.role == Role.ALLOCATES))
            calls = evidence.library.count(use) if use.role != Role.COPIES else None
            if calls is not None and calls < _FEWEST_CALLS:
                continue
            name = evidence.library.called(use)
            if use.role != Role.GROWS:
                said = (
                    f"A vector outgrows its buffer {f'{count(calls)} times' if calls else 'here'}"
                )
            elif calls and use.entry == use.name:
                said = f"A buffer is grown {count(calls)} times, by {brief(name)}"
            else:
                said = (
                    f"A buffer keeps growing under {count(calls) + ' ' if calls else ''}calls of "
                )
                said += brief(name)
            advice = "Reserve its final size first, or keep one container and clear it between uses"
            if use.name.startswith("realloc"):
                advice = "Start with room for the usual size, and double it when that runs out"
            yield Finding(place, joules, said, advice, {"calls": calls, "samples": samples})
