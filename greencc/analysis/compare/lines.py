"""From the command lines that a user typed to the programs that run."""

import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence

from greencc.base.errors import BadUsage, GreenccError
from greencc.base.notices import Notice
from greencc.base.words import listed
from greencc.binary.elf import Elf
from greencc.binary.probes import Probes
from greencc.driver.memo import output_of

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
    return _flags(_first_program(line))


def shared_library_warnings(lines: Sequence[str]) -> Iterator[Notice]:
    """Warn where a copy of a program still loads the libraries in its build folder."""
    programs = {os.path.realpath(path) for path in map(_first_program, lines) if _flags(path)}
    if len(programs) < 2:
        return
    loaded = Counter(path for program in programs for path in _libraries(program))
    if common := sorted(path for path, users in loaded.items() if users > 1 and _flags(path)):
        yield Notice(
            "same-library",
            f"Different programs load the same {listed(common)}, so a change there is not compared",
            "To compare two versions of a library, build each in its own folder",
        )


def _first_program(line: str) -> str:
    try:
        return next(filter(None, map(shutil.which, shlex.split(line))), "")
    except ValueError:
        return ""


def _flags(path: str) -> str | None:
    try:
        return "\n".join(Probes(Elf(path)).flags) or None
    except (ValueError, GreenccError):
        return None


def _libraries(program: str) -> set[str]:
    listing = output_of(["ldd", program]) or ""
    return set(map(os.path.realpath, re.findall(r"=> (.+) \(0x", listing)))
