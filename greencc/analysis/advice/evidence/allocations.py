"""Divides the allocator's energy into new objects, growth, and the frees that go with each."""

from collections import defaultdict
from dataclasses import dataclass, field

from greencc.analysis.advice.evidence.code import Call
from greencc.analysis.advice.evidence.library import Use
from greencc.analysis.advice.evidence.roles import Role, may_wrap, role_of
from greencc.analysis.advice.evidence.whole import Evidence, shared
from greencc.analysis.advice.finding import Place

ROLES = (Role.ALLOCATES, Role.FREES, Role.GROWS)
# A container's first buffer is only an allocation. Growth also copies an old one and frees it.
_LEAST_MOVING_SHARE = 0.15
_LEAST_PART = 0.1
_STRING_GROWTH = ("_M_mutate", "__grow_by")  # these also copy what is appended
_VECTOR_GROWTH_FILE = "/vector.tcc"


@dataclass
class Allocations:
    new: list[Use] = field(default_factory=list)
    frees: list[Use] = field(default_factory=list)
    growth: dict[Place, list[Use]] = field(default_factory=lambda: defaultdict(list))


@shared
def by_function(evidence: Evidence) -> dict[int, Allocations]:
    """Return those of each function that spends enough on them for a part of a finding."""
    uses: dict[int, list[Use]] = defaultdict(list)
    for use in evidence.library.uses(*ROLES, Role.COPIES):
        uses[use.place.function].append(use)
    return {
        function: _sorted_out(evidence, its)
        for function, its in uses.items()
        if sum(use.joules for use in its) >= evidence.least_joules * _LEAST_PART
    }


def _sorted_out(evidence: Evidence, uses: list[Use]) -> Allocations:
    found = Allocations()
    inlined = {place for place in {use.place for use in uses} if _grows_inline(evidence, place)}
    by_hand = _growth_by_hand(evidence, uses[0].place.function)
    for use in uses:
        if use.place in by_hand:
            found.growth[by_hand[use.place]].append(use)
        elif use.place in inlined or (use.role == Role.GROWS and _moves(evidence, use)):
            found.growth[use.place].append(use)
        elif use.role != Role.COPIES:
            (found.frees if use.role == Role.FREES else found.new).append(use)
    # `realloc` passes a null pointer on to `malloc`. Its line counts as what it mostly does.
    for use in [use for use in found.new if use.place in found.growth]:
        if use.joules > sum(other.joules for other in found.growth[use.place]):
            del found.growth[use.place]
        else:
            found.new.remove(use)
    return found


def _moves(evidence: Evidence, use: Use) -> bool:
    allocating, freeing = use.inside[Role.ALLOCATES], use.inside[Role.FREES]
    if "::" not in use.name or "rehash" in use.name:
        is_first = allocating >= use.joules * (1 - _LEAST_MOVING_SHARE)
        return not is_first and not _only_trims(evidence, use)
    if freeing > (allocating + freeing) * _LEAST_MOVING_SHARE:
        return True  # a free costs about as much as an allocation, and a first buffer needs none
    moving = freeing + use.kernel_joules - use.fresh_joules
    moving += 0 if any(word in use.name for word in _STRING_GROWTH) else use.inside[Role.COPIES]
    return moving >= use.joules * _LEAST_MOVING_SHARE


def _only_trims(evidence: Evidence, use: Use) -> bool:
    """Whether `realloc` is called once for each buffer, and was never seen to move one."""
    if not use.name.startswith("realloc") or use.inside[Role.ALLOCATES] or use.inside[Role.COPIES]:
        return False
    calls, times = evidence.code.calls(use.place.function), evidence.library.count(use)
    return any(c.times == times for c in calls if c.has(Role.ALLOCATES) or c.has(Role.FREES))


def _growth_by_hand(evidence: Evidence, function: int) -> dict[Place, Place]:
    """Find each copy that follows an allocation, and comes just before a free of the old buffer.

    Return the copy's place, by that of each of the three.
    """
    calls = sorted(evidence.code.calls(function), key=lambda call: call.block.address)
    return {
        call.place: copy.place
        for new, copy, free in zip(calls, calls[1:], calls[2:], strict=False)
        if copy.name in ("memcpy", "memmove")
        and new.times == copy.times
        and (new.has(Role.ALLOCATES) or may_wrap(new.name, Role.ALLOCATES))
        and (free.has(Role.FREES) or may_wrap(free.name, Role.FREES))
        and _frees_the_source(evidence, copy, free)
        for call in (new, copy, free)
    }


def _frees_the_source(evidence: Evidence, copy: Call, free: Call) -> bool:
    """A copy that is freed at once is of no use, so a free that comes next is of the source."""
    if free.block.address == copy.block.address + copy.block.size:
        return True
    source = evidence.code.argument(copy, 1)
    return source is not None and source == evidence.code.argument(free, 0)


def _grows_inline(evidence: Evidence, place: Place) -> bool:
    """Clang often inlines a vector's growth, which leaves one line that allocates and frees."""
    calls = evidence.code.calls_at(place)
    if not {Role.ALLOCATES, Role.FREES} <= {role_of(call.name) for call in calls}:
        return False
    rows = evidence.code.all_instructions(place.function)
    files = rows.take(rows.column("user_line") == place.line).values("file")
    return any((file or "").endswith(_VECTOR_GROWTH_FILE) for file in set(files))
