import signal
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from greencc.analysis.compare.comparison import FEWEST_REPEATS, METRICS, compare
from greencc.analysis.compare.lines import split_lines
from greencc.analysis.compare.runner import Procedure, Trial, interleave
from greencc.base.cleanup import Stopped
from greencc.base.errors import BadUsage, Failed, GreenccError
from greencc.commands.destinations import check_folder, check_writable
from greencc.commands.measuring import base_request, measuring_options, seconds
from greencc.commands.output import report_file
from greencc.reports.as_csv import render_csv
from greencc.reports.comparison import render_json, show_comparison, trial_rows
from greencc.reports.comparison_plot import SUFFIXES, write_plot
from greencc.reports.export import Export
from greencc.reports.terminal import Page

_PATH = click.Path(path_type=Path)
_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command("compare", context_settings={"show_default": True})
@click.argument("lines", nargs=-1, metavar="'COMMAND A' 'COMMAND B'...")
@click.option(
    "--repeat",
    type=click.IntRange(min=FEWEST_REPEATS),
    default=20,
    metavar="N",
    help="Measure each command N times.",
)
@click.option(
    "--warmup", type=click.IntRange(min=0), default=1, metavar="N", help="Drop N runs of each."
)
@click.option(
    "--cooldown",
    type=seconds,
    default=0,
    metavar="SECONDS",
    help="Wait this long before every run.",
)
@click.option("--prepare", metavar="COMMAND", help="Run this, unmeasured, before every run.")
@click.option(
    "--alpha", type=float, default=0.01, metavar="P", help="The accepted chance of a false verdict."
)
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="total",
    help="What the verdict is on: total energy, the program's part of it, wall time or CPU time.",
)
@measuring_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    help="json and csv hold every run.",
)
@click.option("-o", "--output", type=_FILE, help="Write to this file.")
@click.option("--plot", type=_FILE, help="Draw the runs in a .png or .svg file.")
@click.option(
    "--export", type=_PATH, metavar="FOLDER", help="Write every repeat and reading as CSV."
)
def command(
    lines: tuple[str, ...],
    repeat: int,
    warmup: int,
    cooldown: float,
    prepare: str | None,
    alpha: float,
    metric: str,
    form: str,
    output: Path | None,
    plot: Path | None,
    export: Path | None,
    **measuring: Any,
) -> int:
    """Run commands in turn, and say whether each differs from the first."""
    _check_usage(lines, alpha, output, plot)
    request = replace(base_request(**measuring), tracer="none", discard_output=True)
    commands, procedure = split_lines(lines), Procedure(repeat, warmup, cooldown, prepare)
    keep = Export(export).add_readings if export else None
    if export:
        check_folder(export)
    planned = repeat * len(lines)
    trials, status = _collect(interleave(request, commands, procedure, keep), planned)

    runs = Counter(trial.command for trial in trials)
    if any(runs[index] < FEWEST_REPEATS for index in range(len(lines))):
        raise Failed(
            f"interrupted before each command had {FEWEST_REPEATS} runs",
            "let it run for longer",
            status,
        )
    comparison = compare(lines, trials, alpha, METRICS[metric])
    if len(trials) < planned:
        comparison.warnings.append(f"Interrupted after {len(trials)} of {planned} runs.")
    rows = trial_rows(lines, trials)
    table = render_csv(rows, trials[0].profile.basis)
    with report_file(output) as file:
        if form == "text":
            show_comparison(Page(file), comparison)
        else:
            file.write(table if form == "csv" else render_json(comparison, procedure, rows))
    if form == "csv":
        Page(sys.stderr).warn(comparison.warnings)
    if export:
        with report_file(export / "repeats.csv") as file:
            file.write(table)
    if plot:
        write_plot(comparison, plot)
    return status


def _collect(coming: Iterator[Trial], planned: int) -> tuple[list[Trial], int]:
    """All the trials, or those before a signal to stop; and the exit status."""

    def show(progress: str) -> None:
        if sys.stderr and sys.stderr.isatty():
            print(f"\r\033[K{progress}", end="", file=sys.stderr, flush=True)

    trials = []
    try:
        for trial in coming:
            trials.append(trial)
            show(f"{trial.number} of {planned} runs\r")
    except KeyboardInterrupt as stop:
        return trials, 128 + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
    except GreenccError as error:  # 126 and 127 are for `run`, which stands in for its program
        raise GreenccError(str(error)) from error
    finally:
        show("")
    return trials, 0


def _check_usage(
    lines: tuple[str, ...], alpha: float, output: Path | None, plot: Path | None
) -> None:
    """Find out now, and not after the last run."""
    if len(lines) < 2:
        raise click.UsageError("Name two commands or more, each in quotes.")
    if not 0 < alpha < 1:
        raise BadUsage(f"--alpha {alpha:g} is not a probability", "give one such as 0.01")
    if plot and plot.suffix.lower() not in SUFFIXES:
        raise BadUsage(f"cannot draw {plot}", f"end its name with {' or '.join(SUFFIXES)}")
    check_writable(output, plot)
