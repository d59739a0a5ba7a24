"""Sets up a sampler, the counters and a meter, and runs a program under them."""

import math
import os
import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greencc.base.cleanup import scratch_file, scratch_folder
from greencc.base.errors import BadUsage, Failed, GreenccError
from greencc.base.processes import inherited_environment
from greencc.binary.unwind import Rule
from greencc.core.events import Decoder
from greencc.meters.choice import choose_meter
from greencc.meters.event_energy import open_event_energy
from greencc.meters.meter import Meter, write_rows
from greencc.meters.registers import RAPL_PERIOD_NS
from greencc.record.exact import ExactTracers
from greencc.record.follower import Follower, Sources
from greencc.record.held import HeldFiles
from greencc.record.idle import idle_power
from greencc.record.losses import describe_losses
from greencc.record.machine import describe_machine
from greencc.record.packed import PackedRows
from greencc.record.program import Attached, Program, Target
from greencc.record.recording import SAMPLE, Idle, Readings, Recording, ThreadEnergy
from greencc.record.request import Request
from greencc.record.signals import signals_held
from greencc.record.survivors import survivors_warning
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
        raise BadUsage(f"--require-measured: {cause}", "`greencc doctor` says how to enable one")
    exact = ExactTracers(request, warnings)
    sockets = {cpu: place.socket for cpu, place in read_topology().items()}
    machine, working_folder = describe_machine(request.cpus), os.getcwd()

    with ExitStack() as spools, ExitStack() as lifetime:
        thread_energy, spool = (spools.enter_context(scratch_file()) for _ in range(2))
        samples = PackedRows(spools.enter_context(scratch_file()), SAMPLE)
        held = spools.enter_context(closing(HeldFiles()))
        _hold_program(request, held)
        began_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        readings = _prepare_readings(meter, measured, spool, request, warnings) if meter else None
        signals = lifetime.enter_context(signals_held())
        attached = Attached(request.pid, signals) if request.pid else None
        folder = lifetime.enter_context(_shared_folder())
        decoder = Decoder(partial(_held_rule, held) if request.stacks else None)
        sources = Sources(samples, thread_energy, decoder, held)
        with ExitStack() as tracing:
            exact.start(spools, tracing)
            if meter and request.tracer == "none" and meter.period_ns <= RAPL_PERIOD_NS:
                read = tracing.enter_context(meter.reading(warnings))
                sources.on_checkpoint = lambda time_ns: write_rows(spool, [time_ns, *read()])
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
            target: Target = attached or lifetime.enter_context(
                closing(Program(request, environment, signals, hold))
            )
            exact.check()
            if not attached:  # whatever fails from here on, the program is left to finish its work
                lifetime.callback(_wait_out, target, sources.counters)
            ending = follower.follow(target)
        if attached or target.ending:
            if not attached and (left := survivors_warning(began_ns, decoder.names, folder)):
                warnings.append(left)
            lifetime.close()

        events, counters = sources.events, sources.counters
        sampler = sources.sampler if decoder.names else None
        recording = Recording(
            command=attached.command if attached else request.command,
            started_at=follower.started_at,
            ending=ending,
            checkpoints=follower.checkpoints,
            sampler=sampler.name if sampler else None,
            samples=samples,
            files=[held.as_loaded(MappedFile(*file)) for file in decoder.files],
            counters=_counts(sources),
            readings=readings,
            held=held,
            counts_lost=bool(
                counters and (counters.damaged or counters.missing or counters.rebuilt)
            ),
            thread_names=decoder.names,
            warnings=[*warnings, *describe_losses(sources, follower.out_of_room)],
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
            status=ending.exit_code or 0,
        )
        if not recording.checkpoints["measuring"].any():
            raise Failed("the program ended before the window began", "use a shorter --delay")
        exact.complete(recording, spools)
        with _all_descriptors():
            yield recording
        lifetime.close()
        recording.status = (target.ending and target.ending.exit_code) or 0


def _hold_program(request: Request, held: HeldFiles) -> None:
    """Its libraries and children are held as they are seen, which may be too late."""
    with suppress(OSError):
        if request.pid:
            link = f"/proc/{request.pid}/exe"
            held.hold(os.readlink(link), through=link)
        elif path := shutil.which(request.command[0]):
            held.hold(os.path.realpath(path))


def _held_rule(held: HeldFiles, path: str, inode: int, offset: int) -> Rule:
    with suppress(GreenccError):
        path = held.locate(MappedFile(path, inode), started_at=math.inf)
    return unwind_rule(path, inode, offset)


def _counts(sources: Sources) -> dict[MappedFile, np.ndarray]:
    totals: dict[MappedFile, np.ndarray] = {}
    for seen, counts in sources.counters.totals.items() if sources.counters else ():
        file = sources.held.as_loaded(seen)
        totals[file] = counts + totals.get(file, 0)
    return totals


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
            sources.counters = Counters(folder, sources.held)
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


@contextmanager
def _all_descriptors() -> Iterator[None]:
    """Attribution opens every binary that ran. The next program must inherit the usual limit."""
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (usual, most))


def _wait_out(target: Target, counters: Counters | None) -> None:
    """The program's new threads and children still make slots, which must not pile up."""
    while not target.wait(1):
        if counters:
            counters.collect()
