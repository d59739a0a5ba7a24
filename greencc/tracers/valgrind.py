"""Counts every instruction, in libraries too, by running a program again under callgrind."""

import os
import re
import stat
import subprocess
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import BadInput, BadUsage, Failed
from greencc.base.notices import Notice
from greencc.tracers.request import Request, Tracing
from greencc.tracers.timers import LIBRARY
from greencc.tracers.tools import Tool, find_tool
from greencc.tracers.tracer import Evidence, InstructionCounts, Start, Tracer
from greencc.tracers.without_dwarf import copy_without_dwarf

_OPTIONS = [
    "--tool=callgrind",
    "--command-line-only=yes",
    "--vgdb=no",
    "--trace-children=yes",
    "--dump-instr=yes",
    "--dump-line=no",
    "--collect-jumps=yes",
    "--separate-recs=1",
    "--skip-plt=no",
    "--compress-pos=no",
    "--compress-strings=no",
    # A child starts with a copy of the counts, so they are written out and cleared first.
    *(f"--dump-before={name}" for name in ("fork", "_Fork", "vfork", "__spawni")),
    # The second -v logs where each file is loaded.
    *("-v", "-v"),
]
_LOADED = re.compile(r"Reading syms from (.*)\n.* svma (0x[\da-f]+), avma (0x[\da-f]+)")
_PROBLEMS = {
    "unhandled instruction": ("valgrind met an unknown instruction", "build without AVX-512"),
    "corrupted debuginfo": ("valgrind cannot read the program's DWARF", "build with -gdwarf-4"),
}
_NO_FILE = "???"
_STDIN = 0
_FIRST_TO_READ_DWARF_5 = (3, 20)


def find_valgrind() -> Tool:
    return find_tool("valgrind", "run `sudo apt install valgrind`")


def choose(request: Request) -> Start:
    if request.pid:
        raise BadUsage("a running process can only be sampled", "start it under `greencc run`")
    if request.delay_seconds or request.duration_seconds:
        raise BadUsage("valgrind counts whole runs only", "leave out --delay and --duration")
    valgrind = find_valgrind()
    return lambda _: Rerun(valgrind, request)


class Rerun(Tracer):
    def __init__(self, valgrind: Tool, request: Request) -> None:
        self._valgrind, self._request = valgrind, request
        self._position, self._piped = None, False
        with suppress(OSError):  # before the native run moves the position in standard input
            mode = 0 if request.discard_output else os.fstat(_STDIN).st_mode
            self._piped = stat.S_ISFIFO(mode)
            if stat.S_ISREG(mode):
                self._position = os.lseek(_STDIN, 0, os.SEEK_CUR)

    def finish(self, evidence: Evidence) -> None:
        if evidence.interrupted or evidence.partial:
            raise BadUsage(
                "valgrind counts whole runs only", "record the program from start to end"
            )
        loaded = (
            f.path for f in evidence.files if os.path.isfile(f.path) and f.path != str(LIBRARY)
        )
        evidence.instruction_counts = self._count(loaded, evidence.status, evidence.warnings)
        evidence.tracer, evidence.counts_libraries = Tracing.VALGRIND, True

    def _count(
        self, loaded: Iterable[str], status: int, warnings: list[Notice]
    ) -> dict[str, InstructionCounts]:
        """By path. `loaded` are the files that the native run mapped, and `status` how it ended."""
        environment = dict(self._request.environment)
        if self._piped:
            warnings.append(
                Notice(
                    "piped-input",
                    "Standard input is a pipe, so the run under valgrind got none. If the program "
                    "reads it, the counts are of another path",
                    "redirect it from a file",
                )
            )
        if self._position is not None:
            os.lseek(_STDIN, self._position, os.SEEK_SET)
        with scratch_folder() as folder:
            originals, (program, *arguments) = {}, self._request.command
            if self._valgrind.version < _FIRST_TO_READ_DWARF_5:
                originals = copy_without_dwarf(loaded, Path(folder, "copies"))
            if originals:
                libraries = [f"{folder}/copies", environment.get("LD_LIBRARY_PATH")]
                environment = environment | {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))}
                real = self._request.find_program()
                program = next((copy for copy, path in originals.items() if path == real), program)
            prefix = str(folder).replace("%", "%%")
            files = [f"--callgrind-out-file={prefix}/%p.out", f"--log-file={prefix}/%p.log"]
            with child(
                [self._valgrind.path, *_OPTIONS, *files, "--", program, *arguments],
                stdin=subprocess.DEVNULL if self._position is None else None,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd=self._request.folder,
            ) as process:
                code = process.wait()
            logs = {path.stem: _text(path) for path in folder.glob("*.log")}
            found = read_counts(folder, logs)
        code = code if code >= 0 else 128 - code
        log = "".join(logs.values())
        for sign, problem in _PROBLEMS.items():
            if sign in log and (code != status or not found):
                raise Failed(*problem)
        if not found:
            raise Failed(
                "valgrind could not run the program", "see what `valgrind --tool=callgrind` says"
            )
        if code != status:
            warnings.append(
                Notice(
                    "another-path",
                    f"The program exited with {status}, but with {code} under valgrind, so the "
                    "counts are of another path",
                    "It must do the same work when it is run twice",
                )
            )
        return {originals.get(path, path): counts for path, counts in found.items()}


def read_counts(folder: Path, logs: dict[str, str]) -> dict[str, InstructionCounts]:
    """Add up the dumps of every process. `logs` is by process id."""
    found: dict[str, InstructionCounts] = defaultdict(InstructionCounts)
    for path in folder.glob("*.out*"):
        with open(path, errors="surrogateescape") as lines:
            try:
                _read_dump(lines, found)
            except (ValueError, IndexError) as error:
                raise BadInput(
                    "valgrind's counts are cut short or damaged", "set TMPDIR to a larger disk"
                ) from error
        # callgrind names a file only for .text, and gives other code by its address in memory.
        # A child that only forked logs no loads, and shares its parent's.
        loads = _loads(logs.get(path.name.partition(".")[0], "")) or _loads("".join(logs.values()))
        stray = found.pop(_NO_FILE, InstructionCounts())
        for address, count in stray.counts.items():
            if index := bisect_right(loads, address, key=lambda load: load[0]):
                _, bias, name = loads[index - 1]
                found[name].counts[address - bias] += count
                if address in stray.entries:
                    found[name].entries.add(address - bias)
    return {name: file for name, file in found.items() if "/vgpreload_" not in name}


def _read_dump(lines: Iterable[str], found: dict[str, InstructionCounts]) -> None:
    """The format is in the chapter "Callgrind Format Specification" of valgrind's manual."""
    name, callee, inclusive = _NO_FILE, None, False
    for line in lines:
        if line.startswith("0x"):
            address, *cost = line.split()
            if cost and not inclusive:
                if not 0 <= int(cost[0]) < 2**56:
                    raise ValueError(line)
                found[name].counts[int(address, 16)] += int(cost[0])
        elif line.startswith("ob="):
            name = line[3:-1]
        elif line.startswith("cob="):
            callee = line[4:-1]
        elif line.startswith(("calls=", "jump=", "jcnd=")):
            found[callee or name].entries.add(int(line.split()[1], 16))
            callee = None
        inclusive = line.startswith("calls=")


def _loads(log: str) -> list[tuple[int, int, str]]:
    """For each file, roughly where its code starts, its load bias and its path."""
    loads = [(int(at, 16), int(linked, 16), path) for path, linked, at in _LOADED.findall(log)]
    # .init and the PLT come just before .text, and no file is linked below its first page.
    return sorted((at - min(linked, 1 << 20), at - linked, path) for at, linked, path in loads)


def _text(path: Path) -> str:
    return path.read_text(errors="surrogateescape")
