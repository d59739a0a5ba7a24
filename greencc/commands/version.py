import click

from greencc.base.release import __version__


@click.command("version")
def command() -> None:
    """Print greencc's version (--version prints clang's)."""
    click.echo(f"greencc {__version__}")
