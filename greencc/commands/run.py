import gc
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.attribute.attribution import attribute
from greencc.base.errors import BadUsage, Broken, GreenccError
from greencc.commands.destinations import check_profile_path
from greencc.commands.measuring import base_request, measuring_options, seconds
from greencc.commands.summary import summarise
from greencc.profile.folder import keep_profile, new_path
from greencc.profile.model import Profile
from greencc.record.machine import rank
from greencc.record.recorder import record
from greencc.record.recording import Recording
from greencc.record.request import TRACERS, Request
from greencc.reports.export import Export
from greencc.reports.view import view

_PATH = click.Path(path_type=Path)


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=_PATH, help="Store the profile here, not under .greencc/.")
@click.option(
    "--tracer",
    type=click.Choice(["auto", *TRACERS]),
    default="auto",
    help="pt: every branch, through Intel PT. sample: timed samples and exact counts. count: the "
    "counts alone. valgrind: counts for libraries too, from a second run. none: totals only.",
)
@click.option("--no-stacks", is_flag=True, help="Sample without call stacks, which costs less.")
@click.option("--no-aslr", is_flag=True, help="Keep addresses the same from run to run.")
@click.option("--delay", type=seconds, default=0, help="Start recording this long after launch.")
@click.option("--duration", type=seconds, help="Save the profile after recording this long.")
@click.option("--pid", type=click.IntRange(1, 2**22), metavar="PID", help="Sample a live process.")
@click.option("--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Run N times.")
@measuring_options
@click.option(
    "--export", type=_PATH, metavar="FOLDER", help="Write every repeat and reading as CSV."
)
@click.option("-q", "--quiet", is_flag=True, help="Print no summary.")
@click.argument("program", nargs=-1, metavar="PROGRAM [ARGS]...")
def command(
    output: Path | None,
    tracer: str,
    no_stacks: bool,
    no_aslr: bool,
    delay: float,
    duration: float | None,
    pid: int | None,
    repeat: int,
    export: Path | None,
    quiet: bool,
    program: tuple[str, ...],
    **measuring: Any,
) -> int:
    """Run a program, store its energy profile, and print a summary on stderr."""
    request = replace(
        base_request(**measuring),
        command=list(program),
        pid=pid,
        tracer=tracer,
        no_aslr=no_aslr,
        stacks=not no_stacks,
        delay_seconds=delay,
        duration_seconds=duration,
    )
    _check_request(request, repeat)
    name = program[0] if program else f"pid{pid}"
    path = _for_rank(output or new_path(name))
    check_profile_path(path, name)
    place = path.absolute()
    evidence = export and Export(_for_rank(export))

    profile, input_start = None, _input_position() if repeat > 1 and not pid else None
    for number in range(1, repeat + 1):
        with record(request) as recording:
            with _explained(recording, f"run {number}" if number > 1 else "the profile"):
                profile = _with_repeat(profile, attribute(recording))
                finished = number == repeat or recording.status != 0 or recording.interrupted
                if finished and number < repeat:
                    cause = "was interrupted" if recording.interrupted else "failed"
                    note = f"Run {number} of {repeat} {cause}, so no more were made."
                    profile.warnings.append(note)
                if finished or number & (number - 1) == 0:  # so that an interruption loses few
                    keep_profile(profile, place)
            if evidence:
                evidence.add_readings(number, recording)
            if finished and evidence:
                evidence.add_repeats(view(profile))
            if finished and not quiet:
                summarise(profile, path)
        if finished:
            break
        gc.collect()  # now, and not while the next run is measured
        if input_start is not None:
            os.lseek(0, input_start, os.SEEK_SET)
    return recording.status


@contextmanager
def _explained(recording: Recording, what: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"greencc: stopped before {what} was stored", file=sys.stderr)
        raise
    except GreenccError as error:
        if recording.ending.exit_code is None and not recording.attached:
            print(f"greencc: warning: {error}. Waiting for the program to end.", file=sys.stderr)
        raise


def _input_position() -> int | None:
    """Where each repeat starts to read its standard input, if that can be rewound."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(0).st_mode):
                note = "standard input is a pipe, so only the first run can read it; use a file"
                print(f"greencc: warning: {note}", file=sys.stderr)
        return None


def _with_repeat(earlier: Profile | None, latest: Profile) -> Profile:
    if earlier is None:
        return latest
    if earlier.meter != latest.meter:
        raise Broken(
            f"the meter changed from {earlier.meter} to {latest.meter} between repeats",
            "name one with --meter",
        )
    earlier.runs += latest.runs
    earlier.warnings += [line for line in latest.warnings if line not in earlier.warnings]
    return earlier


def _check_request(request: Request, repeat: int) -> None:
    if bool(request.pid) == bool(request.command):
        raise click.UsageError("Name either a PROGRAM or a --pid.")
    if request.duration_seconds == 0:
        raise BadUsage("--duration 0 would record nothing", "give a longer time")
    if request.pid and (
        request.tracer in ("count", "valgrind") or request.cpus or request.meter == "events"
    ):
        raise BadUsage("a running process can only be sampled", "start it under `greencc run`")
    if request.tracer == "valgrind" and (request.delay_seconds or request.duration_seconds):
        raise BadUsage("valgrind counts whole runs only", "leave out --delay and --duration")
    if repeat > 1 and request.duration_seconds and not request.pid:
        raise BadUsage("--repeat needs a program that ends", "repeat windows with --pid instead")


def _for_rank(path: Path) -> Path:
    """Under mpirun or srun, every rank is given the same name."""
    return path if rank() is None else path.with_name(f"{path.stem}.rank{rank()}{path.suffix}")
