"""Hot code that was built with no optimisation."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.finding import Finding, Place, Reach, brief
from greencc.base.words import count, listed
from greencc.profile.model import Function

_SAVED_PART = 0.5
_IN_FRAME = re.compile(r"\[(?:rbp|sp|x29)\b")
_CALLEE_SAVED = re.compile(r"\b(?:[re]bx|r1[2-5]d?|[xw](?:19|2[0-8]))\b")
_LEAST_FRAME_SHARE = 0.3


def find(evidence: Evidence) -> Iterator[Finding]:
    """One finding covers a binary, since one flag fixes all of it."""
    by_object: dict[int, list[Function]] = defaultdict(list)
    for number, binary in enumerate(evidence.run.objects):
        if not binary.compiler_flags:
            continue
        functions = [f for f in evidence.run.functions if f.object == number and f.joules]
        is_optimised = evidence.is_optimised(functions[0]) if functions else True
        if is_optimised is None:
            hot = (f for f in evidence.hot_functions if f.object == number)
            by_object[number] = [f for f in hot if _keeps_all_in_its_frame(evidence, f)]
        elif not is_optimised:  # with the templates of library headers, which are most of C++
            by_object[number] = [f for f in functions if f.calls or evidence.code.is_users(f)]
    for functions in by_object.values():
        own = sorted(filter(evidence.code.is_users, functions), key=lambda f: -f.joules)
        if not own:
            continue
        joules = sum(function.joules for function in functions)
        share = joules / evidence.run.totals.program_joules
        instructions = sum(function.instructions or 0 for function in functions) or None
        paths = dict.fromkeys(function.file or "" for function in own)
        files = list(dict.fromkeys(map(os.path.basename, paths)))
        ran = f" in {count(instructions)} instructions" if instructions else ""
        yield Finding(
            Place(own[0].id, own[0].file or "", own[0].line),
            joules * _SAVED_PART,
            f"Code from {listed(files)} was built with no optimisation, and takes {share:.0%} of "
            f"the energy{ran}, most of all in {brief(own[0].name)}",
            "Build with -O2, or with CMAKE_BUILD_TYPE=Release",
            {"unoptimised_share": share, "instructions": instructions},
            tunable=True,
            reach=Reach.BINARY,
        )


def _keeps_all_in_its_frame(evidence: Evidence, function: Function) -> bool:
    """A binary lists its sets of flags, but not which file had which, so the code has to tell.

    Optimised code uses the callee-saved registers before it puts so much in its frame.
    """
    counts = {block.id: block.count or 1 for block in evidence.code.blocks(function.id)}
    whole = in_frame = 0
    for row in evidence.code.all_instructions(function.id):
        if _CALLEE_SAVED.search(row.text):
            return False
        whole += counts[row.block]
        in_frame += counts[row.block] * bool(_IN_FRAME.search(row.text))
    return in_frame > whole * _LEAST_FRAME_SHARE
