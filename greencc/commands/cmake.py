import click

from greencc.base.paths import shipped


@click.command("cmake")
def command() -> None:
    """Print the folder that holds greencc's CMake package and toolchain file.

    \b
      cmake --toolchain "$(greencc cmake)/toolchain.cmake" -B build
    """
    click.echo(shipped("cmake_integration"))
