"""Picks the calls that are worth trying, from a profile and the call graphs."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from greencc.driver.inline_plan import Rule
from greencc.experiments.tune.inline.callgraph import CallGraph
from greencc.experiments.tune.inline.evolution import Knob
from greencc.profile.model import Run

_DIRECT = re.compile(r"(?:call|bl?|j[a-z]+)\s+#?(0x[0-9a-f]+)")
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_CALL_INSTRUCTIONS = 10  # about what a call adds: arguments, saved registers and the return
_LEAST_SHARE = 0.0005  # of all instructions, for a call's overhead to be worth any code
_LEAST_RELATIVE_YIELD = 0.1


class _Site(NamedTuple):
    """The calls from one function to another."""

    rule: Rule
    calls: int
    instructions: int
    places: int


def hot_calls(run: Run) -> dict[tuple[str, str], int]:
    """How often one symbol called another, for the pairs where that matters. A caller may be ""."""
    starts = {(one.object, one.address): one.symbol for one in run.functions if one.calls}
    counts: Counter[tuple[str, str]] = Counter()
    for instruction in run.instructions:
        if target := _DIRECT.fullmatch(instruction.text):
            block = run.blocks[instruction.block]
            caller = run.functions[block.function]
            if (callee := starts.get((caller.object, int(target[1], 16)))) and caller.symbol:
                counts[caller.symbol, callee] += block.count or 0
    # A shared library calls its own functions through the PLT, which hides who called which.
    seen: Counter[str] = Counter()
    for (_, callee), count in counts.items():
        seen[callee] += count
    for function in run.functions:
        path = "" if function.object is None else run.objects[function.object].path
        if function.symbol and function.calls and _SHARED_LIBRARY.search(path):
            counts["", function.symbol] += function.calls - seen[function.symbol]
    least = _LEAST_SHARE * (run.totals.counted_instructions or 0) / _CALL_INSTRUCTIONS
    return {pair: count for pair, count in counts.items() if count > least}


def hot_knobs(calls: Mapping[tuple[str, str], int], graphs: Mapping[str, CallGraph]) -> list[Knob]:
    """Return a knob for each callee, with those first that save most calls for their size.

    `graphs` is by the name that a rule gives each source.
    """
    sites: dict[str, list[_Site]] = {}
    located = {callee for caller, callee in calls if caller}
    for (caller, callee), count in calls.items():
        for file, graph in graphs.items() if caller or callee not in located else ():
            callers = [node for name, node in graph.items() if caller in (name, "")]
            places = sum(node.callees.get(callee, 0) for node in callers)
            # A function that calls itself can be inlined nowhere else.
            if places and (caller == callee or callee not in graph[callee].callees):
                size, rule = graph[callee].instructions, Rule("function", callee, caller, file)
                sites.setdefault(callee, []).append(_Site(rule, count, size, places))
    ranked = sorted(map(_worthwhile, sites.values()), key=_yield, reverse=True)
    return [_knob(group) for group in ranked]


def _knob(sites: list[_Site]) -> Knob:
    rules = tuple(site.rule for site in sites)
    return Knob(rules, sites[0].instructions, sum(site.places for site in sites))


def _yield(sites: list[_Site]) -> float:
    """Return the calls that inlining saves for each instruction that it adds."""
    added = sum(site.instructions * site.places for site in sites)
    return sum(site.calls for site in sites) / added


def _worthwhile(sites: list[_Site]) -> list[_Site]:
    """Leave out the callers that would add much code to a knob, and little saving."""
    best = max(_yield([site]) for site in sites)
    return [site for site in sites if _yield([site]) >= best * _LEAST_RELATIVE_YIELD]
