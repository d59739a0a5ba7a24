import click

from greencc.base.release import VERSION


@click.command("version")
def command() -> None:
    """Print greencc's version (--version prints clang's)."""
    click.echo(f"greencc {VERSION}")
