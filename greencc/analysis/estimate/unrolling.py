"""Follows a loop that the compiler now unrolls a different number of times.

An edit to a small loop often changes that number, and one pass of the machine's loop then stands
for more or fewer of the source's iterations. The copies of its operations show by how many, and so
do the steps of its indexes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from greencc.analysis.estimate.loops import Loop
from greencc.analysis.estimate.renumbering import Line
from greencc.analysis.estimate.versions import BRANCH, Version

_STEP = re.compile(
    r"(?:inc|dec) \w+|(?:add|sub)s? (?!r?sp,)(\w+), (?:\1, )?#?-?(?P<size>0x[0-9a-f]+|\d+)"
)
_PLACE = re.compile(r"\[.*\]")
_SAME = Fraction(1)


@dataclass
class Outline:
    """What tells how much work one pass of an innermost loop does."""

    loop: Loop
    passes: int
    picojoules: int
    """Of all its passes."""
    steps: set[int]
    body: Counter[tuple[Line, str, str]]
    """The copies of each operation that is not the loop's own stepping and testing."""
    bounds: list[str]
    """The shapes of the comparisons that end it."""


class Reshaped(NamedTuple):
    old: Loop
    new: Loop
    passes: int | None
    """What the new loop needs for the same work. None if the two have too little in common."""
    remainder: Loop | None = None
    """A new loop that looks like the old one, and only finishes what `new` leaves over."""


def reshaped_loops(
    old: Version, recorded: Sequence[int], new: Version, counts: Sequence[int], paired: Set[int]
) -> Iterator[Reshaped]:
    """`paired` are the new blocks that have an old one, and `counts` are what that pairing gave."""
    before, after = outlines(old, recorded), outlines(new, counts)
    guards = _branches(new, counts) - _branches(old, recorded)
    for line in sorted(before.keys() & after.keys()):
        was, now = before[line][0], after[line][0]
        widest = max(after[line], key=lambda each: each.body.total())
        ratio, remainder = _ratio(was, now), None
        if not line.number:  # these are all the loops of a file, with nothing to tell them apart
            if ratio != _SAME or was.steps != now.steps:
                yield Reshaped(was.loop, now.loop, None)
            continue
        # A loop with no old one has a pass each time that it lies on the way to a paired block.
        is_unused = not widest.passes or paired.isdisjoint(widest.loop.own)
        is_wider = widest is not now and is_unused and _ratio(widest, now) != _SAME
        if is_wider and (guards[line] or ratio != _SAME):
            now, remainder = widest, now
        elif ratio == _SAME and now.passes:
            continue
        if _ratio(was, now) is None:
            yield Reshaped(was.loop, now.loop, None)
            continue
        others = [each for each in after[line] if each is not now and each is not remainder]
        work, elsewhere = (
            sum(each.passes * (_ratio(each, now) or 0) for each in side)
            for side in (before[line], others)
        )
        yield Reshaped(
            was.loop,
            now.loop,
            max(round(work - elsewhere), 0),
            remainder.loop if remainder else None,
        )


def _ratio(one: Outline, other: Outline) -> Fraction | None:
    """Return how many passes of the other loop do the work of one pass of the first."""
    copies: Counter[Fraction] = Counter()
    steps = Counter(Fraction(a, b) for a in one.steps for b in other.steps)
    for key in one.body.keys() & other.body.keys():
        ratio = Fraction(one.body[key], other.body[key])
        copies[ratio] += 1 if key[0].edited else 2
        # One index may count elements, as many as there are copies, and the other bytes.
        wide, narrow = (one, other) if ratio > 1 else (other, one)
        is_wider = max(wide.steps, default=0) > max(narrow.steps, default=0)
        if wide.body[key] in wide.steps or (narrow.body[key] in narrow.steps and is_wider):
            steps[ratio] = steps[ratio] or 1
    # Copies alone may be those of a function that an edit calls twice.
    shown = [ratio for ratio in steps if copies[ratio] or steps[ratio] > 1]
    if copies[_SAME] or steps[_SAME] or not steps:
        shown.append(_SAME)
    return max(shown, key=lambda r: (copies[r] + 3 * steps[r], r == _SAME, r), default=None)


def _branches(version: Version, counts: Sequence[int]) -> Counter[Line]:
    return Counter(op.line for op, _ in version.executed(counts) if op.name == BRANCH)


def outlines(version: Version, counts: Sequence[int]) -> dict[Line, list[Outline]]:
    """Return the innermost loops by the line of the test that ends each, the costliest first."""
    found = defaultdict(list)
    for loop in version.loops:
        if loop.own == loop.blocks and (line := version.test_line(loop)):
            found[line].append(_outline(version, counts, loop, line))
    return {line: sorted(loops, key=lambda each: -each.picojoules) for line, loops in found.items()}


def counter_lines(version: Version, loop: Loop) -> Iterator[Line]:
    """Yield the lines that step a register which the loop's test compares."""
    latch = version.blocks[loop.tests[0]].instructions
    compared = [each.operands.split(", ") for each in latch if each.mnemonic == "cmp"][-1:]
    for index in loop.own if compared else ():
        own = [each for each in version.blocks[index].instructions if not each.probe]
        for instruction, operation in zip(own, version.operations[index], strict=True):
            register = instruction.operands.partition(",")[0]
            if register in compared[0] and _STEP.fullmatch(instruction.text):
                yield operation.line


def _outline(version: Version, counts: Sequence[int], loop: Loop, line: Line) -> Outline:
    latch = loop.tests[0]
    outline = Outline(loop, counts[latch], version.cost(counts, loop.own), set(), Counter(), [])
    for index in loop.own:
        own = [each for each in version.blocks[index].instructions if not each.probe]
        for instruction, operation in zip(own, version.operations[index], strict=True):
            is_control = index == latch and operation.line == line
            if is_control and (step := _STEP.fullmatch(instruction.text)):
                outline.steps.add(int(step["size"] or "1", 0) or 1)
            elif is_control and operation.name in ("cmp", BRANCH):
                outline.bounds.append(operation.shape)
            else:
                outline.body[operation.line, operation.name, _PLACE.sub("[]", operation.shape)] += 1
    return outline
