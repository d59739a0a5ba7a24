"""Finds the newest stored profile in which a binary ran."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from greencc.base.errors import GreenccError
from greencc.binary.elf import Elf
from greencc.profile.folder import FOLDER
from greencc.profile.model import Profile
from greencc.profile.store import read_profile

_MOST_PROFILES = 100
_SOURCE_FOLDER = re.compile(rb"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", re.MULTILINE)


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


def last_run(elf: Elf) -> LastRun | None:
    binary = Path(elf.path).resolve()
    for path in _profiles(binary)[:_MOST_PROFILES]:
        with suppress(GreenccError):  # one damaged profile must not hide the others
            for candidate in read_profile(path, ["objects"]).runs[0].objects:
                if candidate.path == str(binary):
                    profile = read_profile(path, ["objects", "functions"])
                    if candidate.build_id and elf.build_id:
                        changed = candidate.build_id != elf.build_id
                    else:
                        changed = binary.stat().st_mtime > profile.runs[0].totals.started_at
                    return _summarise(path, profile, candidate.path, changed)
    return None


def _summarise(path: Path, profile: Profile, binary: str, changed: bool) -> LastRun:
    joules: dict[str, float] = {}
    for run in profile.runs:
        for function in run.functions:
            if function.object is not None and run.objects[function.object].path == binary:
                joules[function.name] = joules.get(function.name, 0) + function.joules
    totals = [run.totals for run in profile.runs]
    return LastRun(
        profile=str(path),
        command=profile.command,
        started_at=totals[0].started_at,
        exit_code=totals[-1].exit_code,
        basis=profile.basis,
        cpu_seconds=fmean(total.cpu_seconds for total in totals),
        program_joules=fmean(total.program_joules for total in totals),
        target_joules=sum(joules.values()) / len(totals),
        costliest_function=max(joules, key=joules.__getitem__, default=None),
        changed_since=changed,
    )


def _profiles(binary: Path) -> list[Path]:
    """Newest first."""
    times = {}
    for place in set(_places(binary)):
        with suppress(OSError):
            for path in (place / FOLDER).glob("*.greencc"):
                with suppress(OSError):
                    times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _places(binary: Path) -> Iterator[Path]:
    """Where a person would have run it: here, beside or above it, or in its source folder."""
    yield Path.cwd()
    for folder in binary.parents:
        yield folder
        with suppress(OSError):
            if found := _SOURCE_FOLDER.search((folder / "CMakeCache.txt").read_bytes()):
                yield Path(os.fsdecode(found[1]))
