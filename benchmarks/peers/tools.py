"""One run of a program under each tool, up to its first table of functions."""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.commands import GREENCC, Command, Usage, read_usage, timed, usage_of
from benchmarks.profilers import greencc_run, perf_record, perf_report
from benchmarks.programs import clang
from greencc.driver.toolchain import find_toolchain
from greencc.profile.store import read_profile
from tests.support import callgrind

PROFILING = "-fprofile-generate"
_ELSEWHERE = "libraries and the kernel"


@dataclass(frozen=True)
class Trial:
    program: Usage
    whole: Usage
    """With the tool's start and its report."""
    stored_bytes: int | None = None
    shares: Counter[str] = field(default_factory=Counter)
    """Each of the program's own functions, and all the rest as one, in any unit."""


@dataclass(frozen=True)
class Tool:
    compiler: tuple[str, ...]
    run: Callable[[Command, Path], Trial]
    """Given an empty folder."""

    def trial(self, command: Command) -> Trial:
        with tempfile.TemporaryDirectory() as folder:
            return self.run(command, Path(folder))


def _alone(command: Command, _: Path) -> Trial:
    used = usage_of(command)
    return Trial(used, used)


def _greencc(command: Command, folder: Path, timers: bool) -> Trial:
    reading, profile = folder / "reading", folder / "run.greencc"
    run = greencc_run(profile, timed(command, reading), timers=timers)
    # With no source lines in the cache yet.
    whole = usage_of(run, environment={"GREENCC_CACHE": str(folder / "cache")})
    stored = read_profile(profile, ["objects", "functions"])
    if stored.sampler != ("timers" if timers else "perf_event"):
        raise SystemExit("this needs perf_event_open; `greencc doctor` says how to allow it")
    own = {row.id for row in stored.runs[0].objects if row.path == str(command[0])}
    nanojoules: Counter[str] = Counter()
    for row in stored.runs[0].functions:
        is_own = row.object in own and not row.name.startswith("[")
        nanojoules[row.name if is_own else _ELSEWHERE] += round(row.joules * 1e9)
    return Trial(read_usage(reading), whole, profile.stat().st_size, nanojoules)


def _perf(command: Command, folder: Path, stacks: bool) -> Trial:
    reading, data, table = folder / "reading", folder / "perf.data", folder / "table"
    whole = usage_of(perf_record(data, timed(command, reading), stacks))
    whole = whole.then(usage_of(perf_report(data), table))
    samples: Counter[str] = Counter()
    for line in filter(str.strip, table.read_text().splitlines()):
        count, file, symbol = map(str.strip, line.split("\t"))
        name = symbol.removeprefix("[.] ")
        is_own = file == Path(command[0]).name and name.isidentifier()
        samples[name if is_own else _ELSEWHERE] += int(count)
    return Trial(read_usage(reading), whole, data.stat().st_size, samples)


def _profile_generate(command: Command, folder: Path) -> Trial:
    raw, profdata = folder / "run.profraw", find_toolchain().tool("llvm-profdata")
    if not profdata:
        raise SystemExit("this needs llvm-profdata beside clang")
    used = usage_of(command, environment={"LLVM_PROFILE_FILE": str(raw)})
    whole = used.then(usage_of([profdata, "show", "--topn=10", raw]))
    return Trial(used, whole, raw.stat().st_size)


def _callgrind(command: Command, folder: Path) -> Trial:
    log = folder / "callgrind.out"
    used = usage_of(callgrind.command(log, command))
    return Trial(used, used.then(usage_of(["callgrind_annotate", log])), log.stat().st_size)


PLAIN, COUNTERS, PERF, CALLGRIND = "Plain clang", "greencc's counters", "`perf record`", "callgrind"
COUNTING = f"`{PROFILING}`"
RUN = "`greencc run`"
TOOLS = {
    PLAIN: Tool((clang(),), _alone),
    COUNTERS: Tool((GREENCC,), _alone),
    RUN: Tool((GREENCC,), partial(_greencc, timers=False)),
    f"{RUN}, with timers": Tool((GREENCC,), partial(_greencc, timers=True)),
    PERF: Tool((clang(),), partial(_perf, stacks=False)),
    f"{PERF}, with DWARF stacks": Tool((clang(),), partial(_perf, stacks=True)),
    COUNTING: Tool((clang(), PROFILING), _profile_generate),
    CALLGRIND: Tool((clang(),), _callgrind),
}
