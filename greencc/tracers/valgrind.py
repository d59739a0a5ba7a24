"""Counts every instruction, in libraries too, by running a program again under callgrind."""

import os
import stat
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import BadUsage, Failed
from greencc.base.notices import Notice
from greencc.tracers.callgrind import read_counts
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
_PROBLEMS = {
    "unhandled instruction": (
        "valgrind met an instruction that it lacks",
        "build without -march=native, AVX-512 or SVE",
    ),
    "corrupted debuginfo": ("valgrind cannot read the program's DWARF", "build with -gdwarf-4"),
}
_STDIN = 0
_FIRST_TO_READ_DWARF_5 = (3, 20)


def find_valgrind() -> Tool:
    return find_tool("valgrind", "run `sudo apt install valgrind`, or use --tracer sample")


def choose(request: Request, kind: "type[Rerun] | None" = None) -> Start:
    if request.pid:
        raise BadUsage("a running process can only be sampled", "start it under `greencc run`")
    if request.delay_seconds or request.duration_seconds:
        raise BadUsage("valgrind counts whole runs only", "leave out --delay and --duration")
    valgrind = find_valgrind()
    return lambda _: (kind or Rerun)(valgrind, request)


class Rerun(Tracer):
    tracing = Tracing.VALGRIND
    options: Sequence[str] = ()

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
        evidence.tracer, evidence.counts_libraries = self.tracing, True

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
                [self._valgrind.path, *_OPTIONS, *self.options, *files, "--", program, *arguments],
                stdin=subprocess.DEVNULL if self._position is None else None,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd=self._request.folder,
                start_new_session=self._request.discard_output,
            ) as process:
                try:
                    code = process.wait(self._request.rerun_seconds)
                except subprocess.TimeoutExpired as late:
                    cause = f"valgrind did not finish within {late.timeout:.0f} s"
                    raise Failed(cause, "give it less work, or more time") from late
            logs = {
                path.stem: path.read_text(errors="surrogateescape") for path in folder.glob("*.log")
            }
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
        for file in found.values():
            file.calls = {
                (at, originals.get(path, path), to): seen
                for (at, path, to), seen in file.calls.items()
            }
        return {originals.get(path, path): counts for path, counts in found.items()}
