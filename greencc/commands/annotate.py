from pathlib import Path

import click

from greencc.commands.options import count_option
from greencc.commands.output import report_file
from greencc.commands.viewing import open_view, part_options, view_options
from greencc.profile.selection import Selection
from greencc.reports.annotated import Annotator
from greencc.reports.source import SourceTree
from greencc.reports.subject import find_subject
from greencc.reports.terminal import Page


@click.command("annotate")
@click.argument("words", metavar="[PROFILE] FUNCTION_OR_FILE", nargs=-1, required=True)
@click.option(
    "--assembly/--no-assembly",
    default=None,
    help="Show machine code too. Default: for a function, but not for a file.",
)
@count_option(
    "--context", least=0, default=3, help="Show N lines around those that ran. Default: 3."
)
@part_options
@view_options
def command(
    words: tuple[str, ...],
    assembly: bool | None,
    context: int,
    domain: str | None,
    per: str | None,
    source_dir: Path | None,
    output: Path | None,
    selection: Selection,
) -> None:
    """Show source and assembly with joules and counts in the margin."""
    *paths, name = words
    if len(paths) > 1 or not name or (not paths and name.endswith(".greencc")):
        raise click.UsageError("Name one function or file, after the profile if there is one.")
    shown = open_view(Path(paths[0]) if paths else None, domain, per, output, selection)
    subject = find_subject(shown.run, name)
    if assembly is None:
        assembly = not isinstance(subject, str)
    tree = SourceTree(shown.run, source_dir)
    with report_file(output) as file:
        Annotator(Page(file), shown, tree, context, assembly).show(subject)
