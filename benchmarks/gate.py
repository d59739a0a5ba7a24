"""How often `greencc gate` catches a regression and names it, and how often it passes no change."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import sources
from benchmarks.commands import GREENCC, TEST_PROGRAMS, WORKLOADS, output_of
from greencc.commands import dispatch

SOURCE = TEST_PROGRAMS / "gate" / "regresses.c"
WORKLOAD = WORKLOADS / "mixed.lua"
STEPS = "100000"


@dataclass(frozen=True)
class Case:
    title: str
    base: Path
    work: Path
    arguments: list[str]
    is_right: Callable[[dict[str, Any]], bool]


def passes(test: dict[str, Any]) -> bool:
    return bool(test["verdict"] != "fail")


def names_parse(test: dict[str, Any]) -> bool:
    return bool(test["verdict"] == "fail" and test["cause"]["name"] == "parse")


def names_the_calling_line(test: dict[str, Any]) -> bool:
    if test["checks"]["libraries"]["verdict"] != "fail":
        return False
    return "the calling line" in SOURCE.read_text().splitlines()[test["cause"]["line"] - 1]


def build_cases(scratch: Path) -> dict[str, Case]:
    def build(name: str, *arguments: str | Path) -> Path:
        output_of(GREENCC, "-O2", *arguments, "-o", scratch / name)
        return scratch / name

    base, again = build("base", SOURCE), build("again", SOURCE, "-Wl,--build-id=0x01020304")
    more, rescans = build("more", SOURCE, "-DMORE=3"), build("rescans", SOURCE, "-DRESCAN")
    lua = build("lua", "-DLUA_USE_POSIX", *sources.lua_files(), "-lm")
    return {
        "rise": Case("3% more in one function, caught and named", base, more, [STEPS], names_parse),
        "same": Case("Unchanged, passes", base, again, [STEPS], passes),
        "libc": Case("Unchanged and mostly in libc, passes", rescans, rescans, [STEPS], passes),
        "lua": Case("Lua unchanged, passes", lua, lua, [str(WORKLOAD), "5"], passes),
        "strlen": Case(
            "strlen in a loop, caught at its line", base, rescans, [STEPS], names_the_calling_line
        ),
    }


def enter_checkout(case: Case, folder: Path) -> None:
    """The binaries are what is committed and changed, which saves two builds in each try."""
    folder.mkdir()
    os.chdir(folder)
    shutil.copy(case.base, "app")
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init"], ["add", "app"], ["commit", "--no-gpg-sign", "-m", "Base"]):
        output_of(*git, *arguments)
    shutil.copy(case.work, "app")


def gate(case: Case, options: list[str], output: Path) -> dict[str, Any]:
    """In this process, which saves a start-up for each try."""
    fixed = ["--build=true", "--fail-above=2%", "--format=json", f"--output={output}"]
    if (status := dispatch(["gate", *fixed, *options, "./app", *case.arguments], ["gate"])) > 1:
        raise SystemExit(status)
    test: dict[str, Any] = json.loads(output.read_text())["tests"][0]
    return test


def summary(case: Case, tests: list[dict[str, Any]]) -> str:
    def span(check: str) -> str:
        changes = [test["checks"][check]["change"] for test in tests]
        return f"{min(changes):+.2%} to {max(changes):+.2%}"

    unsure = sum(test["verdict"] == "unsure" for test in tests)
    return (
        f"{case.title}: {sum(map(case.is_right, tests))} of {len(tests)}, {unsure} unsure; "
        f"counted {span('counts')}, {tests[0]['basis']} energy {span('energy')}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="rise, same, libc, lua or strlen; default: all")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--aslr", action="store_true", help="leave addresses random")
    parser.add_argument("--busy", action="store_true", help="keep another core busy")
    options = parser.parse_args()
    gate_options = [f"--repeat={options.repeat}", *["--aslr"] * options.aslr]
    right = True
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        scratch = Path(name)
        cases = build_cases(scratch)
        stack.callback(os.chdir, os.getcwd())
        if options.busy:
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        for key in options.cases or cases:
            case, output = cases[key], scratch / "result.json"
            enter_checkout(case, scratch / f"checkout-{key}")
            tests = [gate(case, gate_options, output) for _ in range(options.tries)]
            print(f"{summary(case, tests)}; load average {os.getloadavg()[0]:.1f}", flush=True)
            right &= all(map(case.is_right, tests))
    return 0 if right else 1


if __name__ == "__main__":
    raise SystemExit(main())
