"""What a rule finds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from greencc.base.names import short_name
from greencc.base.words import Word, count

_NAME_WIDTH = 48
_ARGUMENTS = re.compile(r"(?<!operator)\([^()]*\)$")


class Stake(Word):
    """The basis of a finding's joules."""

    APPORTIONED = "apportioned"
    """The samples fell in the very work that the advice removes."""
    ESTIMATED = "estimated"
    """A rule says which part of the code's energy that work is."""


class Reach(Word):
    """The code whose energy a finding's joules are a share of."""

    LINES = "lines"
    BINARY = "binary"
    ALLOCATOR = "allocator"


class Place(NamedTuple):
    """One of the user's lines, in the function that holds its code."""

    function: int
    file: str
    line: int | None


@dataclass(frozen=True)
class Finding:
    place: Place
    joules: float
    evidence: str
    """One sentence, with no full stop."""
    advice: str
    figures: Mapping[str, float | None] = field(default_factory=dict)
    """The numbers behind the evidence."""
    tunable: bool = False
    """A build setting may fix it."""
    loop_lines: frozenset[tuple[str, int | None]] = frozenset()
    """Those of a loop that clang could be asked about."""
    reach: Reach = Reach.LINES
    calls: Sequence[tuple[Place, int]] = ()
    """Where it is about the calls of several lines: each of those, with its count."""


def brief(name: str) -> str:
    """Return a function's name for use in a sentence."""
    short = short_name(name, _NAME_WIDTH).removesuffix(" const")
    return _ARGUMENTS.sub("", short)


def calls_of(name: str, calls: float | None) -> str:
    """Return "1,000 calls of malloc", or as much of that as is known."""
    number = "Calls" if calls is None else f"{count(calls)} call{'s' * (calls != 1)}"
    return f"{number} of {brief(name)}"
