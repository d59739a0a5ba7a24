"""Builds a base revision and the working tree in a scratch folder, and runs them in turns."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from greencc.analysis.compare.runner import balanced_order, stop_if
from greencc.analysis.gate import trees
from greencc.analysis.gate.files import SUFFIX, find_profiles
from greencc.attribute.attribution import attribute
from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import BadInput, Broken, Failed, GreenccError
from greencc.base.words import printable
from greencc.profile.store import read_profile, write_profile
from greencc.record.program import Program
from greencc.record.recorder import record
from greencc.record.request import Request
from greencc.record.signals import signals_held

# Equally long, since the length of a path moves the stack and changes what string functions do.
SIDES = ("base", "work")
_TITLES = {"base": "the base", "work": "the working tree"}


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
def profiled(setup: Setup) -> Iterator[list[Path]]:
    """The base's profile and the working tree's, or a folder of them for each, until it ends."""
    checkout = trees.find_checkout()
    commit = trees.find_commit(checkout, setup.base)
    inside = Path.cwd().relative_to(checkout)
    with scratch_folder() as scratch:
        trees.copy_revision(checkout, commit, scratch / "base")
        trees.copy_working_tree(checkout, scratch / "work")
        for side in SIDES:
            _say(f"building {_TITLES[side]}" + f", {commit[:12]}" * (side == "base"))
            _build(setup.build, scratch / side / inside, scratch, _TITLES[side])
        _say(f"running each {setup.repeats} times, in turns")
        yield _run_in_turns(setup, checkout, scratch, inside)


def _run_in_turns(setup: Setup, checkout: Path, scratch: Path, inside: Path) -> list[Path]:
    results = scratch / "profiles"
    base_fails = False
    # The first turn of each warms caches, and leaves whatever files a first run makes.
    for turn, index in enumerate([0, 1, *balanced_order(2, setup.repeats)]):
        side = SIDES[index]
        command = [_in_copy(word, checkout, scratch / side) for word in setup.request.command]
        request = replace(setup.request, command=command)
        folder = results / side / str(turn)
        with _working_in(scratch / side / inside):
            if setup.profiles:
                may_fail = side == "base" or base_fails
                base_fails |= _run_tests(request, setup.profiles, folder, _TITLES[side], may_fail)
            else:
                _run_program(request, folder if turn > 1 else None, _TITLES[side])
        if turn < 2:
            shutil.rmtree(folder, ignore_errors=True)
    joined = [_join_repeats(results / side, results / f"{side}-joined") for side in SIDES]
    return joined if setup.profiles else [next(folder.iterdir()) for folder in joined]


def _in_copy(word: str, checkout: Path, copy: Path) -> str:
    """An absolute path into the checkout would give both sides the same file."""
    moved = str(copy) + word.removeprefix(str(checkout))
    return moved if f"{word}/".startswith(f"{checkout}/") and os.path.exists(moved) else word


def _run_program(request: Request, folder: Path | None, title: str) -> None:
    try:
        with record(request) as recording:
            stop_if(recording.interrupted, recording.status)
            _check_status(recording.status, request.command[0])
            if folder:
                folder.mkdir(parents=True)
                name = os.path.basename(request.command[0])
                write_profile(attribute(recording), folder / f"{name}{SUFFIX}")
    except GreenccError as error:  # 126 and 127 are for `run`, which stands in for its program
        raise GreenccError(f"in {title}, {error}") from error


def _run_tests(request: Request, profiles: Path, folder: Path, title: str, may_fail: bool) -> bool:
    """True if the runner failed. That must not block the change which mends the base's tests."""
    with signals_held() as signals, closing(Program(request, _environment(), signals)) as runner:
        while not runner.wait(1):
            pass
    status = (runner.ending and runner.ending.exit_code) or 0
    stop_if(signals.interrupted, status)
    found = find_profiles(profiles)
    if not (found and may_fail) or status > 128:
        _check_status(status, f"in {title}, {request.command[0]}")
    if not found:
        raise Failed(f"{title} left no profile in {profiles}", "check --profiles")
    for name, path in found.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, folder / f"{name}{SUFFIX}")
    return status != 0


def _join_repeats(turns: Path, target: Path) -> Path:
    """One profile for each test, from a folder for each turn."""
    found = [find_profiles(turn) for turn in sorted(turns.iterdir(), key=lambda p: int(p.name))]
    for name in {name for paths in found for name in paths}:
        profiles = [read_profile(paths[name]) for paths in found if name in paths]
        if len({profile.meter for profile in profiles}) > 1:
            raise Broken("the meter changed between runs", "name one with --meter")
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        runs = [run for profile in profiles for run in profile.runs]
        warnings = list(dict.fromkeys(line for profile in profiles for line in profile.warnings))
        write_profile(
            replace(profiles[0], runs=runs, warnings=warnings), target / f"{name}{SUFFIX}"
        )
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
    _check_status(status, f"the build of {title}")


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


def _check_status(status: int, what: str) -> None:
    if status:
        raise Failed(f"{what} failed with status {status}", "mend it and try again")


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """The recorder starts a program in its own folder, with its own environment."""
    home, named = os.getcwd(), os.environ.get("PWD")
    os.chdir(folder)
    os.environ["PWD"] = str(folder)
    try:
        yield
    finally:
        os.chdir(home)
        os.environ["PWD"] = named or home


def _say(text: str) -> None:
    print(f"greencc: {printable(text)}", file=sys.stderr, flush=True)
