"""The data of the differential flame graphs: one for each test that most needs attention."""

from typing import Any
from urllib.parse import urlencode

import numpy as np

from greencc.analysis.gate.changes import AmountColumns, Change
from greencc.analysis.gate.checks import ENERGY
from greencc.analysis.gate.judgement import Decision, Judgement
from greencc.analysis.gate.stacks import Caller, StackChanges
from greencc.base.arrays import appended, distinct
from greencc.base.words import printable
from greencc.profile.columns import NONE, Texts
from greencc.reports.cells import place
from greencc.reports.difference import LABELS, counts_changed, urgency
from greencc.reports.html.kit.one_file import Packed

MOST_GRAPHS = 20
MOST_NODES = 200_000
"""In all of them together."""


class Graphs:
    """`data` is for diff.js, and `notes` say what it lacks."""

    def __init__(self, decision: Decision) -> None:
        self.data: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self._positions: dict[str, tuple[int, dict[Caller, int]]] = {}
        drawable = []
        for found in sorted(decision.judgements, key=urgency):
            if found.stacks and found.checks[ENERGY].change is None and not decision.by_test:
                self.notes.append(f"There is no flame graph: {found.checks[ENERGY].doubt}.")
            elif found.stacks and found.checks[ENERGY].change is not None:
                drawable.append((found, found.stacks))
        for found, stacks in (drawn := drawable[:MOST_GRAPHS]):
            self._add(found, stacks, MOST_NODES // len(drawn))
        if drawable[MOST_GRAPHS:]:
            self.notes.append(f"Only the first {MOST_GRAPHS} tests have a flame graph.")

    def link(self, test: str, change: Change | None = None) -> str | None:
        """Return the address of a test's graph, or of a function in it, if the page has that."""
        if test not in self._positions:
            return None
        number, functions = self._positions[test]
        if change is None:
            return "#" + urlencode({"test": number})
        function = functions.get(Caller(change.name or "", change.file, change.line))
        return None if function is None else "#" + urlencode({"test": number, "function": function})

    def _add(self, found: Judgement, stacks: StackChanges, most: int) -> None:
        joules = np.maximum(stacks.inclusive.before, stacks.inclusive.after)
        kept = _costliest(joules, most)
        functions = np.array(stacks.functions)[kept]
        used = distinct(functions[1:])
        callers = [stacks.callers[position] for position in used.tolist()]
        self._positions[found.name] = len(self.data), {c: n for n, c in enumerate(callers)}
        parents = kept.searchsorted(np.array(stacks.parents)[kept])
        functions = used.searchsorted(functions)
        parents[0] = functions[0] = NONE
        inclusive = stacks.inclusive.take(kept)
        self.data.append(
            {
                "test": printable(found.name),
                "note": _note(found, int(np.count_nonzero(joules[1:])) + 1 - len(kept)),
                "names": Packed(Texts.of(printable(caller.name) for caller in callers)),
                "places": Packed(Texts.of(printable(place(c.file, c.line)) for c in callers)),
                "parent": parents,
                "function": functions,
                "inclusive": _columns(inclusive, inclusive.clear),
                "own": {side: getattr(stacks.own, side)[kept] for side in ("before", "after")},
                "counts": _counts(found, callers),
            }
        )


def _costliest(joules: np.ndarray, most: int) -> np.ndarray:
    """Return some nodes, in order. No node has more than its parent, so they are still a tree."""
    is_kept = joules > (np.sort(joules)[-most - 1] if len(joules) > most else 0)
    is_kept[0] = True
    return np.flatnonzero(is_kept)


def _columns(amounts: AmountColumns, clear: np.ndarray) -> dict[str, np.ndarray]:
    return {**amounts._asdict(), "clear": clear.astype(int)}


def _counts(found: Judgement, callers: list[Caller]) -> dict[str, object] | None:
    """Return each function's counted joules, scaled to the base's total as in the tables."""
    check, rows = found.counts, found.functions
    if check.change is None or not check.whole_joules:
        return None
    positions = {where[:3]: row for row, where in enumerate(rows.places(rows.items))}
    chosen = [positions.get(caller, NONE) for caller in callers]
    scale = found.total_joules / check.whole_joules
    amounts = AmountColumns(*(appended(column, 0)[chosen] * scale for column in rows.counted))
    clear = appended(counts_changed(check, rows), False)[chosen]
    is_first = found.ruling.evidence != ENERGY and found.counts_explain
    return {**_columns(amounts, clear), "label": LABELS[check.name], "isFirst": is_first}


def _note(found: Judgement, left_out: int) -> str:
    per = f", per {found.unit}" if found.unit else ""
    words = [f"A frame is as wide as its joules, apportioned from a {found.basis} total{per}."]
    if not found.interleaved:
        words.append(
            "The sides did not take turns, so a change in the machine's speed also shows in timed "
            "runs."
        )
    if left_out:
        frames = f"{left_out:,} frames are" if left_out > 1 else "frame is"
        words.append(f"The cheapest {frames} left out.")
    return printable(" ".join(words))
