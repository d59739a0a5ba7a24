"""Builds a base revision and the working tree in a scratch folder, and runs them in turns."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from greencc.analysis.gate import trees
from greencc.analysis.gate.checks import ENERGY, SHORTEST_SECONDS, energy_interval
from greencc.analysis.gate.files import SUFFIX, compare_paths, find_profiles, simulation_of
from greencc.analysis.gate.judgement import ITERATION, Decision, Judgement
from greencc.analysis.gate.places import COPY, Repository
from greencc.analysis.gate.policy import Policy
from greencc.base.cleanup import child, scratch_folder
from greencc.base.errors import BadInput, Failed, Unavailable
from greencc.base.notices import Notice
from greencc.base.processes import environment_without_repository
from greencc.base.statistics import ALPHA, Looks, Verdict
from greencc.measure.series import (
    Procedure,
    RunFailed,
    Trial,
    check_status,
    measure_once,
    run_series,
    run_unrecorded,
    turns,
)
from greencc.profile.combine import as_repeats
from greencc.profile.model import Totals
from greencc.profile.store import read_profile, write_profile
from greencc.profile.units import units_of
from greencc.record.choosing import NOT_TRACED
from greencc.record.recording import Recording
from greencc.tracers.request import Request, Tracing
from greencc.tracers.valgrind import find_valgrind

# Equally long, since the length of a path moves the stack and changes what string functions do.
SIDES = ("base", "work")
_TITLES = ("the base", "the working tree")
# What a simulation usually takes; see docs/reference/figures.md.
_START_SECONDS, _SLOWDOWN = 1.5, 70


@dataclass(frozen=True)
class Setup:
    base: str
    build: str
    """A shell command."""
    request: Request
    repeats: int
    profiles: Path | None
    """Where the command leaves profiles of its own, if it is a test runner."""
    simulation_seconds: float
    """The budget for simulating both sides."""
    stop_early: bool


class Gated(NamedTuple):
    decision: Decision
    paths: list[Path]
    """The base's profile and the working tree's, or a folder of them for each."""


@contextmanager
def gate(setup: Setup, policy: Policy, say: Callable[[str], None]) -> Iterator[Gated]:
    """Build, run and judge. The profiles last as long as the `with` block."""
    checkout = trees.find_checkout()
    commit = trees.find_commit(checkout, setup.base)
    inside = Path.cwd().relative_to(checkout)
    with scratch_folder() as scratch:
        copies = {side: scratch / side / COPY for side in SIDES}
        trees.copy_revision(checkout, commit, copies["base"])
        trees.copy_working_tree(checkout, copies["work"])
        files = trees.files_in(copies.values())
        policy = replace(policy, repository=Repository(str(checkout), files, str(inside)))
        requests = []
        say(f"building the base, {commit[:12]}, and then the working tree")
        for side, title in zip(SIDES, _TITLES, strict=True):
            _build(setup.build, copies[side] / inside, scratch, title)
            command = [_in_copy(word, checkout, copies[side]) for word in setup.request.command]
            folder = str(copies[side] / inside)
            requests.append(replace(setup.request, command=command, folder=folder))
        say(f"running them in turns, {'at most ' * setup.stop_early}{setup.repeats} of each")
        results = [scratch / "profiles" / side for side in SIDES]
        procedure = Procedure(setup.repeats)  # its warm-up leaves whatever files a first run makes
        if setup.profiles:
            _run_tests(requests, procedure, setup.profiles, results)
        else:
            done = _run_program(requests, procedure, results, policy if setup.stop_early else None)
            policy = replace(
                policy, looks=Looks(setup.repeats).tests(done) if setup.stop_early else 1
            )
        folders = [_join_repeats(side, side.with_name(f"{side.name}-joined")) for side in results]
        paths = folders if setup.profiles else [next(folder.iterdir()) for folder in folders]
        decision = compare_paths(paths[0], paths[1], policy)
        if setup.simulation_seconds and any(map(_needs_simulation, decision.judgements)):
            try:
                _simulate(setup, requests, folders, say)
                decision = compare_paths(paths[0], paths[1], policy)
            except (Unavailable, Failed) as problem:
                effect = "Nothing was simulated, so counts stand in where timed runs cannot tell,"
                decision.warnings.append(Notice.because("not-simulated", effect, problem))
        yield Gated(decision, paths)


def _run_program(
    requests: list[Request], procedure: Procedure, results: list[Path], stop_by: Policy | None
) -> int:
    """Return how many rounds were run. With a policy, they stop once its verdict is clear."""
    joules: list[list[float]] = [[] for _ in requests]
    name, longest_seconds = os.path.basename(requests[0].command[0]), 0.0

    def take(trial: Trial, _: Recording) -> None:
        nonlocal longest_seconds, stop_by
        folder, run = results[trial.command] / str(trial.number), trial.profile.runs[0]
        folder.mkdir(parents=True)
        write_profile(trial.profile, folder / (name + SUFFIX))
        units = units_of(run, stop_by.per)[1] if stop_by and stop_by.per else 1
        joules[trial.command].append(run.totals.program_joules / units)
        longest_seconds = max(longest_seconds, run.totals.cpu_seconds)
        if run.benchmarks:  # each has a verdict of its own
            stop_by = None

    def is_clear(done: int) -> bool:
        if not stop_by or stop_by.exclude or longest_seconds < 2 * SHORTEST_SECONDS:
            return False
        alpha = ALPHA / Looks(procedure.repeats).tests(done)
        low, high = energy_interval(joules[0], joules[1], True, alpha)
        return high < 0 or low > stop_by.applied_limit(name, fmean(joules[0]))

    try:
        run_series(requests, procedure, take, _TITLES, is_clear=is_clear)
    except RunFailed as failure:
        failure.remedy = _missing_input(requests[failure.command]) or failure.remedy
        raise
    return len(joules[0])


def _missing_input(request: Request) -> str | None:
    """Return a remedy if an argument names a file that is here, and not in the side's copy."""
    for word in request.command[1:]:
        if os.path.isfile(word) and not os.path.exists(request.locate(word)):
            return (
                f"that side's copy has no {word}, so if it is an input, commit it to the base "
                f"or give its absolute path, {os.path.abspath(word)}"
            )
    return None


def _needs_simulation(found: Judgement) -> bool:
    """Whether timed runs left a whole run of fixed work undecided."""
    if not found.checks or found.unit == ITERATION or found.mismatches:
        return False
    if found.verdicts.get(ENERGY) == Verdict.PASS:
        return False
    return found.ruling.evidence != ENERGY or found.ruling.verdict == Verdict.UNSURE


def _simulate(
    setup: Setup, requests: list[Request], folders: list[Path], say: Callable[[str], None]
) -> None:
    """Put a simulation beside each profile. Raises if that fails, or would take too long."""
    find_valgrind()
    timed = [find_profiles(folder) for folder in folders]
    profiles = (read_profile(path, ()) for paths in timed for path in paths.values())
    seconds = sum(_simulation_seconds(profile.runs[0].totals) for profile in profiles)
    if seconds > setup.simulation_seconds:
        raise Failed(
            f"it would take about {seconds:.0f} s",
            "raise --simulate-budget, or give the program less work",
        )
    say("timed runs cannot tell, so simulating each once")
    deadline = time.monotonic() + setup.simulation_seconds
    for request, paths in zip(requests, timed, strict=True):
        left = max(deadline - time.monotonic(), 1)
        if setup.profiles:
            environment = _environment() | {"GREENCC_TRACER": Tracing.SIMULATE}
            run_unrecorded(replace(request, environment=environment), left)
            for name, path in find_profiles(Path(request.locate(str(setup.profiles)))).items():
                if name in paths:
                    shutil.move(path, simulation_of(paths[name]))
        else:
            profile = measure_once(
                replace(request, tracer=Tracing.SIMULATE, rerun_seconds=left), request.command
            )
            for notice in (notice for notice in profile.warnings if notice.code == NOT_TRACED):
                raise Failed(notice.subject, notice.remedy)
            write_profile(profile, simulation_of(*paths.values()))


def _simulation_seconds(totals: Totals) -> float:
    return _START_SECONDS + totals.wall_seconds + _SLOWDOWN * totals.cpu_seconds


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
    """Return an environment with this greencc as the compiler, even if it is not on PATH."""
    environment = environment_without_repository()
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
