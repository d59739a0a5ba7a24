"""Builds and tests one package with one compiler, and records what happened, unfiltered."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import sources
from benchmarks.commands import GREENCC, TEST_PROGRAMS, helper, output_of
from benchmarks.real_builds.packages import PACKAGES
from greencc.base.cleanup import child
from greencc.base.processes import children_cpu_seconds

CONFIGURE, BUILD, TESTS, SAMPLED, TIMERS = "configure", "build", "tests", "run", "run with timers"
_STEP_LIMIT_SECONDS = 900


@dataclass(frozen=True)
class Step:
    status: int
    output: str
    cpu_seconds: float


@dataclass
class Observation:
    compilers: tuple[str, str]
    """CC and CXX."""
    steps: dict[str, Step] = field(default_factory=dict)
    """A failed configure or build is the last."""
    answers: dict[str, str] = field(default_factory=dict)
    """The text of each file that configure wrote its answers to."""
    exports: list[str] = field(default_factory=list)
    counted_instructions: dict[str, int] = field(default_factory=dict)
    """For each step under `greencc run` that stored a profile."""
    messages: dict[str, str] = field(default_factory=dict)
    """What `greencc run` itself printed in each of those steps."""

    @property
    def cpu_seconds(self) -> float:
        return sum(step.cpu_seconds for step in self.steps.values())


def hardening_flags(tree: Path) -> dict[str, str]:
    hardened = {"DEB_BUILD_MAINT_OPTIONS": "hardening=+all", "DEB_BUILD_PATH": str(tree)}
    lines = output_of("dpkg-buildflags", environment=hardened).splitlines()
    return dict(line.split("=", 1) for line in lines)


def observe(
    name: str, compilers: tuple[str, str], tree: Path, jobs: int, profiled: bool
) -> Observation:
    """Work in `tree`, which is replaced. With `profiled`, also test under `greencc run`."""
    package, seen = PACKAGES[name], Observation(compilers)
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(sources.debian(name), tree, symlinks=True)
    environment = os.environ | hardening_flags(tree)
    environment |= {"CC": compilers[0], "CXX": compilers[1], "LC_ALL": "C.UTF-8"}
    environment |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment |= {"JOBS": str(jobs), "GIT_CEILING_DIRECTORIES": str(tree.parent)}

    def run(step: str, script: str, *launcher: str | Path) -> bool:
        seen.steps[step], said = _run(script, launcher, tree, environment)
        if said:
            seen.messages[step] = said
        return seen.steps[step].status == 0

    configured = run(CONFIGURE, package.configure)
    for path in (path for pattern in package.answers for path in sorted(tree.glob(pattern))):
        seen.answers[str(path.relative_to(tree))] = path.read_text(errors="replace")
    if not configured or not run(BUILD, f"export MAKEFLAGS=-j$JOBS\n{package.build}"):
        return seen
    seen.exports = exports(tree)
    run(TESTS, package.test)
    if profiled:
        without_perf = helper(TEST_PROGRAMS / "refuses_perf.c")
        for step, before in ((SAMPLED, []), (TIMERS, [without_perf])):
            profile = tree.with_name(f"{step.replace(' ', '-')}.profile")
            profile.unlink(missing_ok=True)
            run(step, package.test, *before, GREENCC, "run", "-q", "-o", profile, "--")
            if profile.exists():
                report = json.loads(output_of(GREENCC, "report", profile, "--format", "json"))
                seen.counted_instructions[step] = report["counted"]["instructions"] or 0
    return seen


def _run(
    script: str, launcher: tuple[str | Path, ...], tree: Path, environment: dict[str, str]
) -> tuple[Step, str]:
    """Return the script's outcome, and what the launcher printed."""
    log, messages = tree.with_name("step.log"), tree.with_name("launcher.log")
    log.write_text("")
    command = [*launcher, "sh", "-c", f"exec > {shlex.quote(str(log))} 2>&1\n{script}"]
    before = children_cpu_seconds()
    with messages.open("wb") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        with child(command, cwd=tree, env=environment, start_new_session=True, **streams) as shell:
            try:
                shell.wait(_STEP_LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                os.write(file.fileno(), f"killed after {_STEP_LIMIT_SECONDS} s\n".encode())
    step = Step(shell.returncode, log.read_text(errors="replace"), children_cpu_seconds() - before)
    return step, messages.read_text(errors="replace")


def exports(tree: Path) -> list[str]:
    """List each program and library under `tree`, with what it exports and the libraries it needs.

    Hidden definitions count too, since `nm` lists them.
    """
    lines = set()
    for path in tree.rglob("*"):
        if not (table := _symbol_table(path)):
            continue
        name = path.relative_to(tree)
        lines.add(f"{name}: exists")
        for line in output_of("readelf", "--wide", "--dynamic", table, path).splitlines():
            match line.split():
                case [_, "(NEEDED)", *_, library]:
                    lines.add(f"{name}: needs {library}")
                case [
                    _,
                    _,
                    _,
                    kind,
                    "GLOBAL" | "WEAK" | "UNIQUE" as binding,
                    _,
                    *_,
                    section,
                    symbol,
                ]:
                    if "UND" not in line.split()[6:8]:
                        # A copied symbol ends with the number of its version, such as "(3)".
                        symbol = section if symbol.startswith("(") else symbol
                        lines.add(f"{name}: {binding} {kind} {symbol}")
    return sorted(lines)


def _symbol_table(path: Path) -> str | None:
    """The option that makes readelf list the file's exports, if it is linked or an archive."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(18)
    if header.startswith(b"!<arch>\n") and path.suffix == ".a":
        return "--syms"
    is_linked = header.startswith(b"\x7fELF") and header[16:] in (b"\2\0", b"\3\0")
    return "--dyn-syms" if is_linked else None
