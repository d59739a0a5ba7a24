"""From the command lines that a user typed to the programs that run."""

import re
import shlex
import shutil
from collections.abc import Sequence

from greencc.base.errors import BadUsage, GreenccError
from greencc.binary.elf import Elf
from greencc.binary.probes import Probes

_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[~#\n]|^\s*\w+=")


def split_lines(lines: Sequence[str]) -> list[list[str]]:
    """If one line needs a shell, all get one, so that its cost favours none."""
    if all(line.strip() for line in lines) and any(map(_SHELL_SYNTAX.search, lines)):
        return [["/bin/sh", "-c", line] for line in lines]
    return [split_line(line) for line in lines]


def split_line(line: str) -> list[str]:
    if not line.strip():
        raise BadUsage("a command is empty", "give each as one quoted argument")
    try:
        return shlex.split(line)
    except ValueError as error:
        raise BadUsage(f"cannot read {line!r}: {str(error).lower()}", "quote it anew") from error


def compiler_flags(line: str) -> str | None:
    """What the line's first program was built with, if greencc built it."""
    try:
        path = next(filter(None, map(shutil.which, shlex.split(line))), "")
        return "\n".join(Probes(Elf(path)).flags) or None
    except (ValueError, GreenccError):
        return None
