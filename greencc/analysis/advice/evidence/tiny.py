"""The hot functions that do so little that calling them is much of their cost."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from greencc.analysis.advice.evidence.code import Call
from greencc.analysis.advice.evidence.whole import Evidence, shared
from greencc.analysis.advice.finding import Finding, brief
from greencc.base.words import count
from greencc.profile.model import Function

_MOST_INSTRUCTIONS_EACH = 40
_MOST_LENGTH = 120  # of the code that ran
_FEWEST_CALLS = 10_000
# Saving and restoring registers, making a frame, and returning.
_FRAME = re.compile(
    r"push |pop |ret|leave|endbr|(?:add|sub) r?sp, |mov (?:rbp, rsp|x29, sp)|(?:ld|st)p .*\[sp"
)


class Tiny(NamedTuple):
    function: Function
    calls: int
    frame_picojoules: float
    """The cost, for one call, of the instructions that inlining would remove."""
    joules_per_picojoule: float
    named_calls: list[Call]
    """The frequent ones that name it, directly or by a stub."""

    def finding(
        self, calls: Sequence[Call], how: str, advice: str, times: int | None = None
    ) -> Finding:
        """Return a finding on the busiest of some calls. Without `times`, all are calls of it."""
        busiest = max(calls, key=lambda call: call.times)
        about = "" if times in (None, self.calls) else "about "  # samples chose the callers
        times = min(sum(call.times for call in calls), self.calls) if times is None else times
        picojoules = times * (self.frame_picojoules + busiest.instruction.picojoules)
        # A fast processor spends less on the whole call than the table's cost of a part of it.
        spent = self.function.joules * times / self.calls + sum(c.block.joules for c in calls)
        each = (self.function.instructions or 0) / self.calls
        return Finding(
            busiest.place,
            min(picojoules * self.joules_per_picojoule, spent),
            f"{brief(self.function.name)} is called {about}{count(times)} times {how}, and runs "
            f"only {each:.0f} instructions each time",
            advice,
            {"calls": times, "instructions_per_call": each},
            tunable=True,
            calls=[(call.place, call.times) for call in calls],
        )


@shared
def tiny_functions(evidence: Evidence) -> list[Tiny]:
    return list(_search(evidence))


def _search(evidence: Evidence) -> Iterator[Tiny]:
    code = evidence.code
    for function in evidence.run.functions:
        calls = function.calls or 0
        if not (
            calls >= _FEWEST_CALLS
            and function.joules >= evidence.least_joules / 2  # the call is its caller's
            and 0 < (function.instructions or 0) <= _MOST_INSTRUCTIONS_EACH * calls
            and code.is_users(function)
            and evidence.is_optimised(function) is not False
        ):
            continue
        counts = {block.id: block.count or 0 for block in code.blocks(function.id)}
        rows = code.all_instructions(function.id)
        costs = [(row.text, row.picojoules * counts[row.block]) for row in rows]
        named = [call for call in evidence.frequent_calls if call.name == function.name]
        named = [call for call in named if not call.callee or call.callee.id == function.id]
        if len(costs) > _MOST_LENGTH or any(c.place.function == function.id for c in named):
            continue
        frame = sum(cost for text, cost in costs if _FRAME.match(text)) / calls
        # Inlining saves none of the time that the function spent stalled.
        rate = function.joules / (sum(cost for _, cost in costs) or 1)
        yield Tiny(function, calls, frame, min(rate, evidence.joules_of_cost(1)), named)
