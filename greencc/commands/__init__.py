"""Subcommands, loaded on demand, and the one place where errors become messages."""

import errno
import gc
import importlib
import os
import sys
from collections.abc import Sequence

import click

from greencc.base.cleanup import stop_status, stoppable, uninterrupted
from greencc.base.errors import GreenccError
from greencc.base.files import NO_ROOM
from greencc.base.processes import without_blas_threads
from greencc.base.words import printable
from greencc.main import COMMAND_GROUPS

# `run` exits with its program's status, so its own failures need one that programs seldom use.
RUN_FAILED = 125
_BRIEF = ("report", "annotate", "diff")
_REMEDIES = dict.fromkeys(NO_ROOM, "free some space") | {errno.EMFILE: "raise `ulimit -n`"}

HELP = """A drop-in clang replacement that shows where a program's energy goes.

Given anything but a command below, greencc and green++ act as clang and clang++.

\b
  CC=greencc CXX=green++ cmake .. && make
  greencc run ./app input.txt
  greencc report --by line
"""


class _Commands(click.Group):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(
            "greencc", help=HELP, context_settings={"help_option_names": ["-h", "--help"]}
        )
        self._names = list(names)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        # A library that is interrupted as it loads reports that as a broken install.
        with uninterrupted(), without_blas_threads():
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Click would cut each summary at the end of its line."""
        width = max(map(len, self._names))
        for title, names in COMMAND_GROUPS.items():
            commands = {name.ljust(width): self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(name, c.get_short_help_str(200)) for name, c in commands.items() if c]
                )


def dispatch(arguments: list[str], names: Sequence[str]) -> int:
    """Run the subcommand that `arguments` starts with, and return its exit status."""
    # A large profile is millions of objects, with no cycles. A brief command need not look.
    gc.set_threshold(10_000_000 if arguments[0] in _BRIEF else 200_000)
    if arguments[0] == "help":
        arguments = [*arguments[1:2], "--help"]
    failed = RUN_FAILED if arguments[0] == "run" else 2
    try:
        with stoppable():
            status = _Commands(names).main(arguments, "greencc", standalone_mode=False)
        if sys.stdout:
            sys.stdout.flush()
        return status or 0
    except click.ClickException as error:
        cause = " ".join(error.format_message().split())
        topic = f" {arguments[0]}" if arguments[0] in names else ""
        return _fail(f"{cause} See `greencc help{topic}`.", failed)
    except GreenccError as error:
        return _fail(str(error), failed if error.status == 2 else error.status)
    except (click.Abort, KeyboardInterrupt) as interrupt:
        return stop_status(interrupt.__cause__ or interrupt)
    except BrokenPipeError:
        _drop_output()
        return 141
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "mend that")
        _drop_output()
        return _fail(f"{where}{error.strerror or error}; {remedy} and try again", failed)


def _drop_output() -> None:
    """Python flushes stdout again as it exits, which might fail the same way."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int) -> int:
    print(f"greencc: error: {printable(message)}", file=sys.stderr)
    return status
