"""Warns where the figures of a part of a run are less sure than those of the whole."""

import math
from collections.abc import Iterator

from greencc.base.notices import Notice
from greencc.base.words import quantity
from greencc.profile.columns import NONE
from greencc.profile.model import Profile, Run
from greencc.profile.part import Part, joules_bounds, span_seconds, weights

ENOUGH_SAMPLES = 100
WORTH_A_WORD = 0.05  # of the part's energy
ROUGH = 0.2


def limits(profile: Profile, run: Run, part: Part, domain: str | None) -> Iterator[Notice]:
    """Yield what limits a part's figures. `run` is the whole of the profile's mean run."""
    rows, shares = run.timeline, weights(run.timeline, part)
    joules = rows.column("joules") * shares
    whole = float(joules.sum()) or math.inf
    low, high = joules_bounds(rows, part)
    if high - low > ROUGH * whole:
        span = span_seconds(run)
        yield Notice(
            "part-cuts-spans",
            f"Time is kept in spans of {quantity(span, 's')}, and those that this part cuts are "
            f"divided evenly, so its energy may be anywhere from {quantity(low, 'J')} to "
            f"{quantity(high, 'J')}",
            "Choose a longer time, or mark the work as a region",
        )
    samples = round(shares @ rows.column("samples"))
    yield from _of_trace(run)
    if not run.totals.traced_seconds and samples < ENOUGH_SAMPLES:
        yield _few_samples(samples)
    named = rows.column("function") != NONE
    if (share := joules[~named].sum() / whole) > WORTH_A_WORD:
        yield Notice(
            "part-unplaced",
            f"{share:.0%} of this part is shown as [unplaced], so its functions' joules are too "
            "low. That energy was not sampled, or was in the cheapest stacks of a crowded span",
            "A report of the whole run places it",
        )
    if run.blocks:
        has_code = [function.address is not None for function in run.functions]
        unlined = named & (rows.column("block") == NONE)
        unlined[unlined] = [has_code[at] for at in rows.column("function")[unlined].tolist()]
        if (share := joules[unlined].sum() / whole) > ROUGH:
            yield Notice(
                "part-lines-rough",
                f"For {share:.0%} of this part only the function is kept by time, so that energy "
                "is divided among its lines by the whole run's figures",
            )
    yield from _of_meter(profile, domain)


def timeline_limits(profile: Profile, run: Run, domain: str | None) -> list[Notice]:
    """Return those that hold for every part, and so for any picture of the run over time."""
    return [*_of_trace(run), *_of_meter(profile, domain)]


def _of_trace(run: Run) -> Iterator[Notice]:
    if run.totals.traced_seconds:
        yield Notice(
            "part-of-trace",
            "What Intel PT saw is not kept by time, so a part of the run is divided among "
            "functions by the stacks that were sampled beside the trace",
        )


def _of_meter(profile: Profile, domain: str | None) -> Iterator[Notice]:
    if any(notice.code == "slow-meter" for notice in profile.warnings):
        yield Notice(
            "part-by-cpu-time",
            "The meter is slow, so a part of the run has its CPU time's share of the energy, "
            "whatever the power was at the time",
        )
    if domain:
        yield Notice(
            "part-of-domain",
            f"Only the total is kept by time, so the {domain} energy of each function, thread and "
            "region is divided over time as its total was",
        )


def _few_samples(samples: int) -> Notice:
    # Two standard errors of a binomial share are at most 1 / sqrt(n).
    effect = "so its energy is not divided among functions with any certainty"
    if samples > 1:
        effect = f"so a share in it may be off by {100 / math.sqrt(samples):.0f} percentage points"
    return Notice(
        "part-few-samples",
        f"This part has only {samples} sample{'s' * (samples != 1)}, {effect}",
        "Choose a larger part, or record with --repeat",
    )
