"""Finds out before a long job, and not after it, that its results could not be stored."""

import os
import shutil
from pathlib import Path

from greencc.base.errors import BadUsage, NotStored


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
