"""The line tables that greencc adds to a command with no `-g` option."""

import os

from greencc.base.errors import GreenccError
from greencc.base.paths import cache_dir
from greencc.driver.classify import Command
from greencc.driver.memo import digest

NO_FOLDER = "-fdebug-compilation-dir=."
# These write the paths of line tables into files that other tools follow.
_READ_LINES = ("-coverage", "-fprofile-arcs", "optimization-record")


def line_tables(command: Command) -> list[str]:
    if command.has_debug_option:
        return []
    # Clang warns about the checksums in its own DWARF 5 when it reads saved assembly back.
    saves = any(item.name.lstrip("-").startswith("save-temps") for item in command.arguments)
    return ["-gline-tables-only", *(["-fdebug-default-version=4"] if saves else [])]


def without_folder(command: Command, named: str) -> list[str]:
    """What keeps the build's folder out of line tables, as it is out of clang's object.

    Paths become relative to the working folder, from where it meets the sources and headers.
    `named` is that folder, if it is not this process's.
    """
    if any(word in item.words[0] for item in command.arguments for word in _READ_LINES):
        return []
    here, named = os.path.realpath(named), named or os.environ.get("PWD", "")
    remember_folder(here)
    if any("prefix-map=" in item.words[0] for item in command.arguments):
        return [NO_FOLDER]
    given = [source.name for source in command.compiled]
    given += [a.value for a in command.arguments if a.name in ("-I", "-iquote", "-include")]
    # Clang keeps links in the paths that it is given, and a shell keeps them in PWD.
    folders = {here, named} if os.path.realpath(named) == here else {here}
    roots = {}
    for folder in filter(os.path.isabs, folders):
        shared = [os.path.commonpath([folder, path]) for path in given if os.path.isabs(path)]
        for root in shared:
            if root not in ("/", "/usr", "/usr/local") and "=" not in root:
                roots[f"{root}/"] = f"{os.path.relpath(os.path.realpath(root), here)}/"
    # Old clangs take the longest prefix that fits, and new ones the last.
    maps = [f"-fdebug-prefix-map={root}={roots[root]}" for root in sorted(roots, key=len)]
    return [NO_FOLDER, *maps]


def remember_folder(folder: str) -> None:
    """Note that a compile ran there, since its object will not tell a report where to look."""
    try:
        os.symlink(folder, os.path.join(cache_dir("folders"), digest(folder)))
    except (OSError, GreenccError):  # it is noted already, or reports must do without
        return
