import sys
from pathlib import Path

import click

from greencc.analysis.accuracy.checks import overall
from greencc.analysis.accuracy.machine import check_machine
from greencc.analysis.dataset.blocks import merge, observations, only_origin
from greencc.analysis.dataset.reruns import Subject, read_programs, run_whole
from greencc.analysis.dataset.validation import validate
from greencc.base.cleanup import scratch_folder
from greencc.base.notices import Notice
from greencc.base.statistics import Verdict
from greencc.commands.options import count_option, format_option
from greencc.commands.progress import announce, counting
from greencc.commands.workloads import profile_options, record_workloads
from greencc.measure.samples import build_workloads
from greencc.reports import dataset as views
from greencc.reports.accuracy import findings_json, show_findings
from greencc.reports.terminal import Page
from greencc.tracers.request import Request


@click.command("validate", context_settings={"show_default": True})
@count_option("--runs", default=5, help="Runs of each program.")
@click.option(
    "--plain",
    multiple=True,
    metavar="COMMAND",
    help="The program as built without probes: one for each PROFILE, in order.",
)
@format_option("text", "json", help="Of the report.")
@profile_options
def command(
    runs: int,
    plain: tuple[str, ...],
    form: str,
    paths: tuple[Path, ...],
    workloads: bool,
    scale: float,
    tracer: str,
    request: Request,
) -> int:
    """Check greencc's accuracy on this machine, against its meter and Intel PT.

    That takes a few minutes, needs a quiet machine, and exits 1 if a check fails.

    Given profiles or --workloads, it checks block energies against whole runs instead, and each
    profile's command is run again.
    """
    if plain and len(plain) != len(paths):
        raise click.UsageError(f"Give --plain once for each PROFILE; {len(paths)} were named.")
    if not (paths or workloads):
        if tracer != "auto":
            raise click.UsageError("--tracer is for --workloads.")
        return _check_machine(request, runs, scale, form)

    notes: list[Notice] = []
    programs = read_programs(paths, plain, notes)
    with scratch_folder() as folder:
        if workloads:
            commands = build_workloads(folder, scale, probes=False)
            for name, profile in record_workloads(request, tracer, scale, folder).items():
                programs[name] = Subject(commands[name], str(folder), [profile])
        _check_blocks(programs, request, runs, form, notes)
    return 0


def _check_machine(request: Request, runs: int, scale: float, form: str) -> int:
    with scratch_folder() as folder:
        findings = check_machine(request, runs, scale, folder, announce)
    if form == "json":
        click.echo(findings_json(findings))
    else:
        show_findings(Page(sys.stdout), findings)
    return int(overall(findings.checks) == Verdict.FAIL)


def _check_blocks(
    programs: dict[str, Subject], request: Request, runs: int, form: str, notes: list[Notice]
) -> None:
    profiles = {name: program.profiles for name, program in programs.items()}
    seen = (s for its in profiles.values() for profile in its for s in observations(profile))
    origin = only_origin(merge(seen))
    with counting(len(programs) * runs, "Running each program whole: ") as progress:
        whole_joules = run_whole(programs, runs, request, origin, progress)
    predictions = list(validate(profiles, whole_joules))
    notes += views.caveats(origin)
    if form == "json":
        click.echo(views.validation_json(predictions, origin, runs, notes))
    else:
        views.show_validation(Page(sys.stdout), predictions, origin, runs, notes)
