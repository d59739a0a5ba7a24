"""Makes a recording in three steps: choose the sources, follow the program, and finish."""

import os
import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from greencc.base.cleanup import scratch_file, scratch_folder
from greencc.base.errors import GreenccError
from greencc.base.job import node_ranks
from greencc.base.notices import warn
from greencc.core.events import Decoder
from greencc.meters.choice import CPU_TIME_MODELS
from greencc.meters.event_energy import open_event_energy
from greencc.record.choosing import Choice, choose
from greencc.record.commit import commit_of
from greencc.record.finishing import finish
from greencc.record.following import Follower, Sources
from greencc.record.held import HeldFiles
from greencc.record.idle import idle_power
from greencc.record.machine import describe_machine
from greencc.record.packed import PackedRows
from greencc.record.program import Attached, Program, Target, survivors_warning
from greencc.record.recording import SAMPLE, Idle, Readings, Recording, ThreadEnergy
from greencc.record.signals import Signals
from greencc.record.topology import read_topology
from greencc.record.vetting import doubts_of_run, span_seconds, vet
from greencc.tracers.request import Request
from greencc.tracers.tracer import Supplies, Tracer

_ROOMY_BYTES = 512 << 20


@contextmanager
def record(request: Request) -> Iterator[Recording]:
    """The recording's files last as long as the `with` block.

    If the program outlives its window, leaving the block waits for it, and sets `status`.
    """
    request = replace(request, node_ranks=node_ranks())
    choice = choose(request)
    with ExitStack() as files, ExitStack() as lifetime:
        recording, sources, target = _follow(request, choice, files, lifetime)
        finish(recording, sources, files)
        with _all_descriptors():
            try:
                yield recording
            except GreenccError as error:
                if target.ending is None and not request.pid:
                    warn(f"{error}. Waiting for the program to end.")
                raise
        lifetime.close()
        recording.status = (target.ending and target.ending.exit_code) or 0


def _follow(
    request: Request, choice: Choice, files: ExitStack, lifetime: ExitStack
) -> tuple[Recording, Sources, Target]:
    """`files` lasts as long as the recording, and `lifetime` as long as the program."""
    meter, warnings = choice.meter, choice.warnings
    sockets = {cpu: place.socket for cpu, place in read_topology().items()}
    machine, folder = describe_machine(request.cpus), request.folder or os.getcwd()
    # Before the tracers, which would follow git. One rank asks for a whole job, and a process
    # that is already running has nothing to do with this folder.
    commit = None if request.pid or machine.rank else commit_of(folder)
    thread_energy, spool, packed = (files.enter_context(scratch_file()) for _ in range(3))
    held = files.enter_context(closing(HeldFiles(request.pid)))
    program = None if request.pid else request.find_program()
    _hold_program(request.pid, program, held)
    began_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    readings = _prepare_readings(request, choice, spool)
    signals = lifetime.enter_context(closing(Signals()))
    attached = Attached(request.pid, signals) if request.pid else None
    decoder = Decoder(held.rule if request.stacks else None)
    supplies = Supplies(lifetime.enter_context(_shared_folder()), decoder, held, files)
    sources = Sources(PackedRows(packed, SAMPLE), thread_energy, decoder, held)
    environment = dict(request.environment)

    with ExitStack() as tracing:
        # The meter goes first, since tracers would follow any helper that it started after them.
        if meter:
            sources.mark_meter = tracing.enter_context(meter.polling(spool, warnings))
        for start in choice.tracers:
            sources.tracers.append(tracing.enter_context(closing(start(supplies))))
            sources.tracers[-1].prepare(environment)
        modelled = not (choice.measured or attached)
        if events := open_event_energy(request.meter, warnings) if modelled else None:
            sources.events = tracing.enter_context(closing(events))
        follower = Follower(request, sources, sockets)
        supplies.restart = follower.restart
        hold = next(filter(None, (tracer.before_exec for tracer in sources.tracers)), None)
        target: Target = attached or lifetime.enter_context(
            closing(Program(replace(request, environment=environment), signals, hold))
        )
        for tracer in sources.tracers:
            tracer.check()
        if not attached:  # whatever fails from here on, the program is left to finish its work
            lifetime.callback(_wait_out, target, sources.tracers)
        ending = follower.follow(target)
    if attached or target.ending:
        if not attached and (left := survivors_warning(began_ns, decoder.names, supplies.scratch)):
            warnings.append(left)
        lifetime.close()
    if meter and readings and (seconds := span_seconds(follower.checkpoints, meter.period_ns)):
        doubts = doubts_of_run(meter, request, seconds)
        doubt = vet(readings, doubts, seconds, warnings, request.meter != "auto")
        if doubt and request.require_measured:
            raise doubt.within("--require-measured: ")

    recording = Recording(
        command=attached.command if attached else request.command,
        started_at=follower.started_at,
        ending=ending,
        checkpoints=follower.checkpoints,
        samples=sources.samples,
        readings=readings,
        held=held,
        warnings=warnings,
        program=program,
        attached=bool(attached),
        partial=follower.partial,
        sockets=sockets,
        machine=machine,
        commit=commit,
        folder=folder,
        thread_energy=ThreadEnergy(thread_energy, events.model, events.fitted) if events else None,
        tenancy=CPU_TIME_MODELS.get(request.meter),
        interrupted=signals.interrupted,
        status=ending.exit_code or 0,
    )
    return recording, sources, target


def _hold_program(pid: int | None, path: str | None, held: HeldFiles) -> None:
    """Hold the program's file now. Other files are held as they are seen, which may be too late."""
    with suppress(OSError):
        if pid:
            held.hold_path(os.readlink(f"/proc/{pid}/exe"), pid)
        elif path:
            held.hold_path(path)


def _prepare_readings(request: Request, choice: Choice, spool: BinaryIO) -> Readings | None:
    if not (meter := choice.meter):
        return None
    if request.idle_watts is not None:
        idle = Idle(request.idle_watts, 0, "--idle")
    else:
        idle = idle_power(meter, choice.warnings) if choice.measured else Idle(0, 0, "nothing")
    return Readings(meter.name, meter.channels, spool, idle, meter.period_ns)


def _shared_folder() -> AbstractContextManager[Path]:
    """In memory if there is room, since a disk's write-back would stall the counters."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > _ROOMY_BYTES
    parent = "/dev/shm" if roomy and "TMPDIR" not in os.environ else None
    return scratch_folder(parent)


@contextmanager
def _all_descriptors() -> Iterator[None]:
    """Attribution opens every binary that ran. The next program must inherit the usual limit."""
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (usual, most))


def _wait_out(target: Target, tracers: list[Tracer]) -> None:
    while not target.wait(1):
        for tracer in tracers:
            tracer.linger()
