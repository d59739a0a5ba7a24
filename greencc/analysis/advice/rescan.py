"""A loop that has the library look for the end of a long string in every round."""

from collections.abc import Iterator

from greencc.analysis.advice.evidence.addresses import passes_another_pointer
from greencc.analysis.advice.evidence.code import Call
from greencc.analysis.advice.evidence.loops import Loops
from greencc.analysis.advice.evidence.roles import Role
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, brief, calls_of
from greencc.base.words import count, quantity

_LEAST_SECONDS_EACH = 15e-9  # some hundreds of bytes
_FEWEST_ROUNDS = 50
# To scan each string once costs less than to make it or to use it.
_LEAST_SHARE_OF_FUNCTION = 0.5


def find(evidence: Evidence) -> Iterator[Finding]:
    library = evidence.library
    for use in evidence.hot_uses(Role.SCANS):
        function, calls = evidence.run.functions[use.place.function], library.count(use)
        if not (calls and function.calls) or (use.entry != use.name and "sscanf" not in use.entry):
            continue
        seconds, rounds = evidence.seconds(use.joules) / calls, calls / function.calls
        whole = function.joules + library.called_joules(function.id)
        is_most = use.joules >= whole * _LEAST_SHARE_OF_FUNCTION
        is_costly = is_most and seconds >= _LEAST_SECONDS_EACH and rounds >= _FEWEST_ROUNDS
        if is_costly and not any(_takes_each_in_turn(evidence, c) for c in library.calls(use)):
            yield Finding(
                use.place,
                use.joules,
                f"{calls_of(library.called(use), calls)} seek the end of a long string, for "
                f"{quantity(seconds, 's')} each and {count(round(rounds))} times in each call of "
                f"{brief(function.name)}",
                "Parse with strtol or strtod, which read only as far as they need"
                if "sscanf" in use.entry
                else "Find the length once before the loop, or keep a pointer to the end",
                {"calls": calls, "seconds_per_call": seconds, "samples": use.samples},
            )


def _takes_each_in_turn(evidence: Evidence, call: Call) -> bool:
    """Whether a call's loop takes its strings from an array or a list."""
    loop = Loops(evidence.code, call.place.function).through(call.block)
    if not loop or call.instruction not in loop.instructions:
        return False
    return passes_another_pointer(loop.texts, loop.instructions.index(call.instruction))
