import sys
from pathlib import Path

import click

from greencc.commands.options import PATH
from greencc.commands.output import check_profile_path, protect_inputs
from greencc.profile.ranks.job import as_ranks
from greencc.profile.ranks.merge import merge
from greencc.profile.store import read_profile, write_profile
from greencc.reports.as_text import show_profile
from greencc.reports.terminal import Page
from greencc.reports.view import view

_SUMMARY_ROWS = 32


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, metavar="PROFILE...", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="Store the merged profile here.")
def command(paths: tuple[Path, ...], output: Path) -> None:
    """Make one profile of a job's ranks, with each node's meter counted once."""
    profiles = [(path, read_profile(path)) for path in paths]
    check_profile_path(output)
    protect_inputs(output, paths, "one of the profiles to merge")
    merged = merge(as_ranks(profiles))
    write_profile(merged, output)
    show_profile(Page(sys.stdout), view(merged), "rank", _SUMMARY_ROWS)
