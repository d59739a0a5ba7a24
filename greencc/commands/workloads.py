"""What `dataset` and `validate` share: profiles that are named, and those of the workloads."""

from dataclasses import replace
from pathlib import Path

import click

from greencc.commands.measuring import measuring_options, tracing
from greencc.commands.options import PATH, options
from greencc.commands.progress import counting
from greencc.measure.samples import build_workloads
from greencc.measure.series import measure
from greencc.profile.model import Profile
from greencc.tracers.request import Request, Tracing

profile_options = options(
    click.argument("paths", nargs=-1, metavar="[PROFILE]...", type=PATH),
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
)


def record_workloads(
    request: Request, tracer: str, scale: float, folder: Path
) -> dict[str, Profile]:
    # A tracer that sees every block needs no probes, which would change the code.
    built = build_workloads(folder, scale, probes=tracer not in (Tracing.PT, Tracing.VALGRIND))
    requests = [replace(request, command=c, tracer=tracing(tracer)) for c in built.values()]
    with counting(len(built), "Recording the workloads: ") as progress:
        profiles = measure(requests, 1, progress)
    return {name: its[0] for name, its in zip(built, profiles, strict=True)}
