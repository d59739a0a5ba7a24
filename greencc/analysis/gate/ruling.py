"""One verdict from the checks: timed runs where they can tell, and else a deterministic figure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from greencc.analysis.gate.checks import (
    COUNTS,
    DRIFT,
    ENERGY,
    LAYOUT,
    LIBRARIES,
    SIMULATED,
    Check,
    Interval,
)
from greencc.base.statistics import Direction, Verdict

NOMINAL_LIMIT = 0.02
"""Where no limit is set, it decides which evidence is shown."""
_SAME = 0.005
# What timed runs with no interval must show to keep a pass back.
_GLARING = 0.5
_SLIGHT_DROP, _EVIDENT_DROP = 0.1, 0.25


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    direction: Direction
    evidence: str | None = None
    """The name of the check that it rests on."""
    change: float | None = None
    interval: Interval | None = None
    reason: str | None = None
    """Why it is unsure, where evidence disagrees."""


def rule(checks: Mapping[str, Check], limit: float, interleaved: bool) -> Ruling:
    timed = checks[ENERGY]
    by_time = _ruling(ENERGY, timed.change, timed.interval, limit)
    found = _deterministic(checks, limit)
    if by_time.verdict != Verdict.UNSURE:
        # Both pass, and the exact figure says more than noise around it.
        agrees = found.verdict == by_time.verdict and by_time.direction != Direction.BETTER
        return found if agrees and found.verdict == Verdict.PASS else by_time
    if found.change is None:
        return by_time
    if reason := _disagreement(found, timed, limit, interleaved):
        return replace(found, verdict=Verdict.UNSURE, direction=Direction.UNSURE, reason=reason)
    return found


def _deterministic(checks: Mapping[str, Check], limit: float) -> Ruling:
    if (simulated := checks.get(SIMULATED)) and simulated.interval:
        return _ruling(SIMULATED, simulated.change, simulated.interval, limit)
    counts, libraries = checks[COUNTS], checks[LIBRARIES]
    if counts.change is None or counts.interval is None:
        return _ruling(COUNTS, counts.change, None, limit)
    change, (low, high) = counts.change, counts.interval
    moved, before = libraries.change or 0, libraries.before_joules or 0
    larger = LIBRARIES if abs(moved) > abs(change) else COUNTS
    # Work may move between counted code and libraries, in either direction.
    if libraries.interval and not libraries.interval[0] <= 0 <= libraries.interval[1]:
        interval = low + libraries.interval[0], high + libraries.interval[1]
        return _ruling(larger, change + moved, interval, limit)
    fell = libraries.likely and libraries.likely[1] < 0
    if fell and may_have_moved(change, moved, before / (libraries.whole_joules or 1)):
        reason = "time in libraries fell as counts rose, so work may only have moved"
        return Ruling(Verdict.UNSURE, Direction.UNSURE, larger, change + moved, None, reason)
    return _ruling(COUNTS, change, (low, high), limit)


def may_have_moved(counted: float, in_libraries: float, their_share: float) -> bool:
    """Whether a fall in libraries could make up for a rise in counts. All share one unit."""
    drop = -in_libraries / (their_share or 1)
    enough = counted / DRIFT if drop > _EVIDENT_DROP else counted
    return counted > 0 and drop > _SLIGHT_DROP and -in_libraries > enough


def _disagreement(found: Ruling, timed: Check, limit: float, interleaved: bool) -> str | None:
    """Timed runs that prove nothing may still speak against a deterministic figure."""
    if timed.change is None:
        return None
    fell = interleaved and timed.likely and timed.likely[1] < min(limit, 0)
    # No change in the machine's speed could hide such a rise in such a fall.
    absurd = timed.change < -_EVIDENT_DROP and 1 + (found.change or 0) > DRIFT * (1 + timed.change)
    if found.verdict == Verdict.FAIL and (fell or absurd):
        return f"timed runs suggest a saving, of {-timed.change:.1%}"
    suggested = timed.likely and timed.likely[0] > limit + (1 + limit) * (LAYOUT - 1)
    if found.verdict == Verdict.PASS and (suggested or timed.change > max(limit, _GLARING)):
        return f"timed runs suggest a rise, of {timed.change:.1%}, that they cannot prove"
    return None


def _ruling(evidence: str, change: float | None, interval: Interval | None, limit: float) -> Ruling:
    if interval is None:
        return Ruling(
            Verdict.UNSURE, Direction.UNSURE, evidence if change is not None else None, change
        )
    (low, high), verdict = interval, Verdict.of(*interval, limit)
    least = 0 if evidence == ENERGY else _SAME
    if verdict == Verdict.FAIL or low > least:
        direction = Direction.WORSE
    elif high < -least:
        direction = Direction.BETTER
    else:
        direction = Direction.SAME if verdict == Verdict.PASS else Direction.UNSURE
    return Ruling(verdict, direction, evidence, change, interval)
