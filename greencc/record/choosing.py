"""Chooses the meter and the tracers for a request, before anything has run."""

from dataclasses import dataclass
from importlib import import_module

from greencc.base.errors import Absent, GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.meters.choice import choose_meter
from greencc.meters.meter import Meter
from greencc.tracers.request import Request, Tracing
from greencc.tracers.tracer import Start

NOT_TRACED = "not-traced"


@dataclass(frozen=True)
class Choice:
    meter: Meter | None
    measured: bool
    """False if a model must stand for the CPU."""
    tracing: Tracing
    tracers: list[Start]
    warnings: list[Notice]
    """About whatever better choice is on the machine and does not work."""


def choose(request: Request) -> Choice:
    """Raise for a meter or a tracer that was asked for by name and cannot work."""
    warnings: list[Notice] = []
    meter = choose_meter(request.meter, warnings)
    measured = bool(meter and any(channel.in_total for channel in meter.channels))
    if request.require_measured and not measured:
        why = warnings[0] if warnings else Absent("no meter works here")
        remedies = filter(None, [why.remedy, "`greencc doctor` says how to enable one"])
        raise Absent(f"--require-measured: {why.cause}", "; ".join(remedies))
    tracing = Tracing(request.tracer or Tracing.PT)
    try:
        return Choice(meter, measured, tracing, _tracers(tracing, request), warnings)
    except Unavailable as problem:
        if request.tracer:
            raise
        if not isinstance(problem, Absent):
            warnings.append(not_traced(problem))
    return Choice(meter, measured, Tracing.SAMPLE, _tracers(Tracing.SAMPLE, request), warnings)


def not_traced(problem: GreenccError) -> Notice:
    return Notice.because(NOT_TRACED, "Libraries are sampled and not traced,", problem)


def _tracers(tracing: Tracing, request: Request) -> list[Start]:
    modules = (import_module(f"greencc.tracers.{name}") for name in tracing.modules)
    return [start for module in modules if (start := module.choose(request))]
