"""Compile time beside plain clang, and the wrapper's own start beside an empty Python.

Variants take turns on each file, and the measure is CPU time, so other load matters little.
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
from pathlib import Path

import greencc
from benchmarks import sources
from benchmarks.commands import usage_of
from greencc.driver.classify import Command
from greencc.driver.plan import Step, make_plan
from greencc.driver.settings import Settings
from greencc.driver.toolchain import find_toolchain

PROGRAMS = Path(sys.executable).parent
LIMITS = {"chain": 2.0, "fused": 1.4}
START_LIMIT = 1.5


def cpu_seconds(step: Step) -> float:
    return usage_of(step.arguments, environment=step.environment).cpu_seconds


def wrapped(words: list[str], cxx: bool, pipeline: str) -> Step:
    program = PROGRAMS / ("green++" if cxx else "greencc")
    return Step(pipeline, [str(program), *words], {"GREENCC_PIPELINE": pipeline})


def compile_ratios(name: str, files: list[Path], flags: list[str], rounds: int) -> bool:
    cxx = files[0].suffix != ".c"
    clang = find_toolchain().driver(cxx)
    totals = dict.fromkeys(("plain", *LIMITS), 0.0)
    for file in files:
        words = [*flags, "-c", str(file), "-o", "timed.o"]
        steps = [Step("plain", [*clang, *words]), *(wrapped(words, cxx, way) for way in LIMITS)]
        times = [[cpu_seconds(step) for step in steps] for _ in range(rounds)]
        for step, column in zip(steps, zip(*times, strict=True), strict=True):
            totals[step.name] += statistics.median(column)
    ratios = {way: totals[way] / totals["plain"] for way in LIMITS}
    shown = ", ".join(f"{way} {ratios[way]:.2f}× (limit {LIMITS[way]}×)" for way in LIMITS)
    print(f"{name}, {len(files)} files: clang {totals['plain']:.1f} s, {shown}", flush=True)
    return all(ratios[way] <= LIMITS[way] for way in LIMITS)


def start_ratio(rounds: int) -> bool:
    """The wrapper's start is what a compile costs beyond the very processes that it runs."""
    Path("empty.c").write_text("int empty;\n")
    words = ["-O2", "-c", "empty.c"]
    plan = make_plan(words, Command(words), False, find_toolchain(), Settings())
    work = {"fused": [plan.whole], "chain": plan.chains[0].steps(["1.bc", "2.bc", "3.s", "4.o"])}
    python = Step("python", [sys.executable, "-c", "pass"])
    passed = True
    for way, steps in work.items():
        own, empty = [], []
        for _ in range(rounds):
            own.append(cpu_seconds(wrapped(words, False, way)) - sum(map(cpu_seconds, steps)))
            empty.append(cpu_seconds(python))
        own_ms, empty_ms = 1000 * statistics.median(own), 1000 * statistics.median(empty)
        print(
            f"start, {way}: {own_ms:.1f} ms, `python -c pass` {empty_ms:.1f} ms: "
            f"{own_ms / empty_ms:.2f}× (limit {START_LIMIT}×)",
            flush=True,
        )
        passed &= own_ms <= START_LIMIT * empty_ms
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    # An install has bytecode, but a checkout under PYTHONDONTWRITEBYTECODE would never get any.
    compileall.compile_dir(Path(greencc.__file__).parent, quiet=1)
    lua, gtest = sources.lua(), sources.googletest() / "googletest"
    gtest_files = [path for path in sorted(gtest.glob("src/*.cc")) if path.name != "gtest-all.cc"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        results = [
            start_ratio(20 * rounds),
            compile_ratios("Lua -O2", sorted(lua.glob("l*.c")), ["-O2", "-DLUA_USE_LINUX"], rounds),
            compile_ratios(
                "googletest -O2", gtest_files, ["-O2", f"-I{gtest}", f"-I{gtest}/include"], rounds
            ),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
