"""What one round of a loop takes from the round before."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from greencc.analysis.advice.evidence.effects import OTHER, STEPS, effect_of

_MEMORY = "memory"

_Value = dict[str, frozenset[str]]
"""The registers at the round's start that it comes from, each with the operations on the way."""


@dataclass
class Dependences:
    counters: set[str] = field(default_factory=set)
    """Registers that step by the same amount in each round."""
    reductions: set[str] = field(default_factory=set)
    """Sums and the like, which nothing else in the loop reads."""
    is_serial: bool = False
    """Some other value is computed from its own last one, as a hash or a list's pointer is."""
    streams: int = 0
    """Loads and stores at an address that a counter moves."""
    scattered: int = 0
    """Those at an address that was itself loaded."""
    fixed_stores: int = 0
    ends_on_data: bool = False
    ends_on_counter: bool = False


def dependences(texts: Sequence[str], exits: Container[int]) -> Dependences:
    """`texts` are the instructions of one round. `exits` index the branches that ever left it."""
    values: dict[str, _Value] = {}
    addresses: list[tuple[set[str], bool]] = []
    conditions: set[str] = set()
    used: set[str] = set()

    def value(register: str) -> _Value:
        return values.get(register, {register: frozenset()})

    for index, effect in enumerate(map(effect_of, texts)):
        result: _Value = {}
        for register, family in effect.reads:
            for origin, path in value(register).items():
                step = OTHER if origin in result else family
                result[origin] = path | {step} - {"move"}
        if effect.loads or effect.stores:
            origins = {origin for register in effect.address for origin in value(register)}
            addresses.append((origins, effect.stores))
            used |= origins
            if effect.loads:
                result |= dict.fromkeys([_MEMORY, *origins], frozenset([OTHER]))
        if effect.stores or effect.branches:
            used |= result.keys()
        if index in exits:
            conditions |= result.keys()
        values |= dict.fromkeys(effect.writes, result)

    def earlier(origins: set[str]) -> set[str]:
        """Add all that they come from, in any earlier round."""
        pending, origins = list(origins), set(origins)
        while pending:
            more = values.get(pending.pop(), {}).keys() - origins
            origins |= more
            pending += more
        return origins

    found = Dependences()
    for register, final in values.items():
        others = earlier(final.keys() - {register})
        path = final.get(register, frozenset())
        if register in others or len(path) > 1 or OTHER in path:
            found.is_serial = True
        elif path == {"add"} and not others & {_MEMORY, *values}:
            found.counters.add(register)
        elif path:
            found.reductions.add(register)
    found.is_serial |= bool(found.reductions & earlier(used))
    for origins, stores in addresses:
        origins = earlier(origins)
        if _MEMORY in origins:
            found.scattered += 1
        elif origins & {STEPS, *found.counters}:
            found.streams += 1
        else:
            found.fixed_stores += stores
    found.ends_on_data = _MEMORY in earlier(conditions)
    found.ends_on_counter = bool(found.counters & earlier(conditions))
    return found
