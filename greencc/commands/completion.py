import click
from click.shell_completion import CompletionItem, ShellComplete, get_completion_class

from greencc.main import COMPLETION_VARIABLE, SUBCOMMANDS

_SHELLS = ("bash", "zsh", "fish")


def _candidates(completer: ShellComplete) -> list[CompletionItem]:
    """Click's, or else file names, which is what the compiler and most arguments take."""
    words, start = completer.get_completion_args()
    if words == ["help"]:
        words = []
    is_compiler = words[0] not in SUBCOMMANDS if words else start.startswith("-")
    found = [] if is_compiler else completer.get_completions(words, start)
    return found or [CompletionItem(start, type="file")]


@click.command("completion")
@click.argument("shell", type=click.Choice(_SHELLS))
@click.option("--answer", is_flag=True, hidden=True)
@click.pass_context
def command(context: click.Context, shell: str, answer: bool) -> None:
    """Print the script that completes greencc's commands in a shell.

    \b
      eval "$(greencc completion bash)"    # in ~/.bashrc
      eval "$(greencc completion zsh)"     # in ~/.zshrc, after compinit
      greencc completion fish | source     # in ~/.config/fish/config.fish
    """
    kind = get_completion_class(shell)
    assert kind
    completer = kind(context.find_root().command, {}, "greencc", COMPLETION_VARIABLE)
    if answer:
        click.echo("\n".join(map(completer.format_completion, _candidates(completer))))
    else:
        click.echo(completer.source())
