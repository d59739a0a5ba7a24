from pathlib import Path

import click

from greencc.analysis.places import places_text, recorded_places
from greencc.base.words import printable
from greencc.commands.options import PATH
from greencc.commands.output import check_writable, report_file
from greencc.commands.report import open_view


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
    check_writable(output)
    functions = recorded_places(open_view(path, None, None, output).run)
    with report_file(output) as file:
        file.write(places_text(functions))
    if output.is_file():
        wrote = f"Wrote {output}."
        click.echo(printable(f"{wrote} Build again with GREENCC_PLACES={output.absolute()}"))
