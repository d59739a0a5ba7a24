"""The options that every command which measures a program shares."""

import math
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

import click

from greencc.base.errors import BadUsage
from greencc.base.notices import Notice
from greencc.base.statistics import ALPHA
from greencc.commands.options import count_option, options
from greencc.meters.choice import METERS
from greencc.record.topology import PLACEMENTS, choose_cpus, read_topology
from greencc.tracers.request import Request, Tracing

_options = options(
    click.option(
        "--meter",
        default="auto",
        metavar="NAME",
        help=f"Where energy comes from: auto, {', '.join(METERS)}, csv:FILE, events, model, "
        "model:dedicated or model:shared.",
    ),
    click.option("--require-measured", is_flag=True, help="Refuse to fall back to a model."),
    click.option("--idle", metavar="WATTS|none", help="Use this idle power, not a baseline."),
    count_option("--cpus", help="Run on N CPUs."),
    click.option(
        "--placement",
        type=click.Choice(PLACEMENTS),
        help="With --cpus: take the sockets in turn, or fill one first (the default).",
    ),
)


def measuring_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add the options, and give the command their `request` in their place."""

    @wraps(command)
    def with_request(
        meter: str, require_measured: bool, idle: str | None, cpus: int, placement: str, **rest: Any
    ) -> int | None:
        if placement and not cpus:
            raise BadUsage("--placement needs the number of CPUs", "add --cpus N")
        request = Request(meter=meter, require_measured=require_measured, idle_watts=_watts(idle))
        if cpus:
            usable = read_topology(), os.sched_getaffinity(0)
            request = replace(request, cpus=choose_cpus(cpus, placement or "sequential", *usable))
        return command(request=request, **rest)

    return _options(with_request)


def _watts(text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        watts = 0.0 if text.lower() == "none" else float(text.removesuffix("W"))
        if 0 <= watts < math.inf:
            return watts
    raise BadUsage(f"--idle {text} is not a power", "give watts, such as 12.5, or none")


def tracing(name: str) -> Tracing | None:
    return None if name == "auto" else Tracing(name)


def _probability(_: click.Context, __: click.Parameter, alpha: float) -> float:
    if not 0 < alpha < 1:
        raise BadUsage(f"--alpha {alpha:g} is not a probability", "give one such as 0.01")
    return alpha


alpha_option = click.option(
    "--alpha",
    default=ALPHA,
    callback=_probability,
    metavar="P",
    help="The accepted chance of a false verdict.",
)

early_stop_option = click.option(
    "--no-early-stop", is_flag=True, help="Make every run, although the answer is clear."
)


def unread_input() -> list[Notice]:
    """Return a warning if a file was redirected to greencc, since a series has no input."""
    with suppress(OSError):
        found = os.fstat(0)
        # A shell that reads its script from the standard input has moved past the start.
        if stat.S_ISREG(found.st_mode) and found.st_size and not os.lseek(0, 0, os.SEEK_CUR):
            cause = "The file on the standard input reaches no run, so they may have had no work"
            remedy = "name it as an argument, or redirect it inside the command: sh -c 'app < FILE'"
            return [Notice("input-unread", cause, remedy)]
    return []


stderr_option = click.option(
    "--show-stderr", is_flag=True, help="Show the program's stderr, even if it does not fail."
)
