"""Runs the programs behind profiles again, whole and untraced."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from greencc.analysis.dataset.blocks import Origin
from greencc.analysis.dataset.workloads import run_quietly
from greencc.base.errors import BadInput, BadUsage
from greencc.profile.model import Profile
from greencc.profile.store import read_profile
from greencc.record.request import Request


@dataclass
class Subject:
    plain: list[str]
    """Its command, as built without probes if that is known."""
    folder: str
    profiles: list[Profile] = field(default_factory=list)


def read_programs(
    paths: Sequence[Path], plain: Sequence[str], notes: list[str]
) -> dict[str, Subject]:
    """By the command that was profiled. `plain` is empty, or has a command for each path."""
    programs: dict[str, Subject] = {}
    for index, path in enumerate(paths):
        profile = read_profile(path)
        if profile.partial or profile.ranks:
            raise BadInput(f"{path} is not of one whole run", "record the program again")
        program = Subject(profile.command, profile.folder)
        if plain:
            program = Subject(_words(plain[index]), os.getcwd())
        elif not os.path.isdir(profile.folder):
            raise BadInput(
                f"{path} was recorded in {profile.folder}, which is gone",
                "give its command with --plain",
            )
        elif any(file.instrumented for file in profile.runs[0].objects):
            notes.append(
                f"The whole runs for {path} include its probes, so its errors read low. Build it "
                "again with GREENCC_PROBES=off, and name that with --plain."
            )
        programs.setdefault(shlex.join(profile.command), program).profiles.append(profile)
    return programs


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if not words:
        raise BadUsage(f"--plain {command!r} is not a command", "quote it as for a shell")
    return words


def run_whole(
    programs: Mapping[str, Subject], order: Iterable[str], request: Request, origin: Origin
) -> dict[str, list[float]]:
    """Each program's joules above idle, for each time that `order` names it."""
    joules, here = defaultdict(list), os.getcwd()
    for name in order:
        os.chdir(programs[name].folder)
        try:
            profile = run_quietly(replace(request, tracer="none"), programs[name].plain)
        finally:
            os.chdir(here)
        if (profile.meter, profile.machine["cpu"]) != (origin.meter, origin.machine):
            raise BadInput(
                f"the profiles have {origin.meter} on {origin.machine}, and runs here have "
                f"{profile.meter} on {profile.machine['cpu']}",
                "record them here, or give --meter",
            )
        joules[name].append(profile.runs[0].totals.program_joules)
    return joules
