"""Builds and profiles Lua with each installed clang, and with all of them in one program."""

import argparse
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.commands import GREENCC, output_of, print_table
from benchmarks.programs import lua
from greencc.base.cleanup import scratch_folder
from greencc.driver.plan import CHAIN, FUSED
from greencc.driver.toolchain import Toolchain
from tests.support import callgrind

MOST_ERROR = 0.01
HEADINGS = ["Clang", "Route", "Files that took it", "Clang's code without probes"]
HEADINGS += ["Blocks × lengths", "In wrong blocks"]


def installed() -> list[str]:
    paths = (shutil.which(f"clang-{major}") for major in range(14, 40))
    return [path for path in paths if path and Toolchain(path).has_headers]


class Trial:
    """Gathers a row for each build of Lua."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lua = folder, lua()
        self._sources = [self._lua.main, *self._lua.library]
        self._program, self._profile = folder / "lua", folder / "profile"
        self._builds: list[list[Path]] = []
        self.rows: list[list[str]] = []
        self.passed = True

    def add(self, clang: str, route: str) -> None:
        version = Toolchain(clang).version
        variables = {"GREENCC_CLANG": clang, "GREENCC_PIPELINE": route}
        objects = [self._folder / f"{source.stem}-{version}-{route}.o" for source in self._sources]
        taken = [
            self._compile(GREENCC, source, output, variables) == route
            for source, output in zip(self._sources, objects, strict=True)
        ]
        same = [self._is_clangs_code(clang, source, variables) for source in self._sources]
        self._check_profile(objects, variables)
        self._builds.append(objects)
        self.passed &= all(taken + same)
        self._count(objects, version, route, *(f"{sum(x)} of {len(x)}" for x in (taken, same)))

    def add_mixture(self) -> None:
        turns = zip(range(len(self._sources)), cycle(self._builds))
        self._count([objects[number] for number, objects in turns], "All, mixed", "both", "", "")

    def _compile(self, compiler: str, source: Path, output: Path, variables: dict[str, str]) -> str:
        """The route that it ended on."""
        command = [compiler, "-O2", "-w", *self._lua.flags, "-c", str(source), "-o", str(output)]
        environment = os.environ | variables | {"GREENCC_VERBOSE": "1"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return ["", *re.findall(rf"^greencc: ({CHAIN}|{FUSED}):", done.stderr, re.M)][-1]

    def _is_clangs_code(self, clang: str, source: Path, variables: dict[str, str]) -> bool:
        plain = self._folder / f"{source.stem}-{Toolchain(clang).version}.o"
        if not plain.exists():
            self._compile(clang, source, plain, {})
        self._compile(GREENCC, source, self._program, variables | {"GREENCC_PROBES": "off"})
        objdump = Toolchain(clang).require("llvm-objdump")
        listings = (output_of(objdump, "-dr", path) for path in (plain, self._program))
        return len({listing.partition("Disassembly")[2] for listing in listings}) == 1

    def _check_profile(self, objects: Sequence[Path], variables: dict[str, str]) -> None:
        """The main job: samples, and lines from this install's symbolizer."""
        output_of(GREENCC, *objects, "-lm", "-o", self._program, environment=variables)
        run = [GREENCC, "run", "-o", str(self._profile), str(self._program)]
        output_of(*run, *self._lua.arguments(0.2), environment=variables)
        (loop,) = (row for row in self._report()["functions"] if row["name"] == "luaV_execute")
        if not (loop["joules"] and loop["calls"] and str(loop["file"]).endswith("lvm.c")):
            raise SystemExit(f"with {variables}, the interpreter's loop is profiled as {loop}")

    def _count(self, objects: Sequence[Path], *cells: str) -> None:
        """One run, counted by greencc and by callgrind."""
        # Without the line tables, since valgrind 3.19 cannot read DWARF 5.
        output_of("cc", *objects, "-Wl,--strip-debug", "-lm", "-o", self._program)
        log = self._folder / "callgrind.out"
        command = callgrind.command(log, [self._program, *self._lua.arguments(0.02)])
        output_of(GREENCC, "run", "--tracer", "count", "-o", self._profile, *command)
        truth, blocks = callgrind.read_counts(log, self._program), self._report()["blocks"]
        total = sum(block["count"] * block["length"] for block in blocks) / truth.total() - 1
        wrong = sum(abs(b["count"] - truth[b["address"]]) * b["length"] for b in blocks)
        self.passed &= max(abs(total), wrong / truth.total()) < MOST_ERROR
        self.rows.append([*cells, f"{total:+.2%}", f"{wrong / truth.total():.2%}"])

    def _report(self) -> Any:
        return json.loads(output_of(GREENCC, "report", self._profile, "--format", "json"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clangs", nargs="*", metavar="CLANG", help="by default, each clang-N")
    clangs = [shutil.which(name) or name for name in parser.parse_args().clangs] or installed()
    with scratch_folder() as folder:
        trial = Trial(folder)
        for clang in clangs:
            for route in (CHAIN, FUSED):
                trial.add(clang, route)
        trial.add_mixture()
    print_table(HEADINGS, trial.rows)
    return 0 if trial.passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
