"""Profiles clang++, CPython, Redis and Lua with each sampler, and holds the results to perf's."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, stdev

from benchmarks.commands import (
    GREENCC,
    TEST_PROGRAMS,
    Command,
    helper,
    print_table,
    read_usage,
    timed,
    usage_of,
)
from benchmarks.profilers import perf_record
from benchmarks.whole_program.shares import against_perf, sampled_by_perf
from benchmarks.whole_program.subjects import SUBJECTS, Subject
from greencc.attribute.frames import UNKNOWN_CALLERS
from greencc.profile.calls import call_graph
from greencc.profile.model import KERNEL, Run
from greencc.profile.store import read_profile

_SAMPLERS = ("perf_event", "timers")
_PERF = "`perf record`, without stacks"
# All of `greencc run` that goes on beside the program.
_RECORD = """
import sys
from greencc.record.recorder import record
from greencc.tracers.request import Request, Tracing
with record(Request(sys.argv[1:], tracer=Tracing.SAMPLE, meter="model")):
    pass
"""


def _launcher(sampler: str) -> Command:
    return [helper(TEST_PROGRAMS / "refuses_perf.c")] if sampler == "timers" else []


def _profiled(subject: Subject, sampler: str, folder: Path) -> Run:
    path = folder / "run.greencc"
    run = [*_launcher(sampler), GREENCC, "run", "--tracer=sample", "--meter=model", "-o", path]
    with subject() as command:
        usage_of([*run, "--", *command])
    profile = read_profile(path, ["objects", "functions", "frames"])
    if profile.sampler != sampler:
        raise SystemExit("this needs perf_event_open; `greencc doctor` says how to allow it")
    return profile.runs[0]


def _lacking(runs: list[Run], names_kernel: bool) -> list[str]:
    """Return the shares of the energy with no callers, and with no name."""
    cut = nameless = 0.0
    for run in runs:
        inclusive = call_graph(run).inclusive
        for row in run.functions:
            cut += inclusive[row.id] * (row.name == UNKNOWN_CALLERS)
            if row.name.startswith("[unknown") or (names_kernel and row.name == KERNEL):
                nameless += row.joules
    whole = sum(run.totals.program_joules for run in runs)
    return [f"{cut / whole:.1%}", f"{nameless / whole:.1%}"]


def _profile_rows(name: str, rounds: int, folder: Path) -> list[list[str]]:
    subject, runs = SUBJECTS[name], {sampler: list[Run]() for sampler in _SAMPLERS}
    by_perf = [sampled_by_perf(subject, folder)]
    for _ in range(rounds):
        for sampler in _SAMPLERS:
            runs[sampler].append(_profiled(subject, sampler, folder))
        by_perf.append(sampled_by_perf(subject, folder))
    rows = []
    for sampler, its in runs.items():
        names_kernel = sampler == "perf_event"
        samples, ours, own = against_perf(its, by_perf, names_kernel)
        shares = [f"{samples:,}", f"{ours:.1%}", f"{own:.1%}", f"{ours / own:.2f}×"]
        rows.append([name, sampler, *_lacking(its, names_kernel), *shares])
    return rows


def _cost_row(name: str, rounds: int, folder: Path) -> list[str]:
    """The program's CPU time over that of a plain run in the same round."""
    reading = folder / "reading"
    ways: dict[str, Command] = {"plain": []}
    ways |= {way: [*_launcher(way), sys.executable, "-c", _RECORD] for way in _SAMPLERS}
    ways[_PERF] = perf_record(folder / "perf.data", [], stacks=False)
    seconds, order = {way: list[float]() for way in ways}, list(ways)
    for number in range(rounds):
        for way in order[number % len(order) :] + order[: number % len(order)]:
            with SUBJECTS[name]() as command:
                usage_of([*ways[way], *timed(command, reading)])
            seconds[way].append(read_usage(reading).cpu_seconds)
    cells = [name, f"{median(seconds['plain']):.2f} s"]
    for sampler in (*_SAMPLERS, _PERF):
        more = [a / b - 1 for a, b in zip(seconds[sampler], seconds["plain"], strict=True)]
        cells.append(f"{median(more):+.1%} ± {1.25 * stdev(more) / rounds**0.5:.1%}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["profiles", "cost"])
    parser.add_argument("--programs", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--rounds", type=int, default=2, help="of profiles")
    parser.add_argument("--cost-rounds", type=int, default=7, help="at least 2")
    options, start = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder, names = Path(scratch), options.programs
        if options.only != "cost":
            headings = ["", "Sampler", "No callers", "No name", "Samples"]
            headings += ["Shares off perf's by", "perf's off its own by", "Ratio"]
            rows = [row for name in names for row in _profile_rows(name, options.rounds, folder)]
            print_table(headings, rows)
        if options.only != "profiles":
            headings = ["CPU time, with its standard error", "Alone", *_SAMPLERS, _PERF]
            timed_names = [name for name in names if name != "lua"]  # `peers` times it
            print_table(headings, [_cost_row(n, options.cost_rounds, folder) for n in timed_names])
    print(f"That took {time.monotonic() - start:.0f} s, at a load of {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
