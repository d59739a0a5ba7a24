"""What the two sources of timed samples share."""

from greencc.base.notices import Notice
from greencc.tracers.request import Tracing
from greencc.tracers.tracer import Evidence, Tracer

# Just off a millisecond, so as not to keep step with the meter or with periodic work.
PERIOD_NS = 1_003_000


class Sampler(Tracer):
    name: str
    counts_switches = False
    """It sees every context switch, so none need be read from /proc."""

    def finish(self, evidence: Evidence) -> None:
        if evidence.thread_names:
            evidence.tracer, evidence.sampler = Tracing.SAMPLE, self.name
        else:
            cause = (
                "Nothing could be sampled: perf_event_open is refused, and a static or set-user-ID "
                "program loads no timers"
            )
            remedy = "Link it dynamically, or see `greencc doctor`"
            evidence.warnings.append(Notice("not-sampled", cause, remedy))
