"""What a build changed in the functions that were hot in a recorded run.

The new code is priced with the recorded counts, so this is an estimate of the same work. It cannot
see an edit that changes how often the code runs, or how long it waits for memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from greencc.analysis.estimate.builds import Builds
from greencc.analysis.estimate.callees import Callees, Price
from greencc.analysis.estimate.carrying import Carried, carry
from greencc.analysis.estimate.conditions import edited_conditions, edited_loops
from greencc.analysis.estimate.hot import Hot
from greencc.analysis.estimate.renumbering import Line
from greencc.analysis.estimate.versions import (
    UNNAMED,
    Version,
    recorded_blocks,
)
from greencc.base.words import Word
from greencc.binary.binary import Binary
from greencc.binary.demangling import demangle
from greencc.binary.lines import NOWHERE, Location, locate
from greencc.profile import model

# A change is shown from these parts of its function's cost, and of the binary's.
_LEAST_OF_FUNCTION, _LEAST_OF_BINARY = 0.005, 0.001
_LEAST_SHARE_TO_DOUBT = 0.01
_COSTLY = 10  # a loop is, from this many times the least change that is shown
# Only decides whether the calls or the loop that have no price are worth a mention.
_NOMINAL_PICOJOULES = 10_000


class Doubt(Word):
    """Why a change has no figure, or what its figure leaves out."""

    REWRITTEN = "rewritten"
    GONE = "gone"
    NOT_COUNTED = "not-counted"
    TOO_LARGE = "too-large"
    NEW_LOOP = "new-loop"
    LOOP_EDITED = "loop-edited"
    CONDITION_EDITED = "condition-edited"
    LOOP_RESHAPED = "loop-reshaped"
    NEW_BRANCH_CALLS = "new-branch-calls"


@dataclass(slots=True)
class AddedCalls:
    callee: str | None
    """None for indirect calls."""
    calls: int
    """Negative if there are fewer."""
    fully_priced: bool


@dataclass(slots=True)
class Change:
    function: str
    file: str | None
    line: int | None
    """Where most of the change is."""
    recorded_joules: float
    fraction: float | None = None
    """Of the function's recorded cost, with that of any calls that it no longer makes."""
    low_fraction: float | None = None
    high_fraction: float | None = None
    """The range that new branches and unmatched code leave open. With a new loop it has no top."""
    joules: float | None = None
    """At the rate that the function had in the run. None if there is no telling."""
    doubts: list[Doubt] = field(default_factory=list)
    calls: list[AddedCalls] = field(default_factory=list)

    @property
    def is_fully_priced(self) -> bool:
        unsure = set(self.doubts) - {Doubt.LOOP_RESHAPED}
        return not unsure and all(each.fully_priced for each in self.calls)


def find_changes(
    binary: Binary, run: model.Run, hot: Sequence[Hot], code_bytes: int | None
) -> list[Change]:
    """Return the largest first. With `code_bytes`, only about that much code is priced anew."""
    builds = Builds(binary, run, hot)
    changes: list[Change] = []
    changed = []
    for each in hot:
        function = each.function
        blocks, counts = recorded_blocks(builds.rows[function.id], binary.elf.isa)
        extents = binary.symbols.called(function.symbol or "")
        if any(builds.is_same(function, blocks, extent) for extent in extents):
            continue
        if not (extent := builds.namesake(function, extents)):
            doubt = Doubt.GONE
        elif not any(counts):
            doubt = Doubt.NOT_COUNTED
        elif code_bytes is not None and extent.size > code_bytes:
            doubt = Doubt.TOO_LARGE
        else:
            code_bytes = code_bytes and code_bytes - extent.size
            (code,) = builds.frequencies.weigh([extent])
            changed.append((each, blocks, counts, code))
            continue
        changes += _untold(each, doubt)

    wanted = {
        i.address for *_, code in changed for block in code.blocks for i in block.instructions
    }
    frames = locate(binary.elf, wanted) if wanted else {}
    for each, blocks, counts, code in changed:
        old, new = builds.old(each.function, blocks), builds.new(code, frames)
        if carried := carry(old, counts, each.function.calls, new):
            changes += _priced(each, old, counts, new, carried, builds.callees)
        else:
            start = frames[code.extent.address] or [NOWHERE]
            changes += _untold(each, Doubt.REWRITTEN, start[-1])
    return sorted(changes, key=lambda change: -abs(change.joules or change.recorded_joules))


def _untold(hot: Hot, doubt: Doubt, where: Location = NOWHERE) -> Iterator[Change]:
    if hot.share >= _LEAST_SHARE_TO_DOUBT:
        file, line = where if where.file else (hot.function.file, None)
        yield Change(hot.function.name, file, line, hot.joules, doubts=[doubt])


def _priced(
    hot: Hot, old: Version, recorded: list[int], new: Version, carried: Carried, callees: Callees
) -> Iterator[Change]:
    own = old.cost(recorded) or 1
    least = own * max(_LEAST_OF_FUNCTION, _LEAST_OF_BINARY / hot.share)
    middle, low = (float(new.cost(counts) - own) for counts in (carried.counts, carried.shortest))
    whole, calls, unpriced, has_guessed_calls = float(own), [], [], False
    before, after = old.calls(recorded), new.calls(carried.counts)
    fewest = new.calls(carried.shortest)
    unasked, unasked_picojoules = before & after, 0.0
    for each, _ in (*old.executed(recorded), *new.executed(carried.counts)):
        if each.is_of_edit:
            del unasked[each.shape]
    for symbol in sorted(before | after, key=lambda name: (-abs(after[name] - before[name]), name)):
        added = after[symbol] - before[symbol]
        price = callees.price(symbol) if added else Price(0, True)
        middle += added * price.picojoules
        unasked_picojoules += added * price.picojoules * (symbol in unasked)
        low += (fewest[symbol] - before[symbol]) * price.picojoules
        whole += max(-added, 0) * price.picojoules
        unknown = 0 if price.is_whole else _NOMINAL_PICOJOULES
        if abs(added) * (price.picojoules + unknown) >= least:
            # The run cannot say how often a new branch leads to code that has no price.
            if not price.is_whole and after[symbol] - fewest[symbol] > abs(added) / 2:
                has_guessed_calls = True
                continue
            name = None if symbol == UNNAMED else demangle(symbol)
            calls.append(AddedCalls(name, added, price.is_whole))
            unpriced += [] if price.picojoules else [added]
    # No edit made those calls more or fewer, so they may come of blocks that were paired wrongly.
    if abs(unasked_picojoules) >= least and middle * (middle - unasked_picojoules) < 0:
        line = _where(old, recorded, new, carried.counts, middle)
        yield from _untold(hot, Doubt.REWRITTEN, Location(line.file, line.number or None))
        return
    low, high = sorted((low, 2 * middle - low))
    low, high = max(low - carried.doubled_picojoules, -whole), high + carried.lost_picojoules

    entries = (carried.counts[index] for loop in carried.new_loops for index in loop.own)
    # What was unrolled in full makes fewer calls if it is now a loop, and that is given one pass.
    is_notable = _NOMINAL_PICOJOULES * max(entries, default=0) >= least or middle < -least
    tests = list(edited_loops(old, recorded, new, carried.counts, _COSTLY * least))
    conditions = list(edited_conditions(old, recorded, new, carried.counts, _COSTLY * least))
    conditions = [line for line in conditions if line not in tests]
    found = {
        Doubt.NEW_LOOP: bool(carried.new_loops) and is_notable,
        Doubt.LOOP_EDITED: bool(tests),
        Doubt.CONDITION_EDITED: bool(conditions),
        Doubt.NEW_BRANCH_CALLS: has_guessed_calls,
        Doubt.LOOP_RESHAPED: not tests and carried.reshaped_picojoules >= _COSTLY * least,
    }
    is_small = max(-low, high) < least
    uncounted = tests + conditions
    place = uncounted[0] if uncounted else _where(old, recorded, new, carried.counts, middle)
    change = Change(hot.function.name, place.file, place.number or None, hot.joules, calls=calls)
    change.doubts = [doubt for doubt, holds in found.items() if holds]
    # Work that has moved to or from code with no price could turn the figure's sign.
    unpriced += [1] * found[Doubt.NEW_LOOP]
    is_told = not (is_small or uncounted or has_guessed_calls)
    if is_told and all(added * middle > 0 for added in unpriced):
        change.fraction, change.low_fraction = middle / whole, low / whole
        change.high_fraction = None if found[Doubt.NEW_LOOP] else high / whole
        change.joules = hot.joules * middle / own
    if not is_small or not change.is_fully_priced:
        yield change


def _where(old: Version, recorded: list[int], new: Version, counts: list[int], net: float) -> Line:
    """Return the line that changed most in the direction of `net`, and an edited one first."""
    added = new.cost_by_line(counts)
    added.subtract(old.cost_by_line(recorded))
    sign = -1 if net < 0 else 1
    return max(added, key=lambda line: (line.edited and added[line] != 0, sign * added[line]))
