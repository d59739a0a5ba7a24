from pathlib import Path

import click

from greencc.analysis.advice.in_part import advise_on_part
from greencc.analysis.advice.ranking import advise
from greencc.analysis.advice.remarks import DATABASE, add_reasons
from greencc.attribute.sources import is_as_recorded
from greencc.base.notices import Notice
from greencc.base.words import listed
from greencc.commands.options import PATH, format_option
from greencc.commands.output import output_option, report_file
from greencc.commands.viewing import open_view, part_options
from greencc.profile.selection import Selection
from greencc.reports.findings import DOCUMENTS, show_findings
from greencc.reports.formats import write_document
from greencc.reports.terminal import Page


@click.command("advise")
@click.argument("path", metavar="[PROFILE]", required=False, type=PATH)
@format_option("text", *DOCUMENTS)
@click.option(
    "-p",
    "build_folder",
    metavar="BUILD_DIR",
    type=PATH,
    help=f"Where {DATABASE} is, to ask clang about a loop. Default: above the binary.",
)
@part_options
@output_option
def command(
    path: Path | None,
    form: str,
    build_folder: Path | None,
    output: Path | None,
    selection: Selection,
) -> None:
    """Say what to change: findings on your lines, ranked by the joules at stake."""
    shown = open_view(path, None, None, output, selection)
    if shown.part:
        advice = advise_on_part(shown.profile, shown.whole.run, shown.run)
    else:
        advice = advise(shown.profile, shown.run)
    add_reasons(advice, build_folder)
    files = {finding.place.file for _, finding in advice.findings}
    if stale := [s.path for s in shown.run.sources if s.path in files and not is_as_recorded(s)]:
        cause = f"Line numbers are those of the build, and {listed(stale)} changed or moved since"
        advice.notices.append(Notice("source-changed", cause, "Rebuild, and run it again"))
    with report_file(output) as file:
        if form == "text":
            show_findings(Page(file), advice, shown)
        else:
            write_document(file, DOCUMENTS[form](advice, shown))
