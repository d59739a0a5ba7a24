"""Builds real projects unchanged, runs their tests, and compares their objects with clang's."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sources
from benchmarks.commands import output_of
from greencc.driver.classify import Command
from greencc.driver.plan import CHAIN, FUSED, PASSED
from greencc.driver.toolchain import find_toolchain

PROGRAMS = Path(sys.executable).parent
LEVELS = ("-O0", "-O2", "-O3 -march=native")
CHAIN_SHARE = 0.95

# Stands in front of greencc to note each command and its route, which the build does not see.
RECORDER = """#!/bin/sh
log=$(mktemp "{logs}/XXXXXXXX")
printf '%s\\0' "$PWD" {name} "$@" > "$log.command"
GREENCC_VERBOSE=1 "{programs}/{name}" "$@" 2> "$log"
status=$?
grep -av '^greencc: [cfps]' "$log" >&2
exit $status
"""


@dataclass(frozen=True)
class Project:
    source: Callable[[], Path]
    configure: str
    build: str
    test: str
    only_cc: bool = False


def _cmake(source: Callable[[], Path], options: str, only_cc: bool = False) -> Project:
    configure = f"cmake -B out -DCMAKE_BUILD_TYPE=Release {options}"
    test = "ctest --test-dir out --no-tests=error --output-on-failure"
    return Project(source, configure, "cmake --build out -j $JOBS", test, only_cc)


_GTEST = "-DBUILD_GMOCK=OFF -Dgtest_build_tests=ON"
PROJECTS = {
    "lua": Project(
        sources.lua, "true", "make -j $JOBS CC=greencc", "cd testes && ../lua -e _U=true all.lua"
    ),
    "libyaml": Project(
        lambda: sources.debian("libyaml"),
        "./bootstrap && ./configure",
        "make -j $JOBS",
        "make check",
    ),
    "fribidi": Project(
        lambda: sources.debian("fribidi"),
        "meson setup out --buildtype=release -Ddocs=false",
        "ninja -C out -j $JOBS",
        "meson test -C out --num-processes $JOBS",
    ),
    "expat": _cmake(lambda: sources.debian("expat") / "expat", "-DEXPAT_BUILD_DOCS=OFF", True),
    "googletest-ninja": _cmake(sources.googletest, f"-G Ninja {_GTEST}"),
    "googletest-make": _cmake(sources.googletest, f"-G 'Unix Makefiles' {_GTEST}"),
}


@dataclass(frozen=True)
class Compile:
    directory: str
    program: str
    arguments: tuple[str, ...]
    source: str
    route: str
    reason: str


def build_and_test(project: Project, scratch: Path, jobs: int) -> list[Compile]:
    tree, shims, logs = scratch / "tree", scratch / "bin", scratch / "logs"
    shutil.copytree(project.source(), tree)
    shims.mkdir()
    for name in ("greencc", "green++"):
        (shims / name).write_text(RECORDER.format(logs=logs, name=name, programs=PROGRAMS))
        (shims / name).chmod(0o755)
    environment = {"PATH": f"{shims}:{os.environ['PATH']}", "JOBS": str(jobs)}
    environment |= {"CC": "greencc", "CXX": "c++" if project.only_cc else "green++"}

    logs.mkdir()
    output_of("sh", "-c", project.configure, folder=tree, environment=environment)
    for probe in logs.iterdir():
        probe.unlink()
    output_of("sh", "-c", project.build, folder=tree, environment=environment)
    output_of("sh", "-c", project.test, folder=tree, environment=environment)
    compiles = [item for log in logs.glob("*.command") for item in _compiles(log)]
    return sorted(compiles, key=lambda item: (item.source, item.arguments))


def _compiles(log: Path) -> list[Compile]:
    directory, program, *arguments = log.read_text().split("\0")[:-1]
    said = [line.split(": ", 2) for line in log.with_suffix("").read_text().splitlines()]
    routes = [line[1:] for line in said if line[1:2] in ([CHAIN], [FUSED], [PASSED])]
    return [
        Compile(directory, program, tuple(arguments), source.name, *routes[-1])
        for source in Command(arguments).compiled
    ]


def matches_clang(item: Compile, flags: str, scratch: Path) -> bool:
    """Whether, without probes, every instruction, address and relocation is plain clang's."""
    toolchain = find_toolchain()
    listings = []
    for compiler in (toolchain.driver(item.program == "green++"), [str(PROGRAMS / item.program)]):
        output = str(scratch / "compared.o")
        command = [*compiler, *item.arguments, *flags.split(), "-w", "-o", output]
        output_of(*command, folder=Path(item.directory), environment={"GREENCC_PROBES": "off"})
        listing = output_of(toolchain.require("llvm-objdump"), "-dr", output)
        listings.append(sorted(listing.strip().split("\n\nDisassembly of section")))
    return listings[0] == listings[1]


def check(name: str, jobs: int, most_objects: int | None) -> bool:
    with tempfile.TemporaryDirectory(prefix="real-build-") as folder:
        compiles = build_and_test(PROJECTS[name], Path(folder), jobs)
        routes = Counter(item.route for item in compiles)
        shares = ", ".join(f"{routes[route]} {route}" for route in (CHAIN, FUSED, PASSED))
        print(f"{name}: built, tests passed; {len(compiles)} files: {shares}", flush=True)
        for item in compiles:
            if item.route != CHAIN:
                print(f"  {item.source}: {item.route}: {item.reason}")
        passed = routes[CHAIN] >= CHAIN_SHARE * len(compiles)

        objects = [item for item in compiles if "-c" in item.arguments]
        if most_objects is not None and most_objects < len(objects):
            objects = [objects[n * len(objects) // most_objects] for n in range(most_objects)]
        for level in LEVELS if objects else ():
            differ = [item for item in objects if not matches_clang(item, level, Path(folder))]
            same = f"{len(objects) - len(differ)} of {len(objects)}"
            print(f"  {level}: {same} objects have clang's instructions", flush=True)
            for item in differ:
                innocent = matches_clang(item, f"{level} -gline-tables-only", Path(folder))
                cause = "line tables change clang's own code" if innocent else "the chain differs"
                print(f"    {item.source}: {cause}", flush=True)
            passed &= not differ
    return passed
