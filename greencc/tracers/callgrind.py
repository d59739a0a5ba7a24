"""Reads callgrind's dumps: see "Callgrind Format Specification" in valgrind's manual."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from operator import add
from pathlib import Path
from typing import Any

from greencc.base.errors import BadInput
from greencc.tracers.tracer import Events, InstructionCounts

_LOADED = re.compile(r"Reading syms from (.*)\n.* svma (0x[\da-f]+), avma (0x[\da-f]+)")
_NO_FILE = "???"
_UNNAMED = re.compile(r"fn=(0x[\da-f]+)")
# callgrind's events behind each field of Events.
_SUMS = (
    ("Ir",),
    ("I1mr", "D1mr", "D1mw"),
    ("ILmr", "DLmr", "DLmw"),
    ("Bcm", "Bim"),
    ("sysCount",),
    ("DLmw",),
)
# valgrind hides the vDSO, so these enter the kernel there and not in a native run.
_IN_VDSO = re.compile(
    r"_*(clock_gettime|clock_getres|gettimeofday|time|(sched_)?getcpu)(_syscall)?\b"
)


def read_counts(folder: Path, logs: dict[str, str]) -> dict[str, InstructionCounts]:
    """Add up the dumps of every process, by path. `logs` is by process id."""
    found: dict[str, InstructionCounts] = defaultdict(InstructionCounts)
    for path in folder.glob("*.out*"):
        # A child that only forked logs no loads, and shares its parent's.
        loads = _loads(logs.get(path.name.partition(".")[0], "")) or _loads("".join(logs.values()))
        with open(path, errors="surrogateescape") as lines:
            try:
                _read_dump(lines, loads, found)
            except (ValueError, IndexError) as error:
                raise BadInput(
                    "valgrind's counts are cut short or damaged", "set TMPDIR to a larger disk"
                ) from error
    return {name: file for name, file in found.items() if "/vgpreload_" not in name}


def _read_dump(
    lines: Iterable[str], loads: list[tuple[int, int, str]], found: dict[str, InstructionCounts]
) -> None:
    def place(name: str, address: str) -> tuple[str, int]:
        """callgrind names a file only for .text, and gives other code by its address in memory."""
        at = int(address, 16)
        if name == _NO_FILE and (index := bisect_right(loads, at, key=lambda load: load[0])):
            _, bias, name = loads[index - 1]
            at -= bias
        return name, at

    name, callee, in_vdso, stub = _NO_FILE, None, False, None
    call: tuple[str, int] | None = None
    columns: list[list[int]] = []
    for line in lines:
        if line.startswith("0x"):
            address, *costs = line.split()
            if costs:
                path, at = place(name, address)
                file, counts = found[path], list(map(int, costs))
                if not 0 <= min(counts) <= max(counts) < 2**56:
                    raise ValueError(line)
                if not call:
                    file.counts[at] += counts[0]
                if columns and (call or len(counts) > columns[1][0]):
                    events = Events(
                        *(sum(counts[i] for i in its if i < len(counts)) for its in columns)
                    )
                    if call:
                        # A stub's first call leaves from code that all the stubs share.
                        site = place(name, stub[1])[1] if stub and name == _NO_FILE else at
                        _add(file.calls, (site, *call), events)
                    elif any(events[1:]):
                        _add(
                            file.events, at, events._replace(system_calls=0) if in_vdso else events
                        )
        elif line.startswith(("calls=", "jump=", "jcnd=")):
            path, at = target = place(callee or name, line.split()[1])
            found[path].entries.add(at)
            callee, call = None, target if line.startswith("calls=") else None
            continue
        elif line.startswith("ob="):
            name = line[3:-1]
        elif line.startswith("cob="):
            callee = line[4:-1]
        elif line.startswith("fn="):
            in_vdso, stub = bool(_IN_VDSO.match(line, 3)), _UNNAMED.match(line)
        elif line.startswith("events:") and "sysCount" in (names := line.split()[1:]):
            columns = [[names.index(event) for event in events] for events in _SUMS]
        call = None


def _add(totals: dict[Any, Events], key: object, events: Events) -> None:
    totals[key] = Events(*map(add, totals[key], events)) if key in totals else events


def _loads(log: str) -> list[tuple[int, int, str]]:
    """For each file, roughly where its code starts, its load bias and its path."""
    loads = [(int(at, 16), int(linked, 16), path) for path, linked, at in _LOADED.findall(log)]
    # .init and the PLT come just before .text, and no file is linked below its first page.
    return sorted((at - min(linked, 1 << 20), at - linked, path) for at, linked, path in loads)
