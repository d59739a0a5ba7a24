"""How often a loop goes round, where its code and the launch settle that."""

import operator
from itertools import islice, pairwise

from greencc.experiments.cuda.flow import Flow, Loop
from greencc.experiments.cuda.values import Definitions, Values

# Enough for a 64-bit counter that halves or doubles to run out.
_ITERATIONS_FOLLOWED = 66
_MOST_EXITS = 4
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_COMPARISONS |= {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}


def constant_trips(definitions: Definitions, loop: Loop) -> int | None:
    """Return how often a loop runs, if known. An exit that depends on data is never taken."""
    if len(loop.entries) > 1:
        return None
    flow, counts = definitions.flow, []
    exits = (block for block in loop.own if not loop.blocks.issuperset(flow.successors[block]))
    for block in islice(sorted(exits, reverse=True), _MOST_EXITS):
        if _runs_each_time(flow, loop, block) and (tests := _tests_run(definitions, loop, block)):
            counts.append(tests if _ends_the_body(flow, loop, block) else tests - 1)
    return min(counts, default=None)


def _runs_each_time(flow: Flow, loop: Loop, block: int) -> bool:
    (header,) = loop.entries
    return block == header or header not in flow.reached(
        flow.successors[header], loop.blocks - {block}
    )


def _ends_the_body(flow: Flow, loop: Loop, block: int) -> bool:
    """Whether nothing but a jump lies between this block and the top of the loop."""
    following = min(loop.blocks.intersection(flow.successors[block]))
    jumps = len(flow.blocks[following]) == 1 and loop.entries == set(flow.successors[following])
    return following in loop.entries or (
        jumps and flow.code[flow.blocks[following].start].opcode == "bra"
    )


def _tests_run(definitions: Definitions, loop: Loop, block: int) -> int | None:
    """How often the block's last instruction runs until it leaves the loop."""
    flow, values = definitions.flow, Values(definitions, loop)
    last = flow.blocks[block][-1]
    branch = flow.code[last]
    writers = definitions.reaching(branch.guard or "", block, last, values.header)
    if branch.opcode == "brx" or len(writers) != 1 or (index := min(writers)) < 0:
        return None
    test = flow.code[index]
    if test.opcode != "setp" or test.guard or test.operands[:-2] != [branch.guard]:
        return None
    if not (compare := _COMPARISONS.get("".join(test.modifiers[:1]))):
        return None
    leaves_on = (flow.successors[block][0] not in loop.blocks) != branch.negated

    gaps = []
    for iteration in range(_ITERATIONS_FOLLOWED):
        if not (sides := values.sources(index, iteration)):
            return None
        gaps.append(sides[0] - sides[1])
        if compare(gaps[-1], 0) == leaves_on:
            return iteration + 1
    step, *others = {after - before for before, after in pairwise(gaps)}
    if others or not step or not values.linear or (crossing := -gaps[0] // step) < 0:
        return None
    leaving = (n for n in (crossing, crossing + 1) if compare(gaps[0] + n * step, 0) == leaves_on)
    return next((iteration + 1 for iteration in leaving), None)
