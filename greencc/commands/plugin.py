import click

from greencc.driver.plugin import ensure_plugin
from greencc.driver.toolchain import find_toolchain


@click.command("plugin")
def command() -> None:
    """Print the pass plugin's path, for an LTO link that greencc does not drive.

    \b
      clang -flto -fuse-ld=lld -Wl,--load-pass-plugin="$(greencc plugin)" *.o
    """
    click.echo(ensure_plugin(find_toolchain()))
