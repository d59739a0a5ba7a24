"""A line that copies or clears kilobytes at a time."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.allocations import by_function
from greencc.analysis.advice.evidence.roles import Role, plain_name
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, calls_of
from greencc.base.words import quantity

# Several kilobytes. A short copy that misses the cache takes less.
_LEAST_SECONDS_EACH = 200e-9
_CLEARS = "Clear only the part that was used"
_COPIES = "Pass a pointer, a reference or a view, move it, or copy only the part in use"
# The C++ library calls `memmove` to copy a vector too, so this call may be either.
_MOVES = (
    "If this shifts elements within one array, insert or remove many at once, or use a ring buffer "
    "or a deque. If it copies to another array, share or move the data instead"
)


def find(evidence: Evidence) -> Iterator[Finding]:
    for use in evidence.hot_uses(Role.COPIES):
        calls, name = evidence.library.count(use), evidence.library.called(use)
        is_own = use.entry == use.name or "std::" in use.entry  # and not printf's, say
        if not calls or not is_own or use.place in by_function(evidence)[use.place.function].growth:
            continue
        # The first write to a page faults, whatever makes it.
        seconds = evidence.seconds(use.user_joules) / calls
        if seconds >= _LEAST_SECONDS_EACH:
            clears = use.name == "memset"
            yield Finding(
                use.place,
                use.user_joules,
                f"{calls_of(name, calls)} {'clear' if clears else 'copy'} memory for "
                f"{quantity(seconds, 's')} each, which is kilobytes or more",
                _CLEARS if clears else _MOVES if plain_name(name) == "memmove" else _COPIES,
                {"calls": calls, "seconds_per_call": seconds, "samples": use.samples},
            )
