"""What `dataset` and `validate` share: profiles that are named, and those of the workloads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from greencc.analysis.dataset.workloads import build_workloads, run_quietly
from greencc.commands.measuring import measuring_options
from greencc.commands.progress import with_progress
from greencc.profile.model import Profile
from greencc.record.request import Request

_Command = TypeVar("_Command", bound=Callable[..., Any])

_OPTIONS = [
    click.argument("paths", nargs=-1, metavar="[PROFILE]...", type=click.Path(path_type=Path)),
    click.option("--workloads", is_flag=True, help="Build and record the shipped workloads."),
    click.option(
        "--scale",
        type=click.FloatRange(0.01, 1000),
        default=1.0,
        metavar="FACTOR",
        help="Multiply the work of each shipped program by this.",
    ),
    click.option(
        "--tracer",
        type=click.Choice(["auto", "pt", "sample", "valgrind"]),
        default="auto",
        help="For the workloads. pt and valgrind count library blocks too.",
    ),
    measuring_options,
]


def profile_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def record_workloads(
    request: Request, tracer: str, scale: float, folder: Path
) -> Iterator[tuple[str, Profile]]:
    # A tracer that sees every block needs no probes, which would change the code.
    built = build_workloads(folder, scale, probes=tracer not in ("pt", "valgrind"))
    for name, command in with_progress(built, "Recording the workloads"):
        yield name, run_quietly(replace(request, tracer=tracer), command)
