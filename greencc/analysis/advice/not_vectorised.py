"""A long loop over arrays that takes one element at a time, though its rounds are independent."""

from collections import defaultdict
from collections.abc import Iterator

from greencc.analysis.advice.evidence.addresses import has_variable_stride, reads_earlier_store
from greencc.analysis.advice.evidence.effects import is_atomic, is_vector
from greencc.analysis.advice.evidence.loops import Loop
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Place
from greencc.base.words import count

_FEWEST_ROUNDS = 16
_SAVED_PART = 0.5  # with two lanes, the fewest that a vector has
# The baseline instruction sets have these only for one value at a time.
_SCALAR_ONLY = ("div ", "idiv ", "udiv ", "sdiv ", "mul r", "umulh ", "crc32", "rep", "adc ")


def find(evidence: Evidence) -> Iterator[Finding]:
    by_place: dict[Place, list[Loop]] = defaultdict(list)
    for loop in evidence.hot_loops:
        function = evidence.run.functions[loop.place.function]
        if evidence.is_optimised(function) is not False and _could_be_vectorised(loop):
            by_place[loop.place].append(loop)
    for place, loops in by_place.items():
        rounds = sum(loop.rounds or 0 for loop in loops)
        each = rounds / sum(loop.entries or 1 for loop in loops)
        rows = [row for loop in loops for row in loop.instructions]
        yield Finding(
            place,
            sum(loop.joules for loop in loops) * _SAVED_PART,
            f"A loop over arrays goes round {count(rounds)} times, {count(round(each))} at a "
            "stretch, with no vector instruction",
            "`greencc advise` asks clang why, as -Rpass-analysis=loop-vectorize does",
            {"rounds": rounds, "rounds_per_entry": each},
            loop_lines=frozenset((row.user_file or "", row.user_line) for row in rows),
        )


def _could_be_vectorised(loop: Loop) -> bool:
    if not loop.is_long(_FEWEST_ROUNDS) or loop.calls:
        return False
    if any(is_vector(t) or is_atomic(t) or t.startswith(_SCALAR_ONLY) for t in loop.texts):
        return False
    if has_variable_stride(loop.texts) or reads_earlier_store(loop.texts):
        return False
    found = loop.dependences
    depends = found.is_serial or found.scattered or found.fixed_stores or found.ends_on_data
    return bool(found.streams) and not depends
