"""A tiny function that is nearly always the target of a virtual call or a function pointer."""

from collections.abc import Iterator
from dataclasses import replace

from greencc.analysis.advice.evidence.code import Call
from greencc.analysis.advice.evidence.tiny import Tiny, tiny_functions
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding

# A call that goes to many functions, as an interpreter's does, has nothing to inline.
_LEAST_SHARE_OF_SITE = 0.8
_SORTS = ("qsort", "qsort_r", "bsearch")


def find(evidence: Evidence) -> Iterator[Finding]:
    for tiny in tiny_functions(evidence):
        unnamed = tiny.calls - sum(call.times for call in tiny.named_calls)
        if unnamed <= 0:
            continue
        if calls := _indirect_calls(evidence, tiny, unnamed):
            is_method = "::" in tiny.function.name
            how = "through a vtable or a pointer" if is_method else "through a pointer"
            advice = (
                "Call it directly where the type is known: by a final class or a template parameter"
                if is_method
                else "Call it by name where the target is known"
            )
            times = min(sum(call.times for call in calls), unnamed)
            yield tiny.finding(calls, how, f"{advice}. PGO can inline the usual target", times)
        for place, name in evidence.library.callbacks[tiny.function.id].items():
            sorts = [call for call in evidence.code.calls_at(place) if call.name in _SORTS]
            if sorts and name in _SORTS and not calls:
                advice = "Use a sort that inlines its comparison, such as std::sort"
                share = _share_of_callers(evidence, tiny, sorts[0])
                finding = tiny.finding(sorts, f"by {name}", advice, round(unnamed * share))
                yield replace(finding, tunable=False)


def _share_of_callers(evidence: Evidence, tiny: Tiny, call: Call) -> float:
    callers = evidence.library.callers[tiny.function.id]
    return callers[call.place] / sum(callers.values())


def _indirect_calls(evidence: Evidence, tiny: Tiny, unnamed: int) -> list[Call]:
    """The stacks say which lines call it, and the counts how often those call anything."""
    callers, found = evidence.library.callers, []
    for call in evidence.frequent_calls:
        if not call.is_indirect or not (own := callers[tiny.function.id].get(call.place)):
            continue
        named = {other.name for other in evidence.code.calls_at(call.place)}
        rivals = (
            joules
            for number, joules in evidence.library.callees[call.place].items()
            if (rival := evidence.run.functions[number]).calls and rival.name not in named
        )
        is_usual = own >= sum(rivals) * _LEAST_SHARE_OF_SITE
        if is_usual and unnamed >= call.times * _LEAST_SHARE_OF_SITE:
            found.append(call)
    return found
