"""Learns from the build tool how it links and archives, without having it build anything."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from greencc.compdb.make import commands_from_make
from greencc.compdb.rewrite import as_compiler, without_launchers
from greencc.compdb.shell import split_list
from greencc.driver import options
from greencc.driver.classify import Command
from greencc.driver.response import expand

_ARCHIVER = re.compile(r"(.+-)?ar(-[\d.]+)?")
_WRITES_A_FILE = re.compile(r"--(dependency-file|thinlto-cache-dir)|--?Map|--?plugin-opt=cache-dir")


@dataclass(frozen=True)
class Link:
    """How a program, a shared library or an archive is made."""

    directory: str
    output: str  # a real path
    words: list[str]
    """Clang's arguments without the output, or an archive's members."""
    cxx: bool = False
    archive: bool = False


def find_links(folder: Path, typed: str | None) -> dict[str, Link]:
    """Return the links by output. The user's `typed` command overrides the build tool's."""
    lines = [*_command_lines(folder), *([(str(folder), typed)] if typed else [])]
    return {link.output: link for directory, line in lines for link in _links_in(directory, line)}


def real_path(directory: str, path: str) -> str:
    return os.path.realpath(os.path.join(directory, path))


def _command_lines(folder: Path) -> Iterator[tuple[str, str]]:
    if (folder / "build.ninja").exists() and shutil.which("ninja"):
        listing = subprocess.run(["ninja", "-t", "commands"], cwd=folder, capture_output=True)
        yield from ((str(folder), line) for line in os.fsdecode(listing.stdout).splitlines())
    elif (folder / "CMakeCache.txt").exists():
        for script in sorted(folder.glob("**/CMakeFiles/*.dir/link.txt")):
            for line in os.fsdecode(script.read_bytes()).splitlines():
                yield str(script.parents[2]), line
    elif has_makefile(folder):
        yield from commands_from_make(str(folder))


def has_makefile(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("Makefile", "makefile", "GNUmakefile"))


def _links_in(directory: str, line: str) -> Iterator[Link]:
    for arguments in split_list(line):
        program, *words = without_launchers(arguments)[1]
        if program == "cd" and words:
            directory = os.path.join(directory, words[0])
        elif _ARCHIVER.fullmatch(os.path.basename(program)) and len(words) > 2:
            members = expand(words[2:], directory)
            yield Link(directory, real_path(directory, words[1]), members, archive=True)
        elif compiler := as_compiler(program):
            cxx, target = compiler
            command = Command([*target, *expand(words, directory)])
            if not command.compile_only and not command.with_role(options.NO_OBJECT):
                output = real_path(directory, command.output or "a.out")
                yield Link(directory, output, _link_words(command), cxx)


def _link_words(command: Command) -> list[str]:
    """Return a link's arguments, without those that would write into the build folder."""
    words, is_path = [], False
    for argument in command.arguments:
        if argument.name not in ("-Wl,", "-Xlinker"):
            words += argument.words * (argument.role not in (options.STRUCTURE, options.COMPILE))
            continue
        for word in argument.value.split(",") if argument.name == "-Wl," else [argument.value]:
            option = _WRITES_A_FILE.match(word)
            words += [] if is_path or option else ["-Xlinker", word]
            is_path = bool(option and option[0] == word)
    return words
