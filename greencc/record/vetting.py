"""Sets aside the channels of a meter whose readings are no measurement of a run."""

from collections.abc import Sequence

import numpy as np

from greencc.base.errors import Absent, Unavailable
from greencc.base.notices import Notice
from greencc.meters.meter import RAPL_PERIOD_NS, SECOND_NS, Meter
from greencc.meters.trust import NOT_MEASURED, warn_if_rough
from greencc.record.idle import BUSY_BASELINE
from greencc.record.recording import Readings
from greencc.tracers.request import Request

NO_IDLE = "no-idle"


def span_seconds(checkpoints: np.ndarray, period_ns: int) -> float:
    """Return the length that a meter is judged by. A sensor lags at the start of every window."""
    measuring = checkpoints["measuring"][:-1] > 0
    total = float(np.diff(checkpoints["time_ns"])[measuring].sum()) / SECOND_NS
    starts = int((np.diff(measuring.astype(int), prepend=0) > 0).sum())
    return total / max(starts, 1) if period_ns > RAPL_PERIOD_NS else total


def doubts_of_run(meter: Meter, request: Request, seconds: float) -> list[Unavailable | None]:
    """Return each channel's doubt, given how the earlier runs of the series were judged."""
    # Runs of about the shortest span would otherwise fall on either side of it by chance.
    if request.follows_measured and 2 * seconds >= meter.shortest_seconds:
        seconds = max(seconds, meter.shortest_seconds)
    return [
        doubt or (request.earlier_doubt if channel.in_total else None)
        for channel, doubt in zip(meter.channels, meter.doubts(seconds), strict=True)
    ]


def vet(
    readings: Readings,
    doubts: Sequence[Unavailable | None],
    seconds: float,
    warnings: list[Notice],
    by_name: bool = True,
) -> Unavailable | None:
    """Fill in `readings.doubted`, and return the doubt that leaves the total to a model.

    A GPU that was asleep or too slow is left out quietly, unless it was asked for `by_name`.
    """
    channels = readings.channels
    found = [(channel, doubt) for channel, doubt in zip(channels, doubts, strict=True) if doubt]
    in_total = next((doubt for channel, doubt in found if channel.in_total), None)
    readings.doubted = {
        index
        for index, channel in enumerate(channels)
        if doubts[index] or (in_total and channel.in_total)
    }
    if in_total:
        warnings[:] = [notice for notice in warnings if notice.code not in (BUSY_BASELINE, NO_IDLE)]
        warnings.append(Notice.because(NOT_MEASURED, "Energy is modelled", in_total))
    elif readings.has_total:
        warn_if_rough(readings.meter, readings.period_ns, seconds, warnings)
    for channel, doubt in found:
        is_notable = by_name or not isinstance(doubt, Absent)
        if channel.domain == "gpu" and doubt is not in_total and is_notable:
            warnings.append(Notice.because("gpu-left-out", "GPU energy is left out", doubt))
    return in_total
