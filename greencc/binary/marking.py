"""Marks the instructions of a binary's probes."""

from collections.abc import Callable
from functools import cache

import numpy as np

from greencc.base.arrays import ranges
from greencc.binary.disassembly import Disassembly
from greencc.binary.instructions import Transfer
from greencc.binary.probes import ProbeColumns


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
    return code.by_form(_kind_finder(code.isa.transfer), np.int8)


@cache
def _kind_finder(
    transfer: Callable[[str, str], tuple[Transfer, int | None]],
) -> Callable[[str, str], int]:
    return cache(lambda mnemonic, operands: int(transfer(mnemonic, operands)[0]))
