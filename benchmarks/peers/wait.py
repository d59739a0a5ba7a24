"""How long the answer takes beside perf's, on real programs and with very many functions."""

import argparse
import hashlib
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.commands import FOLDER, GREENCC, Usage, in_bytes, output_of, print_table, usage_of
from benchmarks.peers.tools import PERF, RUN, TOOLS, Trial
from benchmarks.profilers import greencc_run, simulated_meter
from benchmarks.programs import PROGRAMS, Program, clang
from benchmarks.scale.code import write_program
from benchmarks.scale.steps import check_calls, under_perf
from greencc.driver.plugin import plugin_path
from greencc.driver.toolchain import find_toolchain

_FILE_FUNCTIONS = 1000
_RUN_SECONDS = 0.4


def generated(functions: int, compiler: str) -> tuple[Path, dict[str, int]]:
    """Return a program and its calls. It is kept until the plugin changes."""
    key = repr((compiler, compiler == GREENCC and plugin_path(find_toolchain())))
    folder = FOLDER / f"functions-{functions}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"
    parts, program = max(functions // _FILE_FUNCTIONS, 1), folder / "program"
    if program.exists():
        with tempfile.TemporaryDirectory() as elsewhere:  # its sources must stay older than it
            return program, write_program(Path(elsewhere), parts, _FILE_FUNCTIONS)
    folder.mkdir(parents=True, exist_ok=True)
    expected = write_program(folder, parts, _FILE_FUNCTIONS)
    objects = sorted(f"{source.stem}.o" for source in folder.glob("*.c"))
    make = ["make", f"-j{os.cpu_count()}", f"CC={compiler}", "CFLAGS=-O0 -gline-tables-only"]
    output_of(*make, *objects, folder=folder)
    output_of(compiler, *objects, "-o", program, folder=folder)
    return program, expected


def _after_exit(trial: Trial) -> float:
    return trial.whole.end_seconds - trial.program.end_seconds


def _with_start(trial: Trial) -> float:
    return trial.whole.wall_seconds - trial.program.wall_seconds


def waits(program: Program, rounds: int) -> list[str]:
    """Return greencc's wait, perf's and their ratio: after the exit, then with the tool's start."""
    arguments, trials = program.arguments(_RUN_SECONDS), defaultdict(list)
    with simulated_meter():
        for name in [RUN, PERF] * rounds:
            command = [str(program.build(*TOOLS[name].compiler)), *arguments]
            trials[name].append(TOOLS[name].trial(command))
    cells = [program.name]
    for wait in (_after_exit, _with_start):
        ours, theirs = (median(map(wait, trials[name])) for name in (RUN, PERF))
        cells += [f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}×"]
    return cells


def at_size(functions: int, rounds: int) -> None:
    (counting, expected), (plain, _) = (generated(functions, cc) for cc in (GREENCC, clang()))
    used: dict[str, list[Usage]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        profiles = [Path(scratch, f"{side}.greencc") for side in ("before", "after")]
        usage_of(greencc_run(profiles[0], [counting]))
        for number in range(rounds):
            (label, perf), _ = under_perf([plain], Path(scratch)).items()
            assert isinstance(perf, Usage)
            used[label].append(perf)
            cold = {"GREENCC_CACHE": f"{scratch}/cache{number}"}
            used[RUN].append(usage_of(greencc_run(profiles[1], [counting]), environment=cold))
            used["`diff`"].append(usage_of([GREENCC, "diff", *profiles]))
            for options in ("", " --by line", " --format html"):
                report = [GREENCC, "report", str(profiles[1]), *options.split()]
                used[f"`report{options}`"].append(usage_of(report))
        check_calls(profiles[1], expected)
        stored = in_bytes(profiles[1].stat().st_size)
    walls = {name: median(usage.wall_seconds for usage in its) for name, its in used.items()}
    rows = [
        [
            name,
            f"{walls[name]:.2f} s",
            f"{median(usage.cpu_seconds for usage in its):.2f} s",
            in_bytes(max(usage.peak_bytes for usage in its)),
            *(f"{walls[name] / walls[peer]:.2f}×" for peer in (label, RUN)),
        ]
        for name, its in used.items()
    ]
    headings = ["Wall time", "CPU time", "Peak memory", "Over perf", "Over `run`"]
    print_table([f"{functions:,} functions", *headings], rows)
    print(f"The profile takes {stored}. Every call count was exact.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["lua", "bzip2", "libyaml"]
    parser.add_argument("--programs", nargs="*", choices=PROGRAMS, default=names)
    parser.add_argument("--functions", nargs="*", type=int, default=[20_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only-build", action="store_true", help="and time nothing")
    options = parser.parse_args()
    programs = [PROGRAMS[name]() for name in options.programs]
    for compiler in (GREENCC, clang()):
        for program in programs:
            program.build(compiler)
        for functions in options.functions:
            generated(functions, compiler)
    if options.only_build:
        return
    start = time.monotonic()
    if rows := [waits(program, 2 * options.rounds + 1) for program in programs]:
        print_table(
            ["", "After the exit", "perf", "Ratio", "With the start", "perf", "Ratio"], rows
        )
    for functions in options.functions:
        at_size(functions, options.rounds)
    print(f"That took {time.monotonic() - start:.0f} s, at a load of {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
