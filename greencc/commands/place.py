from pathlib import Path

import click

from greencc.analysis.places import places_text, recorded_places
from greencc.base.words import printable
from greencc.commands.options import PATH
from greencc.commands.output import check_writable, protect_inputs, report_file
from greencc.profile.folder import newest
from greencc.profile.store import read_profile
from greencc.reports.view import view


@click.command("place")
@click.argument("path", metavar="[PROFILE]", required=False, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    default="greencc-places.txt",
    help="Write to this file. Default: greencc-places.txt.",
)
def command(path: Path | None, output: Path) -> None:
    """Make the next build's counters cheaper, by a recorded run's counts."""
    path = path or newest()
    check_writable(output)
    protect_inputs(output, [path], "the profile itself")
    functions = recorded_places(view(read_profile(path)).run)
    with report_file(output) as file:
        file.write(places_text(functions))
    if output.is_file():
        wrote = f"Wrote {output}."
        click.echo(printable(f"{wrote} Build again with GREENCC_PLACES={output.absolute()}"))
