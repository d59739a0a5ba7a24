"""Works out which functions, or which file, a name on the command line stands for."""

import os
import re
from collections.abc import Iterable

from greencc.base.errors import BadUsage
from greencc.base.names import short_names
from greencc.base.words import printable
from greencc.profile.model import Function, Run

_MOST_SUGGESTED = 4


def find_subject(run: Run, name: str) -> list[Function] | str:
    """Return every function of that name, costliest first, or else a file's path in the profile."""
    functions = sorted(run.functions, key=lambda function: -function.joules)
    if exact := [function for function in functions if name in (function.name, function.symbol)]:
        return exact
    if files := _files(run, name):
        return _only(files, name, "files", "more of its path")
    # Overloads, instantiations and the compiler's clones all go by the plain name.
    plain = re.compile(rf"(?:^|[ :]){re.escape(name)}(?:$|[(<.\[]| const| volatile| &)")
    if named := [function for function in functions if plain.search(_outline(function.name))]:
        return named
    if partial := [function for function in functions if name in function.name]:
        _only((function.name for function in partial), name, "functions", "more of its name")
        return partial
    raise BadUsage(
        f"no function or file that ran is named {printable(name)}",
        "`greencc report` lists the functions, and one that was inlined is found by its file",
    )


def _outline(name: str) -> str:
    """Return a name without its parameters and template arguments, which name other things."""
    while (shorter := re.sub(r"<[^<>]*>|(?<!operator)\([^()]*\)", "", name)) != name:
        name = shorter
    return name


def _files(run: Run, name: str) -> list[str]:
    known = {i.file for i in run.instructions} | {i.user_file for i in run.instructions}
    paths = {path: os.path.normpath(path) for path in sorted(filter(None, known))}
    name = os.fsencode(name).decode("utf-8", "backslashreplace")
    here, end = os.path.abspath(name), "/" + os.path.normpath(name).lstrip("/")
    return [path for path, normal in paths.items() if normal == here] or [
        path for path, normal in paths.items() if f"/{normal}".endswith(end)
    ]


def _only(found: Iterable[str], name: str, kind: str, remedy: str) -> str:
    first, *others = choices = list(dict.fromkeys(found))
    if others:
        some = ", ".join(short_names(choices[:_MOST_SUGGESTED], 60))
        more = ", …" if choices[_MOST_SUGGESTED:] else ""
        cause = printable(f"{name} fits {len(choices)} {kind} ({some}{more})")
        raise BadUsage(cause, f"give {remedy}")
    return first
