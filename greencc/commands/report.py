from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from greencc.base.errors import BadUsage
from greencc.base.notices import warn
from greencc.commands.options import PATH, count_option, format_option
from greencc.commands.output import report_file
from greencc.commands.viewing import open_view, part_options, view_options
from greencc.profile.selection import Selection
from greencc.reports.footprint import Rates
from greencc.reports.formats import BRIEF_ROWS, FORMATS, Report
from greencc.reports.listings import LISTINGS

_SHOW_WARNINGS = ("text", "json", "markdown", "html")
"""For the other formats, the warnings on a part go to the standard error."""


@click.command("report")
@click.argument("path", metavar="[PROFILE]", required=False, type=PATH)
@click.option("--by", type=click.Choice(list(LISTINGS)), default="function", help="What a row is.")
@format_option(*FORMATS)
@click.option("--function", metavar="TEXT", help="Show only rows with this in a name.")
@count_option(
    "--top",
    least=0,
    help=f"Show the N costliest rows, or 0 for all. Default: {BRIEF_ROWS} in text and Markdown.",
)
@click.option("--grid-intensity", type=float, metavar="G_PER_KWH", help="Add grams of CO2e.")
@click.option("--price", type=float, metavar="PER_KWH", help="Add the cost, in your currency.")
@click.option("--no-source", is_flag=True, help="Keep source text out of the HTML.")
@part_options
@view_options
def command(
    path: Path | None,
    by: str,
    form: str,
    function: str | None,
    top: int | None,
    grid_intensity: float | None,
    price: float | None,
    domain: str | None,
    per: str | None,
    output: Path | None,
    selection: Selection,
    **choices: Any,
) -> None:
    """Show a stored profile: the newest under .greencc/, unless one is named."""
    _check_options(form)
    chosen, rates = FORMATS[form], Rates(grid_intensity, price)
    shown = open_view(path, domain, per, output, selection, chosen.tables_for(by))
    shown = replace(shown, function=function)
    top = chosen.top if top is None else top or None
    with report_file(output) as file:
        chosen.write(file, Report(shown, by, top, rates, **choices))
    if form not in _SHOW_WARNINGS:
        for notice in shown.profile.warnings:
            if notice not in shown.whole.profile.warnings:
                warn(notice)


def _check_options(form: str) -> None:
    """Refuse an option that only other formats use."""
    context = click.get_current_context()
    for name in (name for row in FORMATS.values() for name in row.options):
        users = [other for other, row in FORMATS.items() if name in row.options]
        if form not in users and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise BadUsage(
                f"--{name.replace('_', '-')} does nothing in {form}",
                f"leave it out, or use --format {'|'.join(users)}",
            )
