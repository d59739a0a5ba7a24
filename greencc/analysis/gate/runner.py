"""Builds a base revision and the working tree in a scratch folder, and runs them in turns."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from greencc.analysis.gate import trees
from greencc.analysis.gate.files import SUFFIX, find_profiles
from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import BadInput, Failed
from greencc.measure.series import Procedure, Trial, check_status, run_series, run_unrecorded, turns
from greencc.profile.combine import as_repeats
from greencc.profile.store import read_profile, write_profile
from greencc.record.recording import Recording
from greencc.tracers.request import Request

# Equally long, since the length of a path moves the stack and changes what string functions do.
SIDES = ("base", "work")
_TITLES = ("the base", "the working tree")


@dataclass(frozen=True)
class Setup:
    base: str
    build: str
    """A shell command."""
    request: Request
    repeats: int
    profiles: Path | None = None
    """Where the command leaves profiles of its own, if it is a test runner."""


@contextmanager
def profiled(setup: Setup, say: Callable[[str], None]) -> Iterator[list[Path]]:
    """Give the base's profile and the working tree's, or a folder of them for each."""
    checkout = trees.find_checkout()
    commit = trees.find_commit(checkout, setup.base)
    inside = Path.cwd().relative_to(checkout)
    with scratch_folder() as scratch:
        trees.copy_revision(checkout, commit, scratch / "base")
        trees.copy_working_tree(checkout, scratch / "work")
        requests = []
        for side, title in zip(SIDES, _TITLES, strict=True):
            say(f"building {title}" + f", {commit[:12]}" * (side == "base"))
            _build(setup.build, scratch / side / inside, scratch, title)
            command = [_in_copy(word, checkout, scratch / side) for word in setup.request.command]
            folder = str(scratch / side / inside)
            requests.append(replace(setup.request, command=command, folder=folder))
        say(f"running each {setup.repeats} times, in turns")
        results = [scratch / "profiles" / side for side in SIDES]
        procedure = Procedure(setup.repeats)  # its warm-up leaves whatever files a first run makes
        if setup.profiles:
            _run_tests(requests, procedure, setup.profiles, results)
        else:
            _run_program(requests, procedure, results)
        joined = [_join_repeats(side, side.with_name(f"{side.name}-joined")) for side in results]
        yield joined if setup.profiles else [next(folder.iterdir()) for folder in joined]


def _run_program(requests: list[Request], procedure: Procedure, results: list[Path]) -> None:
    def take(trial: Trial, _: Recording) -> None:
        folder = results[trial.command] / str(trial.number)
        folder.mkdir(parents=True)
        write_profile(trial.profile, folder / (os.path.basename(trial.profile.command[0]) + SUFFIX))

    run_series(requests, procedure, take, _TITLES)


def _in_copy(word: str, checkout: Path, copy: Path) -> str:
    """An absolute path into the checkout would give both sides the same file."""
    moved = str(copy) + word.removeprefix(str(checkout))
    return moved if f"{word}/".startswith(f"{checkout}/") and os.path.exists(moved) else word


def _run_tests(
    requests: list[Request], procedure: Procedure, profiles: Path, results: list[Path]
) -> None:
    """Tests may fail in the base, and then in both. That must not block the fix."""
    base_fails = False
    for number, side in turns(len(requests), procedure):
        request, title = requests[side], _TITLES[side]
        status = run_unrecorded(replace(request, environment=_environment()))
        found = find_profiles(Path(request.locate(str(profiles))))
        if not (found and (side == 0 or base_fails)) or status > 128:
            check_status(status, request.command, f"in {title}, ")
        if not found:
            raise Failed(f"{title} left no profile in {profiles}", "check --profiles")
        base_fails |= status != 0
        for name, path in found.items():
            kept = results[side] / str(number) / f"{name}{SUFFIX}"
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, kept)
        if number < 1:
            shutil.rmtree(results[side] / str(number))


def _join_repeats(runs: Path, target: Path) -> Path:
    """Make one profile for each test, from a folder for each run."""
    found = [find_profiles(run) for run in sorted(runs.iterdir(), key=lambda run: int(run.name))]
    for name in {name for paths in found for name in paths}:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        joined = as_repeats([read_profile(paths[name]) for paths in found if name in paths])
        write_profile(joined, target / f"{name}{SUFFIX}")
    return target


def _build(script: str, folder: Path, scratch: Path, title: str) -> None:
    if not folder.is_dir():
        raise BadInput(f"{title} has no folder {folder.name}", "start from the checkout's top")
    environment = _environment() | {"PWD": str(folder), "TMPDIR": str(scratch)}
    # A session of its own, so that the whole build can be stopped before its files are removed.
    with child(
        script,
        shell=True,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=2,
        start_new_session=True,
    ) as build:
        status = build.wait()
    if status:
        raise Failed(f"the build of {title} failed with status {status}", "mend it and try again")


def _environment() -> dict[str, str]:
    """With this greencc as the compiler, even if it is not on PATH."""
    environment = trees.environment_without_repository()
    ours = [os.path.dirname(os.path.abspath(path)) for path in (sys.argv[0], sys.executable)]
    path = environment.get("PATH", os.defpath)
    compiler = shutil.which("greencc", path=os.pathsep.join([*ours, path])) or "greencc"
    folder = os.path.dirname(compiler)
    return environment | {
        "CC": compiler,
        "CXX": os.path.join(folder, "green++"),
        "PATH": os.pathsep.join(filter(None, [path, folder])),
        "GREENCC_REPORT": "0",
    }
