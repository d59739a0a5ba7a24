"""Finds out before a long job, and not after it, that its results could not be stored."""

import os
from pathlib import Path

from greencc.errors import GreenccError


def check_writable(*paths: Path | None) -> None:
    """A file is replaced and not rewritten, so what matters is its folder."""
    for path in filter(None, paths):
        if path.is_dir():
            raise GreenccError(f"{path} is a folder; give a file's name")
        if str(path) != "-" and (path.is_file() or not path.exists()):
            check_folder(path.resolve().parent if path.is_symlink() else path.parent)


def check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise GreenccError(f"cannot write in {folder}; create it, or name another folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise GreenccError(f"cannot write in {folder}; name a folder that you can write to")
