"""A line that allocates so often that the allocator shows."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.allocations import by_function
from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role, role_of
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of

_FEWEST_CALLS = 1000
_MOST_FREED = 0.8


def find(evidence: Evidence) -> Iterator[Finding]:
    for allocations in by_function(evidence).values():
        counts = [evidence.library.count(use) for use in allocations.new]
        for use, calls in zip(allocations.new, counts, strict=True):
            if calls is None or calls >= _FEWEST_CALLS:
                part = (calls or 0) / (sum(filter(None, counts)) or 1)
                if finding := _of_line(evidence, use, calls, allocations.frees, part):
                    yield finding


def _of_line(
    evidence: Evidence, use: Use, calls: int | None, frees: list[Use], part: float
) -> Finding | None:
    """`part` is the line's share of the function's allocations, and so of its `frees`."""
    freeing = [c for c in evidence.code.calls(use.place.function) if role_of(c.name) == Role.FREES]
    freed = sum(call.count for call in freeing) * part
    name = evidence.library.called(use)
    said = calls_of(name, calls) + " allocate"
    if calls and freed >= calls * _MOST_FREED:
        part *= min(calls / freed, 1)
        joules = use.joules + part * sum(free.joules for free in frees)
        samples = use.samples + round(part * sum(free.samples for free in frees))
        nearest = min(freeing, key=lambda call: abs(call.count - calls))
        where = f", on line {nearest.place.line}" if nearest.place.file == use.place.file else ""
        said += f", and the same function frees as many{where}"
        advice = "Allocate only when the memory is needed, reuse one buffer, or put it on the stack"
    else:
        # Memory that is kept takes its page faults whatever allocates it.
        joules, samples = use.user_joules, use.samples
        said += ", one object at a time"
        advice = "Take these objects from a pool or an arena, reuse them, or store them by value"
    figures = {"calls": calls, "samples": samples}
    is_notable = evidence.is_notable(joules, samples)
    return Finding(use.place, joules, said, advice, figures, tunable=True) if is_notable else None
