"""Sets up a sampler, the counters and a meter, and runs a program under them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from greencc.cleanup import scratch_folder
from greencc.core.events import Decoder
from greencc.errors import GreenccError
from greencc.meters.choice import choose_meter
from greencc.meters.counters import RAPL_PERIOD_NS
from greencc.meters.event_energy import open_event_energy
from greencc.meters.meter import Meter, write_rows
from greencc.record.exact import ExactTracers
from greencc.record.follower import Follower, Sources
from greencc.record.idle import idle_power
from greencc.record.machine import describe_machine
from greencc.record.program import Attached, Program, Target, inherited_environment
from greencc.record.recording import Idle, Readings, Recording, ThreadEnergy
from greencc.record.request import Request
from greencc.record.signals import signals_held
from greencc.record.topology import read_topology
from greencc.tracers.counters import Counters, MappedFile
from greencc.tracers.marks import Marks
from greencc.tracers.perf_events import CpuClock, PerfEvents, attach
from greencc.tracers.sampler import Sampler
from greencc.tracers.stacks import unwind_rule
from greencc.tracers.timers import Timers

_ROOMY_BYTES = 512 << 20


@contextmanager
def record(request: Request) -> Iterator[Recording]:
    """The recording's files last as long as the `with` block.

    If the program outlives its window, leaving the block waits for it, and sets `status`.
    """
    warnings: list[str] = []
    meter = choose_meter(request.meter, warnings)
    measured = bool(meter and any(channel.in_total for channel in meter.channels))
    if request.require_measured and not measured:
        cause = warnings[0].rstrip(".") if warnings else "no meter works here"
        raise GreenccError(f"--require-measured: {cause}; `greencc doctor` says how to enable one")
    exact = ExactTracers(request, warnings)
    sockets = {cpu: place.socket for cpu, place in read_topology().items()}
    machine, working_folder = describe_machine(request.cpus), os.getcwd()

    with ExitStack() as spools, ExitStack() as lifetime:
        samples, thread_energy, spool = (
            spools.enter_context(tempfile.TemporaryFile()) for _ in range(3)
        )
        readings = _prepare_readings(meter, measured, spool, request, warnings) if meter else None
        signals = lifetime.enter_context(signals_held())
        attached = Attached(request.pid, signals) if request.pid else None
        folder = lifetime.enter_context(_shared_folder())
        sources = Sources(samples, thread_energy, Decoder(unwind_rule if request.stacks else None))
        with ExitStack() as tracing:
            exact.start(spools, tracing)
            if meter and request.tracer == "none" and meter.period_ns <= RAPL_PERIOD_NS:
                read = tracing.enter_context(meter.reading(warnings))
                sources.on_mark = lambda time_ns: write_rows(spool, [time_ns, *read()])
            elif meter:
                tracing.enter_context(meter.polling(spool, warnings))
            # From here the next program that starts is followed, so helpers must have started.
            environment = _open_sources(request, sources, folder, tracing)
            if not measured and not attached:
                sources.events = open_event_energy(request.meter, warnings)
                if sources.events:
                    tracing.callback(sources.events.close)
            follower = Follower(request, sources, sockets)
            if session := exact.session:
                session.on_ready = follower.restart
            hold = session.hold if session else None
            target: Target = attached or Program(request, environment, signals, hold)
            exact.check()
            outcome = follower.follow(target)
        lives_on = target.outcome is None and not attached
        if not lives_on:
            lifetime.close()

        decoder, events = sources.decoder, sources.events
        sampler = sources.sampler if decoder.names else None
        recording = Recording(
            command=attached.command if attached else request.command,
            started_at=follower.started_at,
            outcome=outcome,
            marks=follower.marks,
            sampler=sampler.name if sampler else None,
            samples=samples,
            files=[MappedFile(*file) for file in decoder.files],
            counters=sources.counters.totals if sources.counters else {},
            readings=readings,
            thread_names=decoder.names,
            warnings=[*warnings, *_losses(sources)],
            tracer="sample" if sampler else "count" if sources.counters else "none",
            attached=bool(attached),
            partial=follower.partial,
            sockets=sockets,
            machine=machine,
            folder=working_folder,
            regions=decoder.regions.rows(),
            stacks=decoder.calls.nodes() if decoder.calls else [],
            thread_energy=ThreadEnergy(thread_energy, events.description) if events else None,
            interrupted=signals.interrupted,
            status=outcome.exit_code or 0,
        )
        if not recording.marks["measuring"].any():
            raise GreenccError("the program ended before the window began; use a shorter --delay")
        exact.complete(recording, spools)
        yield recording
        if lives_on:
            recording.status = _wait_out(target, sources.counters)


def _prepare_readings(
    meter: Meter, measured: bool, spool: BinaryIO, request: Request, warnings: list[str]
) -> Readings:
    if request.idle_watts is not None:
        idle = Idle(request.idle_watts, 0, "--idle")
    else:
        idle = idle_power(meter, warnings) if measured else Idle(0, 0, "nothing")
    return Readings(meter.name, meter.channels, spool, idle, meter.period_ns)


def _open_sources(
    request: Request, sources: Sources, folder: Path, stack: ExitStack
) -> dict[str, str]:
    """Fill in what the tracer needs, and return the environment for the program."""
    environment = inherited_environment()
    if request.tracer not in ("count", "none"):
        sampler = (
            attach(request.pid, sources.decoder)
            if request.pid
            else _open_sampler(folder, request.stacks)
        )
        sources.sampler = stack.enter_context(closing(sampler))
    elif not request.pid:
        with suppress(OSError):
            sources.clock = stack.enter_context(closing(CpuClock()))
    if not request.pid:
        sources.marks = stack.enter_context(closing(Marks(folder)))
        if request.tracer != "none":
            sources.counters = Counters(folder)
    for source in (sources.sampler, sources.marks, sources.counters):
        if source:
            source.prepare(environment)
    return environment


def _shared_folder() -> AbstractContextManager[Path]:
    """In memory if there is room, since a disk's write-back would stall the counters."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > _ROOMY_BYTES
    parent = "/dev/shm" if roomy and "TMPDIR" not in os.environ else None
    return scratch_folder(parent)


def _open_sampler(folder: Path, stacks: bool) -> Sampler:
    try:
        return PerfEvents(stacks=stacks)
    except OSError:
        return Timers(folder, stacks)


def _wait_out(target: Target, counters: Counters | None) -> int:
    """The program's new threads and children still make slots, which must not pile up."""
    while not target.wait(1):
        if counters:
            counters.collect()
    return (target.outcome and target.outcome.exit_code) or 0


def _losses(sources: Sources) -> Iterator[str]:
    decoder, counters = sources.decoder, sources.counters
    if sources.sampler and not decoder.names:
        yield (
            "Nothing could be sampled: perf_event_open is refused, and a static or set-user-ID "
            "program loads no timers. Link it dynamically, or see `greencc doctor`."
        )
    if decoder.lost:
        yield (
            f"{decoder.lost} samples or region marks were lost because greencc could not keep up, "
            "so some time is misplaced. Leave it a spare core, use --no-stacks, or mark less often."
        )
    if decoder.regions.unmatched:
        yield (
            f"greencc_end() was called {decoder.regions.unmatched} time(s) with no region open, "
            "and ignored. End each region in the thread that began it."
        )
    if counters and counters.shared:
        yield (
            "A thread or child could not create a file for its counters and shared another's, so "
            "counts may be low. It needs a free descriptor, and to stay the same user."
        )
    if counters and counters.damaged:
        yield (
            "The program wrote over some of its counters, which are left out. "
            "Look for the stray write with -fsanitize=address."
        )
