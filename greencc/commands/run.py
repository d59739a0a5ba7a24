import gc
import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from greencc.base.errors import BadUsage
from greencc.base.job import rank
from greencc.base.notices import Notice, warn
from greencc.commands.measuring import measuring_options, tracing
from greencc.commands.options import PATH, count_option, seconds
from greencc.commands.output import check_profile_path
from greencc.commands.progress import announce
from greencc.commands.summary import summarise
from greencc.measure.basis import MeterLost
from greencc.measure.series import Procedure, Trial, run_series
from greencc.profile.combine import as_repeats
from greencc.profile.folder import keep_profile, new_path
from greencc.profile.model import Profile
from greencc.record.recording import Recording
from greencc.reports.export import Export
from greencc.reports.view import view
from greencc.tracers.request import Request, Tracing


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=PATH, help="Store the profile here, not under .greencc/.")
@click.option(
    "--tracer",
    type=click.Choice(["auto", *(row.value for row in Tracing)]),
    default="auto",
    envvar="GREENCC_TRACER",
    help=" ".join(f"{row}: {row.about}." for row in Tracing),
)
@click.option("--no-stacks", is_flag=True, help="Sample without call stacks, which costs less.")
@click.option("--no-aslr", is_flag=True, help="Keep addresses the same from run to run.")
@click.option("--delay", type=seconds, default=0, help="Start recording this long after launch.")
@click.option("--duration", type=seconds, help="Save the profile after recording this long.")
@click.option("--pid", type=click.IntRange(1, 2**22), metavar="PID", help="Sample a live process.")
@count_option("--repeat", default=1, help="Run N times.")
@measuring_options
@click.option(
    "--export", type=PATH, metavar="FOLDER", help="Write every repeat and reading as CSV."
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
    request: Request,
) -> int:
    """Run a program, store its energy profile, and print a summary on stderr."""
    request = replace(
        request,
        command=list(program),
        pid=pid,
        tracer=tracing(tracer),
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

    input_start = _input_position() if repeat > 1 and not pid else None
    profiles: list[Profile] = []

    def take(trial: Trial, recording: Recording) -> None:
        number, profile = trial.number, as_repeats([*profiles, trial.profile])
        finished = number == repeat or recording.status != 0 or recording.interrupted
        if finished and number < repeat:
            cause = "was interrupted" if recording.interrupted else "failed"
            note = f"Run {number} of {repeat} {cause}, so no more were made"
            profile.warnings.append(Notice("repeats-cut-short", note))
        if finished or number & (number - 1) == 0:  # so that an interruption loses few
            keep_profile(profile, place)
        profiles[:] = [profile]
        if evidence:
            evidence.add_readings(number, recording)
        if finished and evidence:
            evidence.add_repeats(view(profile))
        if finished and not quiet:
            summarise(profile, path)
        if not finished:
            gc.collect()  # now, and not while the next run is measured
            if input_start is not None:
                os.lseek(0, input_start, os.SEEK_SET)

    try:
        return run_series([request], Procedure(repeat, warmups=0), take, strict=False)
    except MeterLost:
        (profile,) = profiles
        note = f"Run {len(profile.runs) + 1} of {repeat} was not measured, so no more were made"
        profile.warnings.append(Notice("repeats-cut-short", note))
        keep_profile(profile, place)
        if not quiet:
            summarise(profile, path)
        raise
    except KeyboardInterrupt:
        if (done := sum(len(profile.runs) for profile in profiles)) < repeat:
            announce(f"stopped before {f'run {done + 1}' if done else 'the profile'} was stored")
        raise


def _input_position() -> int | None:
    """Where each repeat starts to read its standard input, if that can be rewound."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(0).st_mode):
                warn("standard input is a pipe, so only the first run can read it; use a file")
        return None


def _check_request(request: Request, repeat: int) -> None:
    if bool(request.pid) == bool(request.command):
        raise click.UsageError("Name either a PROGRAM or a --pid.")
    if request.duration_seconds == 0:
        raise BadUsage("--duration 0 would record nothing", "give a longer time")
    if request.pid and (
        request.tracer == Tracing.COUNT or request.cpus or request.meter == "events"
    ):
        raise BadUsage("a running process can only be sampled", "start it under `greencc run`")
    if repeat > 1 and request.duration_seconds and not request.pid:
        raise BadUsage("--repeat needs a program that ends", "repeat windows with --pid instead")


def _for_rank(path: Path) -> Path:
    """Under mpirun or srun, every rank is given the same name."""
    return path if rank() is None else path.with_name(f"{path.stem}.rank{rank()}{path.suffix}")
