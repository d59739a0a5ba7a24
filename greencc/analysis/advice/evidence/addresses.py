"""How the addresses that a loop uses move from one round to the next."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from greencc.analysis.advice.evidence.effects import STEPS, effect_of, registers_in

_ONE, _UNKNOWN = "1", "?"
_MOVES = ("mov", "movsxd", "sxtw")
_TERM = r"(-)? ?#?(-)?(\w+)(?:\*(\d)|, (?:lsl|[su]xt[wx])(?: #(\d+))?)?"
_FIRST_ARGUMENT = ("di", "x0")

_Sum = dict[str, int]
"""A factor for each register as it was at the round's start, and a constant under `_ONE`."""


class _Access(NamedTuple):
    address: _Sum
    step: _Sum
    loads: bool
    stores: bool


def has_variable_stride(texts: Sequence[str]) -> bool:
    """Whether an address moves by an amount that is known only at run time."""
    return any(access.step.keys() - {_ONE} for access in _accesses(texts))


def reads_earlier_store(texts: Sequence[str]) -> bool:
    """Whether a round reads what an earlier one wrote, or may do so through the same pointer."""
    accesses = [access for access in _accesses(texts) if access.step.keys() == {_ONE}]
    for store in (access for access in accesses if access.stores):
        for load in (access for access in accesses if access.loads and access.step == store.step):
            gap = _plus(store.address, load.address, -1)
            if gap.keys() == {_ONE}:
                rounds, rest = divmod(gap[_ONE], store.step[_ONE])
                if rounds > 0 and not rest:
                    return True
            elif gap and any(gap.keys() - {_ONE} <= each.address.keys() for each in (load, store)):
                return True
    return False


def passes_another_pointer(texts: Sequence[str], call: int) -> bool:
    """Whether the first argument of the call at that position is loaded from a moving address."""
    effects = [effect_of(text) for text in (*texts[call + 1 :], *texts[:call])]
    direct, behind_load = set(_FIRST_ARGUMENT), set[str]()
    for effect in reversed(effects):
        feeds = [each for each in (direct, behind_load) if not each.isdisjoint(effect.writes)]
        for registers in feeds:
            registers.difference_update(effect.writes)
            registers.update(register for register, _ in effect.reads)
        if feeds and effect.loads:
            behind_load.update(effect.address)
    return not behind_load.isdisjoint([STEPS, *(r for effect in effects for r in effect.writes)])


def _plus(one: _Sum, other: _Sum, times: int = 1) -> _Sum:
    sums = {key: one.get(key, 0) + times * other.get(key, 0) for key in one | other}
    return {key: factor for key, factor in sums.items() if factor} | (
        {_UNKNOWN: 1} if _UNKNOWN in sums else {}
    )


def _sum_of(operands: str, values: dict[str, _Sum]) -> _Sum:
    """Add up the terms of `rdi + rsi*4 - 8`, or of `x0, x1, lsl #2`."""
    total: _Sum = {}
    for minus, negative, word, scale, shift in re.findall(_TERM, operands):
        if word[0].isdigit():
            number = int(word, 16 if word.startswith("0x") else 10)
            term = {_ONE: number - (number >> 63 << 64)}
        else:
            (name,) = registers_in(word) or [_UNKNOWN]
            term = values.get(name, {name: 1})
        factor = int(scale or 1) << int(shift or 0)
        total = _plus(total, term, -factor if minus or negative else factor)
    return total


def _result(text: str, values: dict[str, _Sum]) -> _Sum:
    """Return what an instruction leaves in its first operand."""
    mnemonic, _, operands = text.partition(" ")
    first, _, rest = operands.partition(", ")
    if mnemonic == "lea":
        return _sum_of(rest, values)
    if "[" not in operands:
        if mnemonic in _MOVES:
            return _sum_of(rest, values)
        if mnemonic in ("inc", "dec"):
            return _plus(_sum_of(first, values), {_ONE: 1 if mnemonic == "inc" else -1})
        if mnemonic in ("add", "adds", "sub", "subs"):
            left, right = rest.split(", ", 1) if ", " in rest else (first, rest)
            sign = 1 if mnemonic.startswith("add") else -1
            return _plus(_sum_of(left, values), _sum_of(right, values), sign)
    return {_UNKNOWN: 1}


def _accesses(texts: Sequence[str]) -> Iterator[_Access]:
    """Yield the loads and stores whose address is a sum of registers that step evenly."""
    values: dict[str, _Sum] = {}
    found = []
    for text in texts:
        effect = effect_of(text)
        if effect.loads or effect.stores:
            inside, _, after = text.partition("[")[2].partition("]")
            address = _sum_of(inside, values)
            found.append((address, effect))
            if STEPS in effect.address:
                values[effect.address[0]] = _plus(address, _sum_of(after, values))
        if effect.writes:
            values |= dict.fromkeys(effect.writes, _result(text, values))
    for address, effect in found:
        following: _Sum = {}
        for name, factor in address.items():
            following = _plus(following, values.get(name, {name: 1}), factor)
        step = _plus(following, address, -1)
        if step.keys().isdisjoint([_UNKNOWN, *values]):
            yield _Access(address, step, effect.loads, effect.stores)
