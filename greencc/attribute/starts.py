"""Finds the function that each thread started in."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from greencc.attribute.code import RanFile
from greencc.attribute.frames import COMPLETE, Node
from greencc.binary.demangling import demangle, demangle_rest
from greencc.profile import model
from greencc.record.recording import Recording

# What runs a thread's start function, by library and, for static programs, by name.
_RUNTIMES = re.compile(r"ld-|lib(c|pthread|stdc\+\+|c\+\+|gomp|omp|[at]san)[.-]")
_STARTERS = re.compile(
    r"(_start|_*clone3?|start_thread|thread_start|__libc_start_\w+|execute_native_thread_routine)$"
    r"|(void\*? )?(std|core)::"
)


def name_starts(
    run: model.Run, recording: Recording, nodes: Sequence[Node], files: Sequence[RanFile]
) -> None:
    """The timers see a thread created. Failing that, a few of its stacks show where it began."""
    ids = {file.mapped: number for number, file in enumerate(files)}

    @cache
    def name_at(owner: int | str, offset: int) -> str | None:
        """Return the function's name: None in a runtime, and empty where there is no symbol."""
        if isinstance(owner, str) or _RUNTIMES.match(os.path.basename(files[owner].path)):
            return None
        binary = files[owner].binary
        extent = binary and binary.symbols.find(binary.elf.address_at(offset) or 0)
        return demangle(extent.symbol) if extent and extent.symbol else ""

    def names_on(node: int) -> Iterator[str]:
        """Outermost first, and none if the stack is cut."""
        path = []
        while node >= 0:
            path.append(name_at(*nodes[node][1:]))
            node = nodes[node][0]
        return (name for name in reversed(path) if name is not None and node == COMPLETE)

    for thread in run.threads:
        if not (use := recording.thread_use.get((thread.pid, thread.tid))):
            continue
        paths = [list(names_on(node)) for node in use.stacks]
        if use.start and (owner := ids.get(recording.files[use.start[0]])) is not None:
            created = name_at(owner, use.start[1])
            paths = [[created]] if created and not _STARTERS.match(created) else paths
        votes = Counter(filter(None, map(_first_of_the_program, paths)))
        thread.start_function = max(votes, key=lambda n: (n == "main", votes[n]), default=None)
    rest = demangle_rest(filter(None, (thread.start_function for thread in run.threads)))
    for thread in run.threads:
        thread.start_function = rest.get(thread.start_function or "", thread.start_function)


def _first_of_the_program(path: list[str]) -> str | None:
    """A lambda may have been inlined into std::thread's own function, which then names it."""
    inlined = (name for name in path if "lambda" in name or "$_" in name)
    return next((name for name in path if not _STARTERS.match(name)), next(inlined, None))
