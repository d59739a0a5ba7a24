import math
import shutil
import sys
from contextlib import suppress
from dataclasses import asdict

import click

from greencc.analysis.watch.frames import Frame, frames
from greencc.base.notices import Notice, warn
from greencc.base.words import quantity
from greencc.commands.options import format_option
from greencc.reports.schema import json_text
from greencc.reports.terminal import Page

_LINES_BESIDE_ROWS = 7


@click.command("watch", context_settings={"show_default": True})
@click.argument("pid", type=click.IntRange(1, 2**22))
@click.option(
    "--meter", default="auto", metavar="NAME", help="Where energy comes from, as for run."
)
@click.option(
    "--idle", type=click.FloatRange(0, 1e6), metavar="WATTS", help="Idle power to take off."
)
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    default=1.0,
    metavar="SECONDS",
    help="The time between updates.",
)
@click.option(
    "-n", "--count", type=click.IntRange(1, 2**31), metavar="N", help="Stop after N updates."
)
@format_option("text", "json", help="json: one object a line.")
def command(
    pid: int, meter: str, idle: float | None, interval: float, count: int | None, form: str
) -> None:
    """Show the watts of each thread of a running process and its children."""
    if math.isnan(interval + (idle or 0)):
        raise click.BadParameter("--interval and --idle take numbers.")
    warnings: list[Notice] = []
    shown = 0
    with suppress(KeyboardInterrupt):
        for frame in frames(pid, meter, idle, interval, count, warnings):
            shown = len(warnings)
            if form == "json":
                click.echo(json_text(asdict(frame) | {"warnings": warnings}, indent=None))
            else:
                _show(pid, frame, warnings)
    for warning in warnings[shown:]:
        warn(warning)


def _show(pid: int, frame: Frame, warnings: list[Notice]) -> None:
    page, threads = Page(sys.stdout), frame.threads
    if sys.stdout.isatty():
        click.clear()
        room = shutil.get_terminal_size().lines - _LINES_BESIDE_ROWS - 2 * len(warnings)
        threads = threads[: max(room, 1)]
    page.say(
        (f"Process {pid}: {quantity(frame.watts, 'W')}", "bold"),
        f", {quantity(frame.joules, 'J')} in {frame.seconds:.1f} s",
    )
    page.say((frame.about, "dim"))
    if frame.domain_watts:
        readings = (f"{name} {quantity(watts, 'W')}" for name, watts in frame.domain_watts.items())
        page.say((f"Whole machine: {', '.join(readings)}", "dim"))
    rows = []
    for thread in threads:
        figures = quantity(thread.watts, "W"), f"{thread.cpus:.0%}", quantity(thread.joules, "J")
        rows.append([*figures, thread.name, f"{thread.pid}/{thread.tid or '-'}"])
    page.listing(["Power", "CPU", "Energy", "Thread", "pid/tid"], rows, [t.watts for t in threads])
    page.warn(warnings)
    page.say()
