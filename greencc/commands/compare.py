import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from greencc.analysis.compare.comparison import FEWEST_REPEATS, METRICS, compare, stopping_rule
from greencc.analysis.compare.lines import shared_library_warnings, split_lines
from greencc.base.cleanup import stop_status
from greencc.base.errors import BadUsage, Failed
from greencc.base.notices import Notice, warn
from greencc.base.statistics import Looks
from greencc.commands.measuring import (
    alpha_option,
    early_stop_option,
    measuring_options,
    stderr_option,
    unread_input,
)
from greencc.commands.options import FILE, PATH, count_option, format_option, seconds
from greencc.commands.output import check_folder, check_writable, report_file
from greencc.commands.progress import counting
from greencc.measure.basis import MeterLost
from greencc.measure.series import Procedure, Trial, run_series
from greencc.record.recording import Recording
from greencc.reports.as_csv import render_csv
from greencc.reports.comparison import render_json, show_comparison, trial_rows
from greencc.reports.comparison_plot import write_plot
from greencc.reports.export import Export
from greencc.reports.plots import check_plot_path
from greencc.reports.terminal import Page
from greencc.tracers.request import Request, Tracing


@click.command("compare", context_settings={"show_default": True})
@click.argument("lines", nargs=-1, metavar="'COMMAND A' 'COMMAND B'...")
@count_option(
    "--repeat", least=FEWEST_REPEATS, default=20, help="Measure each command N times at most."
)
@early_stop_option
@count_option("--warmup", least=0, default=1, help="Drop N runs of each.")
@click.option(
    "--cooldown",
    type=seconds,
    default=0,
    metavar="SECONDS",
    help="Wait this long before every run.",
)
@click.option("--prepare", metavar="COMMAND", help="Run this, unmeasured, before every run.")
@alpha_option
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="total",
    help="What the verdict is on: total energy, the program's part of it, wall time or CPU time.",
)
@stderr_option
@measuring_options
@format_option("text", "json", "csv", help="json and csv hold every run.")
@click.option("-o", "--output", type=FILE, help="Write to this file.")
@click.option("--plot", type=FILE, help="Draw the runs in a .png or .svg file.")
@click.option(
    "--export", type=PATH, metavar="FOLDER", help="Write every repeat and reading as CSV."
)
def command(
    lines: tuple[str, ...],
    repeat: int,
    no_early_stop: bool,
    show_stderr: bool,
    warmup: int,
    cooldown: float,
    prepare: str | None,
    alpha: float,
    metric: str,
    form: str,
    output: Path | None,
    plot: Path | None,
    export: Path | None,
    request: Request,
) -> int:
    """Run commands in turn, and say whether each differs from the first."""
    if len(lines) < 2:
        raise click.UsageError("Name two commands or more, each in quotes.")
    for line in lines:
        if os.path.isfile(line) and not os.access(line, os.X_OK):
            remedy = "put each command in quotes with its arguments, or make it executable"
            raise BadUsage(f"cannot run {line}, which is not a program", remedy)
    check_plot_path(plot)
    check_writable(output, plot)
    request = replace(request, tracer=Tracing.NONE, discard_output=True, show_stderr=show_stderr)
    requests = [replace(request, command=words) for words in split_lines(lines)]
    procedure = Procedure(repeat, warmup, cooldown, prepare)
    evidence = Export(export) if export else None
    if export:
        check_folder(export)
    planned = repeat * len(lines)
    looks = None if no_early_stop else Looks(repeat)
    trials: list[Trial] = []
    is_clear = stopping_rule(trials, len(lines), alpha, METRICS[metric], looks)
    status = _collect(trials, requests, procedure, evidence, is_clear)

    if not _are_enough(trials, len(lines)):
        raise Failed(
            f"interrupted before each command had {FEWEST_REPEATS} runs",
            "let it run for longer",
            status,
        )
    comparison = compare(lines, trials, alpha, METRICS[metric], looks)
    comparison.warnings.extend([*unread_input(), *shared_library_warnings(lines)])
    if len(trials) < planned and not comparison.stopped_early:
        comparison.warnings.append(
            Notice("interrupted", f"Interrupted after {len(trials)} of {planned} runs")
        )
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


def _collect(
    trials: list[Trial],
    requests: list[Request],
    procedure: Procedure,
    export: Export | None,
    is_clear: Callable[[int], bool] | None,
) -> int:
    """Add to `trials` until the series ends or is stopped, and return the exit status."""

    def take(trial: Trial, recording: Recording) -> None:
        if export:
            export.add_readings(trial.number, recording)
        trials.append(trial)
        progress(trial.number)

    try:
        with counting(len(requests) * procedure.repeats) as progress:
            return run_series(requests, procedure, take, is_clear=is_clear)
    except KeyboardInterrupt as stop:
        return stop_status(stop)
    except MeterLost as lost:
        if not _are_enough(trials, len(requests)):
            raise
        warn(lost)
        return lost.status


def _are_enough(trials: list[Trial], commands: int) -> bool:
    runs = Counter(trial.command for trial in trials)
    return all(runs[index] >= FEWEST_REPEATS for index in range(commands))
