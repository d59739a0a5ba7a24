"""Runs the programs behind profiles again, whole and untraced."""

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from greencc.analysis.compare.lines import split_line
from greencc.analysis.dataset.blocks import Origin
from greencc.base.errors import BadInput, BadUsage
from greencc.base.notices import Notice
from greencc.measure.series import Procedure, Trial, run_series
from greencc.profile.model import Profile
from greencc.profile.store import read_profile
from greencc.record.recording import Recording
from greencc.tracers.request import Request, Tracing


@dataclass
class Subject:
    plain: list[str]
    """Its command, as built without probes if that is known."""
    folder: str
    profiles: list[Profile] = field(default_factory=list)


def read_programs(
    paths: Sequence[Path], plain: Sequence[str], notes: list[Notice]
) -> dict[str, Subject]:
    """By the command that was profiled. `plain` is empty, or has a command for each path."""
    programs: dict[str, Subject] = {}
    for index, path in enumerate(paths):
        profile = read_profile(path)
        if profile.partial or profile.ranks:
            raise BadInput(f"{path} is not of one whole run", "record the program again")
        program = Subject(profile.command, profile.folder)
        if plain:
            program = Subject(split_line(plain[index]), os.getcwd())
        elif not os.path.isdir(profile.folder):
            raise BadInput(
                f"{path} was recorded in {profile.folder}, which is gone",
                "give its command with --plain",
            )
        elif any(file.instrumented for file in profile.runs[0].objects):
            notes.append(
                Notice(
                    "probes-included",
                    f"The whole runs for {path} include its probes, so its errors read low",
                    "Build it again with GREENCC_PROBES=off, and name that with --plain",
                    str(path),
                )
            )
        programs.setdefault(shlex.join(profile.command), program).profiles.append(profile)
    return programs


def run_whole(
    programs: Mapping[str, Subject],
    runs: int,
    request: Request,
    origin: Origin,
    progress: Callable[[int], None],
) -> dict[str, list[float]]:
    """Return each program's joules above idle, in each of its runs."""
    names, joules = list(programs), defaultdict(list)

    def take(trial: Trial, _: Recording) -> None:
        meter, cpu = trial.profile.meter, trial.profile.machine.cpu
        if (meter, cpu) != (origin.meter, origin.machine):
            raise BadUsage(
                f"the profiles have {origin.meter} on {origin.machine}, and runs here have "
                f"{meter} on {cpu}",
                "record them here, or give --meter",
            )
        joules[names[trial.command]].append(trial.totals.program_joules)
        progress(trial.number)

    whole = replace(request, tracer=Tracing.NONE, discard_output=True)
    requests = [replace(whole, command=its.plain, folder=its.folder) for its in programs.values()]
    run_series(requests, Procedure(runs, warmups=0), take)
    return joules
