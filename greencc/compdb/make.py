"""Gets a compilation database from a Makefile: a dry run of make, read by compiledb."""

import dataclasses
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from greencc.base.cleanup import scratch_folder
from greencc.base.errors import Absent, BadInput, Failed
from greencc.compdb import shell
from greencc.compdb.database import Entry, read_database

# Even a dry run remakes the Makefile, which for automake means configuring again.
_KEEP_MAKEFILE = "--old-file=Makefile"
_DIRECTORY_LINE = re.compile(r"^\S*make(?:\[\d+\])?: ((?:Entering|Leaving) directory .*)")
_AWKWARD = re.compile(r"[^A-Za-z0-9_./=+,:-]")
_MASK = re.compile(r"%%([0-9a-f]+)%%")


def database_from_make(make_arguments: Sequence[str]) -> list[Entry]:
    """Entries for the sources that exist now. Generated ones, and libtool's, are left to make."""
    log = _dry_run(make_arguments)
    with scratch_folder() as scratch:
        database = scratch / "compile_commands.json"
        # compiledb is under the GPL, so it is run and never imported.
        compiledb = [sys.executable, "-m", "compiledb", "--no-strict", "--output", str(database)]
        done = _run(compiledb, input="\n".join(map(_prepare, _lines(log.stdout))))
        if done.returncode:
            raise Failed(f"compiledb failed ({_last_line(done)})", "`pip install compiledb`")
        entries = [entry for entry in map(_unmask, read_database(database)) if _is_ready(entry)]
    if not entries:
        said = f" ({_last_line(log)})" if log.returncode else ""
        raise BadInput(f"make compiles nothing here{said}", "check its folder and arguments")
    return entries


def commands_from_make(folder: str) -> Iterator[tuple[str, str]]:
    """Each line that a full build in `folder` would run, after the folder that it runs in."""
    folders = [folder]
    for line in _lines(_dry_run(["-C", folder]).stdout):
        if not (change := _DIRECTORY_LINE.match(line)):
            yield folders[-1], line
        elif change[1].startswith("Entering"):
            folders.append(change[1].split(" ", 2)[2][1:-1])
        elif len(folders) > 1:
            folders.pop()


def _dry_run(make_arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # It may fail and still list every compile: a dry run makes no libraries for later targets.
    flags = ["--dry-run", "--always-make", "--keep-going", "--print-directory", _KEEP_MAKEFILE]
    return _run(["make", *flags, *make_arguments, "-j1"], AM_MAKEFLAGS=_KEEP_MAKEFILE, LANGUAGE="C")


def _run(command: list[str], input: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env={**os.environ, **variables},
        )
    except FileNotFoundError as error:
        raise Absent(f"{command[0]} is missing", "run `sudo apt install make`") from error


def _last_line(done: subprocess.CompletedProcess[str]) -> str:
    return done.stderr.strip().rpartition("\n")[2]


def _lines(log: str) -> list[str]:
    return log.replace("\\\n", "").split("\n")


def _prepare(line: str) -> str:
    """Put a line of the log into the form that compiledb reads faithfully.

    It follows only the directories of sub-makes, does not know green++, and alters quotes,
    backslashes and non-ASCII text. Such characters are masked until it is done.
    """
    if directory := _DIRECTORY_LINE.match(line):
        line = f"make[1]: {directory[1]}"
    else:
        line = shell.QUOTED.sub(_mask_quoted, re.sub(r"\bgreen\+\+(?= )", "clang++", line))
    return re.sub(r"[^\x00-\x7f]", _mask, line)


def _mask_quoted(part: re.Match[str]) -> str:
    if part[0].startswith('"') and re.search(r"(?<!\\)[$`]", part[0]):
        return part[0]  # a substitution, which compiledb carries out
    return _AWKWARD.sub(_mask, shell.unquote(part[0])) or part[0]


def _mask(character: re.Match[str]) -> str:
    return f"%%{ord(character[0]):x}%%"


def _unmask(entry: Entry) -> Entry:
    directory, file, *arguments = (
        _MASK.sub(lambda mask: chr(int(mask[1], 16)), text)
        for text in (entry.directory, entry.file, *entry.arguments)
    )
    return dataclasses.replace(entry, directory=directory, file=file, arguments=arguments)


def _is_ready(entry: Entry) -> bool:
    for_libtool = any(word.endswith(".lo") for word in entry.arguments)
    return not for_libtool and Path(entry.directory, entry.file).exists()
