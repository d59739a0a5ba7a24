"""Calls that take a detour through the PLT, and tiny functions that only it can reach."""

import os
from collections import defaultdict
from collections.abc import Iterator

from greencc.analysis.advice.evidence.code import Call
from greencc.analysis.advice.evidence.tiny import tiny_functions
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, brief
from greencc.base.words import count

_STUB_PICOJOULES = 1500  # the cost table's jump through memory
_INWARDS = (
    "Bind the library's calls to itself with -fvisibility=hidden, or with "
    "-fno-semantic-interposition and -Wl,-Bsymbolic-functions"
)
_OUTWARDS = "For calls to other libraries, build with -fno-plt or link statically"
_WORTH_A_WORD = 0.1


def find(evidence: Evidence) -> Iterator[Finding]:
    for tiny in tiny_functions(evidence):
        if calls := [call for call in tiny.named_calls if call.imported]:
            is_inwards = max(calls, key=lambda call: call.times).callee
            advice = f"{_INWARDS}, and add" if is_inwards else "Link the library statically with"
            yield tiny.finding(calls, "through the PLT", f"{advice} -flto, so that it is inlined")
    by_object: dict[int, list[Call]] = defaultdict(list)
    for call in evidence.frequent_calls:
        if call.imported and call.imported.address == call.target:
            by_object[call.imported.object].append(call)
    for owner, calls in by_object.items():
        yield _of_stubs(evidence, os.path.basename(evidence.run.objects[owner].path), calls)


def _of_stubs(evidence: Evidence, binary: str, calls: list[Call]) -> Finding:
    """A stub is one jump, whose samples mostly land on the function behind it. Counts see all."""
    times = sum(call.times for call in calls)
    inwards = sum(call.times for call in calls if call.callee)
    busiest = max(calls, key=lambda call: call.times)
    own = f", {count(inwards)} of them to its own functions" if inwards else ""
    ways = {_INWARDS: inwards, _OUTWARDS: times - inwards}
    return Finding(
        busiest.place,
        evidence.joules_of_cost(times * _STUB_PICOJOULES),
        f"{binary} makes {count(times)} calls through the PLT{own}; this line makes "
        f"{count(busiest.times)}, to {brief(busiest.name)}",
        ". ".join(way for way, part in ways.items() if part >= times * _WORTH_A_WORD),
        {"calls": times, "calls_to_itself": inwards},
        tunable=True,
        calls=[(call.place, call.times) for call in calls],
    )
