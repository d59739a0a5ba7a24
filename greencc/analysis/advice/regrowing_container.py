"""A vector, string, hash table or buffer that is moved to a larger place again and again."""

from collections import defaultdict
from collections.abc import Iterator

from greencc.analysis.advice.evidence.allocations import by_function
from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Place, brief, calls_of
from greencc.base.words import count

_FEWEST_CALLS = 10


def find(evidence: Evidence) -> Iterator[Finding]:
    lines: dict[tuple[str, int | None], list[Use]] = defaultdict(list)
    for allocations in by_function(evidence).values():
        for place, uses in allocations.growth.items():
            lines[place.file, place.line] += uses  # it may be inlined into several functions
    for (file, line), uses in lines.items():
        joules = sum(use.joules - use.tidying_joules - use.fresh_joules for use in uses)
        samples = sum(use.samples for use in uses)
        if not evidence.is_notable(joules, samples):
            continue
        use = max(uses, key=lambda u: (u.role == Role.GROWS, u.role != Role.FREES, u.joules))
        counts = [evidence.library.count(other) for other in uses if other.role == use.role]
        calls = sum(filter(None, counts)) if all(counts) else None
        if calls is None or calls >= _FEWEST_CALLS:
            said = _evidence(use, evidence.library.called(use), calls)
            advice = "Reserve its final size first, or keep one container and clear it for reuse"
            if use.name.startswith("realloc"):
                advice = "Start with room for the usual size, and double it when that runs out"
            place = Place(use.place.function, file, line)
            yield Finding(place, joules, said, advice, {"calls": calls, "samples": samples})


def _evidence(use: Use, called: str, calls: int | None) -> str:
    times = f"{count(calls)} times" if calls else "again and again"
    if use.role != Role.GROWS:
        return f"A buffer is outgrown and moved {times}"
    if use.entry == use.name:
        return f"A buffer is grown {times}, by {brief(called)}"
    return f"{calls_of(called, calls)} keep growing a buffer"
