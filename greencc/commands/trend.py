from pathlib import Path

import click

from greencc.analysis.gate.policy import percentage
from greencc.analysis.trend.history import Settings, find_trend
from greencc.analysis.trend.readings import Figure, profiles_by_test
from greencc.base.errors import BadUsage, GreenccError
from greencc.base.notices import warn
from greencc.base.processes import without_blas_threads
from greencc.base.words import printable
from greencc.commands.options import FILE, PATH, format_option
from greencc.commands.output import check_writable, output_option, protect_inputs, report_file
from greencc.reports.plots import check_plot_path
from greencc.reports.trend import FORMATS, write_plot


@click.command("trend", context_settings={"show_default": True})
@click.argument("profiles", nargs=-1, required=True, type=PATH)
@click.option("--min-change", default="2%", metavar="N%", help="The least step or creep to name.")
@click.option(
    "--figure",
    type=click.Choice([figure.value for figure in Figure]),
    help="What to follow. By default, the first of these that all of a test's profiles have.",
)
@click.option("--per", metavar="FUNCTION|REGION", help="Follow energy per call or per entry.")
@click.option(
    "--allow-mismatch", is_flag=True, help="Join profiles that differ, and keep failed runs."
)
@format_option(*FORMATS, help="Of the table.")
@click.option("--plot", type=FILE, help="Draw the history in this .png or .svg file.")
@output_option
def command(
    profiles: tuple[Path, ...],
    min_change: str,
    figure: str | None,
    per: str | None,
    allow_mismatch: bool,
    form: str,
    plot: Path | None,
    output: Path | None,
) -> int:
    """Show energy over commits, and name where it stepped or crept."""
    try:
        least = percentage(min_change)
    except GreenccError as error:
        raise error.within("--min-change ") from None
    if not least:
        raise BadUsage(f"--min-change {min_change} would name every commit", "give one such as 1%")
    check_plot_path(plot)
    check_writable(output, plot)
    for files in profiles_by_test(profiles).values():
        protect_inputs(output, files, "one of the profiles")
    settings = Settings(least, Figure(figure) if figure else None, per, allow_mismatch)
    with without_blas_threads():
        trend = find_trend(profiles, settings)
        with report_file(output) as file:
            FORMATS[form](file, trend)
        for warning in trend.warnings if form == "csv" else ():  # its rows have no place for them
            warn(printable(warning))
        if plot:
            write_plot(trend, plot)
    return 0
