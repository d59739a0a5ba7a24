"""Marks the instructions that are there only because their function is instrumented."""

import numpy as np

from greencc.base.arrays import ranges
from greencc.binary.disassembly import Disassembly
from greencc.binary.instructions import Transfer
from greencc.binary.probes import ProbeColumns

# Few functions are longer than this and like another.
_LONGEST_REMEMBERED = 2000


def mark_probes(code: Disassembly, probes: ProbeColumns) -> Disassembly:
    """Flag the probes' instructions, and drop those that run only once per thread."""
    first, stop = (code.index_from(probes.function, probes.address + n) for n in (0, probes.size))
    code.probe[ranges(first, stop - first)] = True

    # They are what a branch in a lookup skips, if it makes a call.
    is_lookup = probes.counter < 0
    first, stop, functions = first[is_lookup], stop[is_lookup], probes.function[is_lookup]
    inside, lookup = ranges(first, stop - first), np.arange(len(first)).repeat(stop - first)
    kinds = transfers(code)[inside]
    latest = np.maximum.accumulate(np.where(kinds == Transfer.BRANCH, inside, -1))
    calls = (kinds == Transfer.CALL) & (latest >= first[lookup])
    branches, lookup = latest[calls], lookup[calls]
    ends = np.minimum(code.index_from(functions[lookup], code.target[branches]), stop[lookup])
    return code.without(ranges(branches + 1, (ends - branches - 1).clip(0))) if len(ends) else code


def transfers(code: Disassembly) -> np.ndarray:
    return code.by_form(lambda *form: code.isa.transfer(*form)[0], np.int8)


def mark_upkeep(code: Disassembly, functions: np.ndarray) -> None:
    """Flag what only saves or restores the counters' address, in each of these functions.

    Only constants that place something on the stack bear on that. Functions that differ in other
    constants alone, as a template's instances often do, are looked at once.
    """
    on_stack = code.by_form(lambda _, operands: bool(code.isa.STACK.search(operands)))
    texts = np.where(on_stack, code.text, ~code.form)
    shapes = (texts * 2 + code.probe).data
    known: dict[bytes, bytes] = {}
    flags = code.probe.view(np.uint8).data
    for start, stop in zip(*(code.first[functions + n].tolist() for n in (0, 1)), strict=True):
        shape = shapes[start:stop].tobytes()
        if (marked := known.get(shape)) is None:
            code.isa.mark_upkeep(rows := code.rows(start, stop, texts[start:stop].tolist()))
            marked = bytes([row.probe for row in rows])
            if len(rows) <= _LONGEST_REMEMBERED:
                known[shape] = marked
        flags[start:stop] = marked
