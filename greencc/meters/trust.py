"""Decides whether a sensor's readings may be called a measurement."""

from greencc.base.errors import Absent, Broken, Unavailable
from greencc.base.notices import Notice
from greencc.meters.meter import RAPL_PERIOD_NS, SECOND_NS, SLOW_PERIOD_NS

NOT_MEASURED = "not-measured"
FEWEST_UPDATES = 4
ENOUGH_UPDATES = 10
"""Between the two, a slow meter's joules are rough, but still closer than a model's."""
_MOST_MISSING_SHARE = 0.1


def shortest_seconds(period_ns: int) -> float:
    """Return the shortest span that a meter can measure. Only RAPL shows energy without a lag."""
    return period_ns / SECOND_NS * (FEWEST_UPDATES if period_ns > RAPL_PERIOD_NS else 1)


def doubt(
    name: str, shortest: float, seconds: float, moved: bool = True, missing_share: float = 0.0
) -> Unavailable | None:
    """Return why a span of so many `seconds` was not measured, if it was not.

    A meter that is only too slow is Absent for that span, since nothing is wrong with it.
    """
    if seconds < shortest:
        return Absent(
            f"the {name} meter is too slow for a span of {seconds:.2g} s",
            f"measure for {shortest:.2g} s or more",
        )
    if not moved:
        cause = f"the {name} meter's reading did not move"
        return Broken(cause, "check that it follows the load, or measure for longer")
    if missing_share > _MOST_MISSING_SHARE:
        cause = f"the {name} meter missed {min(missing_share, 1):.0%} of the time"
        return Broken(cause, "measure again")
    return None


def warn_if_rough(name: str, period_ns: int, seconds: float, warnings: list[Notice]) -> None:
    period = period_ns / SECOND_NS
    if period_ns >= SLOW_PERIOD_NS and seconds < ENOUGH_UPDATES * period:
        warnings.append(
            Notice(
                "brief-run",
                f"The {name} meter updates about every {period:.2g} s, so its joules are rough for "
                "so short a run",
                f"Make the run last {ENOUGH_UPDATES * period:.0f} s or more",
            )
        )
