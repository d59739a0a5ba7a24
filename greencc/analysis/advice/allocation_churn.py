"""A line that allocates so often that the allocator shows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from greencc.analysis.advice.evidence.allocations import Allocations, by_function
from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Place, calls_of

FEWEST_CALLS = 1000
_LEAST_FREED = 0.8


class _Part(NamedTuple):
    """What a line costs in one of the functions that it was inlined into."""

    use: Use
    calls: int | None
    joules: float
    samples: int
    freed_at: Place | None


def find(evidence: Evidence) -> Iterator[Finding]:
    lines: dict[tuple[str, int | None], list[_Part]] = defaultdict(list)
    for allocations in by_function(evidence).values():
        for part in _parts(evidence, allocations):
            lines[part.use.place.file, part.use.place.line].append(part)
    for parts in lines.values():
        joules, samples = sum(part.joules for part in parts), sum(part.samples for part in parts)
        counts = [part.calls for part in parts]
        calls = sum(filter(None, counts)) if all(counts) else None
        if not evidence.is_notable(joules, samples) or (calls or FEWEST_CALLS) < FEWEST_CALLS:
            continue
        use, *_, freed_at = max(parts, key=lambda part: part.joules)
        said = f"{calls_of(evidence.library.called(use), calls)} allocate, "
        if freed_at:
            said += "and the same function frees as many"
            said += f", on line {freed_at.line}" if freed_at.file == use.place.file else ""
            advice = "Allocate only when the memory is needed, reuse one buffer, or use the stack"
        else:
            said += "one object at a time"
            advice = "Take these from a pool or an arena, reuse them, or store them by value"
        figures = {"calls": calls, "samples": samples}
        yield Finding(use.place, joules, said, advice, figures, tunable=True)


def _parts(evidence: Evidence, allocations: Allocations) -> Iterator[_Part]:
    """A function that frees as much as it allocates divides its frees among those lines."""
    counts = [evidence.library.count(use) for use in allocations.new]
    made = sum(filter(None, counts))
    for use, calls in zip(allocations.new, counts, strict=True):
        freeing = [call for call in evidence.code.calls(use.place.function) if call.has(Role.FREES)]
        freed = sum(call.times for call in freeing)
        if calls and freed >= made * _LEAST_FREED:
            share = calls / max(made, freed)
            joules = use.joules + share * sum(free.joules for free in allocations.frees)
            samples = use.samples + round(share * sum(free.samples for free in allocations.frees))
            nearest = min(freeing, key=lambda call: abs(call.times - (calls or 0)))
            yield _Part(use, calls, joules, samples, nearest.place)
        else:  # memory that is kept takes its page faults whatever allocates it
            yield _Part(use, calls, use.user_joules - use.tidying_joules, use.samples, None)
