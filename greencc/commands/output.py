"""Where results go. The checks come before a long job, so that none of its work is lost."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from greencc.base.errors import BadUsage, NotStored
from greencc.base.files import replacing
from greencc.commands.options import PATH

output_option = click.option("-o", "--output", type=PATH, help="Write to this file.")


@contextmanager
def report_file(path: Path | None) -> Iterator[TextIO]:
    """Yield standard output, or a file that appears whole or not at all."""
    if path is None or str(path) == "-":
        yield sys.stdout
    elif path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with open(path, "w", encoding="utf-8") as file:
            yield file
    else:
        with replacing(path) as temporary, open(temporary, "w", encoding="utf-8") as file:
            yield file


def protect_inputs(output: Path | None, inputs: Iterable[Path | str | None], what: str) -> None:
    """Refuse an output that would replace one of the command's own inputs."""
    if output and output.exists():
        for given in filter(None, inputs):
            if os.path.exists(given) and output.samefile(given):
                raise BadUsage(f"{output} is {what}", "give the output another name")


def check_writable(*paths: Path | None) -> None:
    """A file is replaced and not rewritten, so what matters is its folder."""
    for path in filter(None, paths):
        if path.is_dir():
            raise BadUsage(f"{path} is a folder", "give a file's name")
        if str(path) != "-" and (path.is_file() or not path.exists()):
            check_folder(path.resolve().parent if path.is_symlink() else path.parent)


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise NotStored(f"cannot write in {folder}", "create it, or name another folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise NotStored(f"cannot write in {folder}", "name a folder that you can write to")


def check_profile_path(path: Path, program: str = os.curdir) -> None:
    if path.exists() and not path.is_file():
        raise BadUsage(f"{path} is not a regular file", "give -o a file's name")
    if path.exists() and path.samefile(shutil.which(program) or os.curdir):
        raise BadUsage(f"{path} is the program itself", "give -o another name")
    check_folder(path.resolve().parent)
