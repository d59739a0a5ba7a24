import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.gate.files import SUFFIX, simulation_of
from greencc.analysis.gate.runner import SIDES, Setup, gate
from greencc.base.errors import BadUsage
from greencc.base.files import replacing
from greencc.base.processes import without_blas_threads
from greencc.commands.diff import Judge, judging_options
from greencc.commands.measuring import measuring_options, stderr_option, unread_input
from greencc.commands.options import count_option, seconds
from greencc.commands.output import check_folder
from greencc.commands.progress import announce
from greencc.tracers.request import Request

_FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command("gate", context_settings={"allow_interspersed_args": False, "show_default": True})
@click.option(
    "--base", default="HEAD", metavar="REVISION", help="The git revision to compare with."
)
@click.option(
    "--build",
    required=True,
    metavar="COMMAND",
    help="A shell command that builds a fresh copy. CC and CXX are set to greencc.",
)
@count_option("--repeat", default=10, help="Run each side N times at most.")
@click.option("--no-early-stop", is_flag=True, help="Make every run, although the answer is clear.")
@click.option(
    "--simulate-budget",
    type=seconds,
    default=300,
    metavar="SECONDS",
    help="The most time to spend simulating, where timed runs cannot tell. 0 turns that off.",
)
@click.option(
    "--profiles",
    type=_FOLDER,
    metavar="FOLDER",
    help="PROGRAM is a test runner, such as ctest, that leaves profiles in this folder.",
)
@click.option("--aslr", is_flag=True, help="Leave addresses random, although counts may vary.")
@click.option("--keep", type=_FOLDER, metavar="FOLDER", help="Store both sides' profiles here.")
@stderr_option
@judging_options
@measuring_options
@click.argument("program", nargs=-1, required=True, metavar="PROGRAM [ARGS]...")
def command(
    base: str,
    build: str,
    repeat: int,
    no_early_stop: bool,
    simulate_budget: float,
    profiles: Path | None,
    aslr: bool,
    keep: Path | None,
    show_stderr: bool,
    program: tuple[str, ...],
    request: Request,
    **judging: Any,
) -> int:
    """Build a base revision and the working tree, run them in turns, and compare them."""
    judge = Judge(**judging)
    request = replace(request, command=list(program), no_aslr=not aslr, discard_output=True)
    request = replace(request, show_stderr=show_stderr)
    if profiles and (profiles.is_absolute() or ".." in profiles.parts):
        raise BadUsage(f"--profiles {profiles} is outside the build", "give a path below here")
    kept = [keep / (side if profiles else side + SUFFIX) for side in SIDES] if keep else []
    if taken := [path for path in kept if path.exists()]:
        raise BadUsage(f"{taken[0]} already exists", "remove it, or give --keep another folder")
    if keep:
        check_folder(next(folder for folder in (keep, *keep.parents) if folder.exists()))

    for notice in unread_input():  # a gate that had no work would pass whatever the change
        raise BadUsage("the file on the standard input would reach no run", notice.remedy)

    stop_early = not (no_early_stop or profiles)
    setup = Setup(base, build, request, repeat, profiles, simulate_budget, stop_early)
    with without_blas_threads():
        import scipy.special  # noqa: F401  (now, since its threads would disturb the runs)
    with gate(setup, judge.policy, announce) as (decision, paths):
        try:
            return judge.report(decision)
        finally:
            _keep(paths, kept)


def _keep(paths: Sequence[Path], copies: Sequence[Path]) -> None:
    """Copy both sides' profiles or neither, since one alone would only block the next try."""
    with ExitStack() as drafts:
        for path, copy in zip(paths, copies, strict=False):
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts.enter_context(replacing(copy))
            if path.is_dir():
                shutil.copytree(path, draft)
            else:
                shutil.copyfile(path, draft)
                if simulation_of(path).exists():
                    shutil.copyfile(
                        simulation_of(path), drafts.enter_context(replacing(simulation_of(copy)))
                    )
