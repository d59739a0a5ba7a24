"""The options that every command which measures a program shares."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from greencc.base.errors import BadUsage
from greencc.meters.choice import METERS
from greencc.record.request import Request
from greencc.record.topology import PLACEMENTS, choose_cpus, read_topology

_Command = TypeVar("_Command", bound=Callable[..., Any])

_OPTIONS = [
    click.option(
        "--meter",
        default="auto",
        metavar="NAME",
        help=f"Where energy comes from: auto, {', '.join(METERS)}, csv:FILE, events or model.",
    ),
    click.option("--require-measured", is_flag=True, help="Refuse to fall back to a model."),
    click.option("--idle", metavar="WATTS|none", help="Use this idle power, not a baseline."),
    click.option("--cpus", type=click.IntRange(min=1), metavar="N", help="Run on N CPUs."),
    click.option(
        "--placement",
        type=click.Choice(PLACEMENTS),
        help="With --cpus: take the sockets in turn, or fill one first (the default).",
    ),
]


def measuring_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def base_request(
    meter: str, require_measured: bool, idle: str | None, cpus: int | None, placement: str | None
) -> Request:
    if placement and not cpus:
        raise BadUsage("--placement needs the number of CPUs", "add --cpus N")
    chosen = None
    if cpus:
        allowed = os.sched_getaffinity(0)
        chosen = choose_cpus(cpus, placement or "sequential", read_topology(), allowed)
    return Request(
        meter=meter, require_measured=require_measured, idle_watts=_watts(idle), cpus=chosen
    )


def _watts(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        watts = 0.0 if text.lower() == "none" else float(text.removesuffix("W"))
    except ValueError:
        watts = math.nan
    if not 0 <= watts < math.inf:
        raise BadUsage(f"--idle {text} is not a power", "give watts, such as 12.5, or none")
    return watts


def seconds(value: str | float) -> float:
    """An option's type."""
    with suppress(ValueError):
        if 0 <= (number := float(str(value).removesuffix("s"))) < 1e9:
            return number
    raise ValueError(f"{value} is not a number of seconds.")
