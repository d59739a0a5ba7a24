import os
import shlex
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from greencc.accuracy.checks import overall
from greencc.accuracy.machine import check_machine
from greencc.accuracy.views import findings_json, show_findings
from greencc.cleanup import scratch_folder
from greencc.commands.measuring import base_request
from greencc.commands.workloads import (
    profile_options,
    record_workloads,
    with_progress,
)
from greencc.dataset import views
from greencc.dataset.blocks import Origin, merge, only_origin, sightings
from greencc.dataset.validation import validate
from greencc.dataset.workloads import build_workloads, run_quietly
from greencc.errors import GreenccError
from greencc.gate.checks import FAIL
from greencc.profile.model import Profile
from greencc.profile.store import read_profile
from greencc.record.request import Request
from greencc.reports.terminal import Page


@dataclass
class _Program:
    plain: list[str]
    folder: str
    profiles: list[Profile] = field(default_factory=list)


@click.command("validate", context_settings={"show_default": True})
@click.option(
    "--runs", type=click.IntRange(min=1), default=5, metavar="N", help="Runs of each program."
)
@click.option(
    "--plain",
    multiple=True,
    metavar="COMMAND",
    help="The program as built without probes: one for each PROFILE, in order.",
)
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", help="Of the report."
)
@profile_options
def command(
    runs: int,
    plain: tuple[str, ...],
    form: str,
    paths: tuple[Path, ...],
    workloads: bool,
    scale: float,
    tracer: str,
    **measuring: Any,
) -> int:
    """Check greencc's accuracy on this machine, against its meter and Intel PT.

    That takes a few minutes, needs a quiet machine, and exits 1 if a check fails.

    Given profiles or --workloads, it checks block energies against whole runs instead, and each
    profile's command is run again.
    """
    if plain and len(plain) != len(paths):
        raise click.UsageError(f"Give --plain once for each PROFILE; {len(paths)} were named.")
    request = base_request(**measuring)
    if paths or workloads:
        _check_blocks(request, runs, plain, form, paths, workloads, scale, tracer)
        return 0
    if tracer != "auto":
        raise click.UsageError("--tracer is for --workloads.")
    with scratch_folder() as folder:
        findings = check_machine(request, runs, scale, folder, _say)
    if form == "json":
        click.echo(findings_json(findings))
    else:
        show_findings(Page(sys.stdout), findings)
    return int(overall(findings.checks) == FAIL)


def _say(progress: str) -> None:
    click.echo(f"greencc: {progress}", err=True)


def _check_blocks(
    request: Request,
    runs: int,
    plain: tuple[str, ...],
    form: str,
    paths: tuple[Path, ...],
    workloads: bool,
    scale: float,
    tracer: str,
) -> None:
    notes: list[str] = []
    programs = _named_programs(paths, plain, notes)
    with scratch_folder() as folder:
        if workloads:
            commands = dict(build_workloads(folder, scale, probes=False))
            for name, profile in record_workloads(request, tracer, scale, folder):
                programs[name] = _Program(commands[name], str(folder), [profile])
        profiles = {name: program.profiles for name, program in programs.items()}
        seen = (s for its in profiles.values() for profile in its for s in sightings(profile))
        origin = only_origin(merge(seen))
        whole = _whole_runs(programs, runs, replace(request, tracer="none"), origin)
    verdicts = list(validate(profiles, whole))
    notes += filter(None, [views.caveat(origin)])
    if form == "json":
        click.echo(views.validation_json(verdicts, origin, runs, notes))
    else:
        views.show_validation(Page(sys.stdout), verdicts, origin, runs, notes)


def _named_programs(
    paths: tuple[Path, ...], plain: tuple[str, ...], notes: list[str]
) -> dict[str, _Program]:
    programs: dict[str, _Program] = {}
    for index, path in enumerate(paths):
        profile = read_profile(path)
        if profile.partial or profile.ranks:
            raise GreenccError(f"{path} is not of one whole run; record the program again")
        program = _Program(profile.command, profile.folder)
        if plain:
            program = _Program(_words(plain[index]), os.getcwd())
        elif any(file.instrumented for file in profile.runs[0].objects):
            notes.append(
                f"The whole runs for {path} include its probes, so its errors read low. Build it "
                "again with GREENCC_PROBES=off, and name that with --plain."
            )
        programs.setdefault(shlex.join(profile.command), program).profiles.append(profile)
    return programs


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if not words:
        raise GreenccError(f"--plain {command!r} is not a command; quote it as for a shell")
    return words


def _whole_runs(
    programs: dict[str, _Program], runs: int, request: Request, origin: Origin
) -> dict[str, list[float]]:
    """The programs take turns, so that a drift in the machine falls on all alike."""
    joules, here = defaultdict(list), os.getcwd()
    for name in with_progress([*programs] * runs, "Running each program whole"):
        os.chdir(programs[name].folder)
        try:
            profile = run_quietly(request, programs[name].plain)
        finally:
            os.chdir(here)
        if (profile.meter, profile.machine["cpu"]) != (origin.meter, origin.machine):
            raise GreenccError(
                f"the profiles have {origin.meter} on {origin.machine}, and runs here have "
                f"{profile.meter} on {profile.machine['cpu']}; record them here, or give --meter"
            )
        joules[name].append(profile.runs[0].totals.program_joules)
    return joules
