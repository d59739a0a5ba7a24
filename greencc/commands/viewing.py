"""The options with which `report`, `annotate` and `advise` choose a view of a profile."""

from collections.abc import Callable, Collection
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from greencc.base.notices import warn
from greencc.commands.options import options, seconds
from greencc.commands.output import output_option, protect_inputs
from greencc.profile.folder import newer_here, newest
from greencc.profile.model import TABLES
from greencc.profile.selection import Selection
from greencc.profile.store import read_profile
from greencc.reports.view import View, view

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
    if not path:
        path = newest()
        if later := newer_here(path):
            warn(f"This is {path}. To see {later}, which is newer, name it.")
    if selection:
        tables = [name for name in TABLES if name in tables or name == "timeline"]
    shown = view(read_profile(path, tables), domain, per, selection)
    protect_inputs(output, [path], "the profile itself")
    return shown
