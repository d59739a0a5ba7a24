"""How many units of work a run did."""

import math

from greencc.base.errors import BadUsage
from greencc.profile.model import Run


def units_of(run: Run, name: str) -> tuple[str, float]:
    """A region's entries, a function's calls, or a number."""
    if regions := [
        region for region in run.regions if name in (region.name, region_path(run, region.id))
    ]:
        counts: list[int | None] = [region.entries for region in regions]
    else:
        counts = [
            function.calls
            for function in run.functions
            if name == function.symbol
            or (name in function.name and name in (function.name, function.name.partition("(")[0]))
        ]
    if counts and None in counts:
        raise BadUsage(
            f"the calls of {name} were not counted",
            "build it with greencc and start it under `greencc run`, or give --per a number",
        )
    if counts and not any(counts):
        raise BadUsage(f"{name} was not entered while recording", "record a longer window")
    if counts:
        return name, sum(filter(None, counts))
    try:
        number = float(name)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise BadUsage(
            f"--per {name} is no region, function that ran or positive number",
            "a function that was inlined has no calls, so mark it noinline",
        )
    return "unit", number


def region_path(run: Run, region: int) -> str:
    """A region's name after those of the regions around it."""
    parent, name = run.regions[region].parent, run.regions[region].name
    return name if parent is None else f"{region_path(run, parent)}/{name}"
