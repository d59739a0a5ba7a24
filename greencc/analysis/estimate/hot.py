"""The functions of one binary that mattered in a recorded run."""

from collections import defaultdict
from typing import NamedTuple

from greencc.profile.model import Function, Profile

_LEAST_SHARE = 0.001
_LEAST_SAMPLES = 5
_MOST_FUNCTIONS = 100


class Hot(NamedTuple):
    function: Function
    """Its row in the first run."""
    joules: float
    """The mean, where the profile holds repeats."""
    share: float
    """Of the binary's counted cost, or of its energy if that is more and enough samples show it."""


def ranked_functions(profile: Profile, binary: str) -> list[Hot]:
    """Return all of a binary's functions, the costliest first."""
    rows: dict[tuple[str, int | None], list[Function]] = defaultdict(list)
    for run in profile.runs:
        ours = {each.id for each in run.objects if each.path == binary}
        for function in run.functions:
            if function.object in ours:
                rows[function.name, function.address].append(function)
    energy = sum(function.joules for repeats in rows.values() for function in repeats) or 1
    counted = sum(repeats[0].counted_joules or 0 for repeats in rows.values()) or 1
    ranked = []
    for repeats in rows.values():
        joules = sum(function.joules for function in repeats)
        share = (repeats[0].counted_joules or 0) / counted
        if sum(function.samples for function in repeats) >= _LEAST_SAMPLES:
            share = max(share, joules / energy)
        ranked.append(Hot(repeats[0], joules / len(profile.runs), share))
    return sorted(ranked, key=lambda hot: (-hot.joules, -hot.share))


def watched(ranked: list[Hot], profile: Profile) -> list[Hot]:
    """Return those that a later build is compared in, the costliest first."""
    first = profile.runs[0].functions
    hot = [
        each
        for each in ranked
        if each.share >= _LEAST_SHARE and each.function.symbol not in (None, "[plt]")
        if each.function.id < len(first) and first[each.function.id] == each.function
    ]
    return sorted(hot, key=lambda each: -each.share)[:_MOST_FUNCTIONS]
