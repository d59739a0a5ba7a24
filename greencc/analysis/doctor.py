"""What this machine offers greencc, what it lacks, and how to get that. Nothing is built."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from greencc.base.cleanup import scratch_folder
from greencc.base.errors import GreenccError, Unavailable
from greencc.base.notices import Notice
from greencc.base.paths import sysfs_root
from greencc.binary.lines import symbolizer
from greencc.driver.plugin import missing_parts, plugin_path
from greencc.driver.toolchain import NEWEST_TESTED_VERSION, find_toolchain
from greencc.meters.choice import EVENTS, METERS, MODEL
from greencc.meters.event_energy import open_event_energy
from greencc.models.cpu_time import cpu_time_model, detect_cpu
from greencc.profile.header import Basis
from greencc.record.choosing import choose
from greencc.tracers import perf_events, timers
from greencc.tracers.pt import session as pt
from greencc.tracers.request import Request, Tracing
from greencc.tracers.valgrind import find_valgrind


@dataclass(frozen=True)
class Capability:
    name: str
    state: str
    """ok, limited, or the code of an Unavailable error."""
    detail: str
    remedy: str | None = None


@dataclass(frozen=True)
class Defaults:
    """What `greencc run` takes when it is given no option."""

    tracer: Tracing
    sampler: str | None
    meter: str
    basis: Basis


@dataclass(frozen=True)
class Diagnosis:
    sections: dict[str, list[Capability]]
    run: Defaults
    counts_events: bool


def _compiler() -> Iterator[Capability]:
    try:
        toolchain = find_toolchain()
        version = toolchain.version
    except GreenccError as error:
        yield _failed("clang", "absent", error)
        return
    note = (
        f" (tested to {NEWEST_TESTED_VERSION})" if toolchain.major > NEWEST_TESTED_VERSION else ""
    )
    yield Capability("clang", "ok", f"{version} at {toolchain.clang}{note}")
    if missing := missing_parts(toolchain):
        cause = f"{toolchain.folder} comes without {', '.join(missing)}"
        yield Capability("llvm", "absent", cause, f"run `{toolchain.install_command}`")
        return
    yield Capability("llvm", "ok", f"tools in {toolchain.folder}, with their headers")
    try:
        path = plugin_path(toolchain)
    except GreenccError as error:
        yield _failed("plugin", "denied", error)
    else:
        yield Capability("plugin", "ok", path if os.path.exists(path) else "built on first use")


def _symbolizer() -> Iterator[Capability]:
    if command := symbolizer():
        yield Capability("symbolizer", "ok", command[0])
    else:
        cause = "no llvm-symbolizer or addr2line, so reports have no source lines"
        yield Capability("symbolizer", "absent", cause, "run `sudo apt install binutils`")


def _perf_event() -> Iterator[Capability]:
    name = perf_events.PerfEvents.name
    try:
        events = perf_events.PerfEvents()
    except OSError as refusal:
        cause = f"perf_event_open is refused ({refusal.strerror})"
        yield Capability(name, "denied", cause, perf_events.remedy(refusal))
        return
    events.close()
    if events.sees_kernel:
        yield Capability(name, "ok", "samples programs and the kernel")
    else:
        remedy = "run `sudo sysctl kernel.perf_event_paranoid=1`"
        yield Capability(name, "limited", "samples programs, but not the kernel", remedy)


def _timers() -> Iterator[Capability]:
    name = timers.Timers.name
    if timers.LIBRARY.is_file():
        yield Capability(
            name, "ok", "sample dynamically linked programs where perf_event is refused"
        )
    else:
        yield Capability(name, "broken", f"{timers.LIBRARY} is missing", "install greencc again")


def _tracing() -> Iterator[Capability]:
    for name, find, detail in (
        (Tracing.PT, pt.find_pt, "traces every block, in libraries too, through {0}"),
        (
            Tracing.VALGRIND,
            find_valgrind,
            "{0} at {0.path}; --tracer valgrind counts library blocks, slowly",
        ),
    ):
        try:
            yield Capability(name, "ok", detail.format(find()))
        except Unavailable as problem:
            yield _failed(name, problem.code, problem)


def _meters() -> Iterator[Capability]:
    for name, open_meter in METERS.items():
        try:
            meter = open_meter(sysfs_root())
        except Unavailable as problem:
            yield _failed(name, problem.code, problem)
        except (GreenccError, OSError) as error:
            yield _failed(name, "broken", error)
        else:
            domains = dict.fromkeys(channel.domain for channel in meter.channels)
            yield Capability(name, "ok", f"measures {', '.join(domains)}")


def _event_model() -> Iterator[Capability]:
    refusals: list[Notice] = []
    try:
        events = open_event_energy("auto", refusals)
    except GreenccError as error:
        yield _failed(EVENTS, "broken", error)
        return
    if events:
        events.close()
        name = events.model.name
        yield Capability(EVENTS, "ok", f"hardware event counts, {name}; modelled, not measured")
    elif refusals:
        yield Capability(EVENTS, "denied", refusals[0].cause, refusals[0].remedy)
    else:
        remedy = "a virtual machine needs its PMU passed through"
        yield Capability(
            EVENTS, "absent", "no hardware event counters to model energy from", remedy
        )


def _model() -> Iterator[Capability]:
    model = cpu_time_model(detect_cpu())
    detail = (
        f"CPU time at {model.watts:.1f} W a busy CPU ({model.low_watts:.1f} to "
        f"{model.high_watts:.1f} W), {model.name}; modelled, not measured"
    )
    if model.fitted:
        yield Capability(MODEL, "ok", detail)
    else:
        yield Capability(
            MODEL, "limited", f"{detail}, and fitted to other processors than this one"
        )


def _failed(name: str, state: str, error: Exception) -> Capability:
    if isinstance(error, GreenccError):
        return Capability(name, state, error.cause, error.remedy or None)
    return Capability(name, state, str(error))


CHECKS: dict[str, list[Callable[[], Iterator[Capability]]]] = {
    "Building": [_compiler, _symbolizer],
    "Sampling": [_perf_event, _timers],
    "Tracing": [_tracing],
    "Energy": [_meters, _event_model, _model],
}
"""By heading."""


def diagnose() -> Diagnosis:
    sections = {
        heading: [finding for check in checks for finding in check()]
        for heading, checks in CHECKS.items()
    }
    try:
        choice = choose(Request())
    except (GreenccError, OSError):  # the meter's own row gives the cause
        choice = choose(Request(meter=MODEL))
    tracer, sampler = Tracing.COUNT, None
    with suppress(GreenccError), scratch_folder() as scratch:
        (opened := perf_events.open_sampler(scratch, stacks=False)).close()
        tracer, sampler = choice.tracing, opened.name
    if choice.meter and choice.measured:
        run = Defaults(tracer, sampler, choice.meter.name, Basis.MEASURED)
    else:
        run = Defaults(tracer, sampler, MODEL, Basis.MODELLED)
    counts_events = any(row.name == EVENTS and row.state == "ok" for row in sections["Energy"])
    return Diagnosis(sections, run, counts_events)
