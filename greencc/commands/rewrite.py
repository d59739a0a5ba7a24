import re
from collections import Counter
from pathlib import Path

import click

from greencc.commands.options import FILE, count_option
from greencc.commands.output import protect_inputs
from greencc.compdb.chainfile import DEFAULT_NAME, write_chains
from greencc.compdb.database import read_database
from greencc.compdb.make import database_from_make
from greencc.compdb.rewrite import rewrite
from greencc.driver.settings import Settings
from greencc.driver.toolchain import find_toolchain
from greencc.experiments.tune.inline.chain import with_search


class _LeavesOptionsToMake(click.Command):
    """After --make, only our own options are ours. Click would also find -o inside `-Cfolder`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--make" not in args:
            return super().parse_args(ctx, args)
        ours, theirs = [], []
        words = iter(args)
        for word in words:
            if word == "--":
                theirs += list(words)
            elif word in ("-o", "--output", "--inline-bytes"):
                ours += [word, next(words, "")]
            elif word in ("--make", "--help") or word.startswith(("--output=", "--inline-bytes=")):
                ours.append(word)
            else:
                theirs.append(word)
        return super().parse_args(ctx, [*ours, "--", *theirs])


@click.command("rewrite", cls=_LeavesOptionsToMake, context_settings={"show_default": True})
@click.argument("arguments", nargs=-1, metavar="DATABASE | --make [MAKE_ARGS]...")
@click.option("--make", is_flag=True, help="Take the commands from a dry run of make.")
@click.option("-o", "--output", type=FILE, default=DEFAULT_NAME, help="The chain file to write.")
@count_option(
    "--inline-bytes",
    help="In each opt step, inline as much as keeps the file's code within N bytes.",
)
def command(arguments: tuple[str, ...], make: bool, output: Path, inline_bytes: int | None) -> None:
    """Turn a compile_commands.json into steps that you can edit, for `exec` to run."""
    if not output.name:
        raise click.UsageError("-o needs a file name.")
    protect_inputs(output, _makefiles(arguments) if make else [], "a makefile")
    entries = database_from_make(arguments) if make else read_database(_database(arguments, output))
    units = rewrite(entries, find_toolchain(), Settings())
    if inline_bytes:
        units = [with_search(unit, inline_bytes) for unit in units]
    write_chains(output, units)
    routes = Counter(unit.route for unit in units)
    summary = ", ".join(f"{count} {route}" for route, count in routes.items()) or "no entries"
    click.echo(f"Wrote {output} ({summary}). Run it with `greencc exec {output}`.", err=True)


def _makefiles(arguments: tuple[str, ...]) -> list[Path]:
    """Every file that these arguments could lead make to read first."""
    words = [re.sub(r"^(-[fC]|--[\w-]+=)", "", word) for word in arguments]
    names = ["GNUmakefile", "makefile", "Makefile", *words]
    return [Path(folder, name) for folder in (".", *words) for name in names]


def _database(arguments: tuple[str, ...], output: Path) -> Path:
    if len(arguments) != 1:
        raise click.UsageError("Give one DATABASE, or --make.")
    database = Path(arguments[0])
    if database.is_dir():
        database /= "compile_commands.json"
    protect_inputs(output, [database], "the database itself")
    return database
