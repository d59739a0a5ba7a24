"""Where a binary's energy went in its last recorded run, and what has changed there since."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from greencc.analysis.estimate.changes import Change, find_changes
from greencc.analysis.estimate.hot import ranked_functions, watched
from greencc.analysis.estimate.stored import StoredProfiles
from greencc.base.errors import GreenccError
from greencc.binary.binary import Binary
from greencc.profile.store import read_profile


@dataclass(slots=True)
class RanFunction:
    name: str
    file: str | None
    line: int | None
    joules: float


@dataclass(slots=True)
class LastRun:
    """Figures are means, where the profile holds repeats."""

    profile: str
    command: list[str]
    started_at: float
    exit_code: int | None
    basis: str
    cpu_seconds: float
    program_joules: float
    target_joules: float
    """What was apportioned to the binary's own code."""
    costliest_function: str | None
    changed_since: bool
    functions: list[RanFunction]
    compared_functions: int = 0
    """How many hot functions were looked for in the present build."""
    changes: list[Change] = field(default_factory=list)


def last_run(
    binary: Binary, profiles: StoredProfiles, top: int | None, code_bytes: int | None
) -> LastRun | None:
    """It has the `top` costliest functions. Of changed code, about `code_bytes` are priced."""
    home = Path(binary.elf.path).resolve()
    for path in profiles.of(home):
        with suppress(GreenccError):  # the damage may be in a table that is read only now
            return _read(binary, home, path, top, code_bytes)
    return None


def _read(
    binary: Binary, home: Path, path: Path, top: int | None, code_bytes: int | None
) -> LastRun:
    profile = read_profile(path, ["objects", "functions"])
    totals = [run.totals for run in profile.runs]
    recorded = next(each for each in profile.runs[0].objects if each.path == str(home))
    if recorded.build_id and binary.elf.build_id:
        changed = recorded.build_id != binary.elf.build_id
    else:
        changed = binary.elf.modified_at > totals[0].started_at
    ranked = ranked_functions(profile, str(home))
    run = LastRun(
        profile=str(path),
        command=profile.command,
        started_at=totals[0].started_at,
        exit_code=totals[-1].exit_code,
        basis=profile.basis,
        cpu_seconds=fmean(total.cpu_seconds for total in totals),
        program_joules=fmean(total.program_joules for total in totals),
        target_joules=sum(each.joules for each in ranked),
        costliest_function=ranked[0].function.name if ranked else None,
        changed_since=changed,
        functions=[
            RanFunction(function.name, function.file, function.line, joules)
            for function, joules, _ in ranked[:top]
            if joules
        ],
    )
    # Without a table of symbols, a function that cannot be found may still be there.
    if changed and not binary.symbols.stripped and (hot := watched(ranked, profile)):
        run.compared_functions = len(hot)
        code = read_profile(path, ["blocks", "instructions", "sources", "imports"]).runs[0]
        code.functions = profile.runs[0].functions
        run.changes = find_changes(binary, code, hot, code_bytes)
    return run
