from collections.abc import Callable, Collection
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from greencc.base.errors import BadUsage
from greencc.base.notices import warn
from greencc.commands.options import PATH, count_option, format_option, options, seconds
from greencc.commands.output import output_option, protect_inputs, report_file
from greencc.profile.folder import newest
from greencc.profile.model import TABLES
from greencc.profile.selection import Selection
from greencc.profile.store import read_profile
from greencc.reports.footprint import Rates
from greencc.reports.formats import BRIEF_ROWS, FORMATS, Report
from greencc.reports.listings import LISTINGS
from greencc.reports.view import View, view

_SHOW_WARNINGS = ("text", "json", "markdown", "html")
"""For the other formats, the warnings on a part go to the standard error."""

_part_options = options(
    click.option(
        "--from", "from_seconds", type=seconds, metavar="S", help="Leave out the first S seconds."
    ),
    click.option(
        "--to", "to_seconds", type=seconds, metavar="S", help="Leave out what came after second S."
    ),
    click.option(
        "--thread",
        "threads",
        multiple=True,
        metavar="TID",
        help="Show only this thread, by id or name. May be repeated.",
    ),
    click.option(
        "--region",
        "regions",
        multiple=True,
        metavar="NAME",
        help="Show only this region, with those inside it. May be repeated.",
    ),
)


def part_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose a part of a run. The command gets them as one `selection`."""

    @wraps(command)
    def gathering(**values: Any) -> None:
        chosen = {field.name: values.pop(field.name) for field in fields(Selection)}
        command(selection=Selection(**chosen), **values)

    return _part_options(gathering)


# `annotate` has these options too.
view_options = options(
    click.option("--domain", metavar="D", help="Apportion one domain: package, cores, dram..."),
    click.option(
        "--per", metavar="FUNCTION|REGION|N", help="Divide by calls, entries or a number."
    ),
    click.option(
        "--source-dir",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Where the source is, if it has moved since the run.",
    ),
    output_option,
)


def open_view(
    path: Path | None,
    domain: str | None,
    per: str | None,
    output: Path | None,
    selection: Selection,
    tables: Collection[str] = TABLES,
) -> View:
    path = path or newest()
    if selection:
        tables = [name for name in TABLES if name in tables or name == "timeline"]
    shown = view(read_profile(path, tables), domain, per, selection)
    protect_inputs(output, [path], "the profile itself")
    return shown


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
