from collections.abc import Callable, Collection
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path

import click
from click.core import ParameterSource

from greencc.base.errors import BadUsage
from greencc.commands.output import protect_inputs, report_file
from greencc.profile.folder import newest
from greencc.profile.store import TABLES, read_profile
from greencc.reports.as_callgrind import render_callgrind
from greencc.reports.as_csv import render_csv
from greencc.reports.as_json import render_json
from greencc.reports.as_markdown import render_markdown
from greencc.reports.as_stacks import render_folded, render_speedscope
from greencc.reports.as_text import show_profile
from greencc.reports.footprint import Rates, footprint_lines
from greencc.reports.listings import LARGE_TABLES, LISTINGS
from greencc.reports.source import SourceTree
from greencc.reports.terminal import Page
from greencc.reports.view import View, view

_TEXT_ROWS = 30
_EXPORTS = {"callgrind": render_callgrind, "speedscope": render_speedscope, "folded": render_folded}
_LISTS = ("text", "json", "csv", "markdown")
_DOCUMENTS = ("text", "json", "markdown", "html")
# The options that only some formats have a use for.
_FORMATS_OF = {
    "function": _LISTS,
    "top": _LISTS,
    "grid_intensity": _DOCUMENTS,
    "price": _DOCUMENTS,
    "source_dir": ("html",),
    "no_source": ("html",),
}


def view_options(function: Callable[..., None]) -> Callable[..., None]:
    """Those that `annotate` has too."""
    options = [
        click.option("--domain", metavar="D", help="Apportion one domain: package, cores, dram..."),
        click.option(
            "--per", metavar="FUNCTION|REGION|N", help="Divide by calls, entries or a number."
        ),
        click.option(
            "--source-dir",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="Where the source is, if it has moved since the run.",
        ),
        click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def open_view(
    path: Path | None,
    domain: str | None,
    per: str | None,
    output: Path | None,
    tables: Collection[str] = TABLES,
) -> View:
    path = path or newest()
    shown = view(read_profile(path, tables), domain, per)
    protect_inputs(output, [path], "the profile itself")
    return shown


@click.command("report")
@click.argument("path", metavar="[PROFILE]", required=False, type=click.Path(path_type=Path))
@click.option("--by", type=click.Choice(list(LISTINGS)), default="function", help="What a row is.")
@click.option("--format", "form", type=click.Choice([*_LISTS, "html", *_EXPORTS]), default="text")
@click.option("--function", metavar="TEXT", help="Show only rows with this in a name.")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Show the N costliest rows, or 0 for all. Default: {_TEXT_ROWS} in text and Markdown.",
)
@click.option("--grid-intensity", type=float, metavar="G_PER_KWH", help="Add grams of CO2e.")
@click.option("--price", type=float, metavar="PER_KWH", help="Add the cost, in your currency.")
@click.option("--no-source", is_flag=True, help="Keep source text out of the HTML.")
@view_options
def command(
    path: Path | None,
    by: str,
    form: str,
    function: str | None,
    top: int | None,
    grid_intensity: float | None,
    price: float | None,
    no_source: bool,
    domain: str | None,
    per: str | None,
    source_dir: Path | None,
    output: Path | None,
) -> None:
    """Show a stored profile: the newest under .greencc/, unless one is named."""
    _check_options(form)
    rates = Rates(grid_intensity, price)
    shown = replace(open_view(path, domain, per, output, _tables_for(form, by)), function=function)
    notes = footprint_lines(shown, rates)
    top = _TEXT_ROWS if top is None and form in ("text", "markdown") else top or None
    with report_file(output) as file:
        if form == "text":
            page = Page(file)
            show_profile(page, shown, by, top)
            for note in notes:
                page.say(note)
            return
        if form == "json":
            text = render_json(shown, top, rates)
        elif form == "csv":
            text = render_csv(LISTINGS[by].rows_of(shown)[:top], shown.profile.basis)
        elif form == "markdown":
            text = render_markdown(shown, by, top, notes)
        elif form == "html":
            from greencc.reports.html.page import render_html  # Jinja2 is slow to import

            tree = None if no_source else SourceTree(shown.run, source_dir)
            text = render_html(shown, by, tree, notes)
        else:
            text = _EXPORTS[form](shown)
        if isinstance(file, TextIOWrapper):
            file.reconfigure(encoding="utf-8")  # a document's encoding is not the terminal's
        file.write(text)


def _tables_for(form: str, by: str) -> list[str]:
    """Machine code is most of a profile, and many reports show none of it."""
    if form in ("json", "html", "callgrind"):
        return list(TABLES)
    return [name for name in TABLES if name not in LARGE_TABLES or name in LISTINGS[by].reads]


def _check_options(form: str) -> None:
    context = click.get_current_context()
    for name, formats in _FORMATS_OF.items():
        if form not in formats and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise BadUsage(
                f"--{name.replace('_', '-')} does nothing in {form}",
                f"leave it out, or use --format {'|'.join(formats)}",
            )
