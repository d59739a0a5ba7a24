"""Every tool on every program, in turns. It prints the tables of docs/reference/figures.md."""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.commands import Command, in_bytes, print_table
from benchmarks.peers import counts
from benchmarks.peers.tools import CALLGRIND, COUNTERS, COUNTING, PERF, PLAIN, TOOLS, Trial
from benchmarks.profilers import simulated_meter
from benchmarks.programs import PROGRAMS, Program, nqueens

Trials = dict[str, list[Trial]]
"""By tool, one for each round."""

_HEADINGS = ["Wall time", "CPU time", "Wait for a report", "Peak memory", "Stored", "Shares off by"]
_ONLY_COUNTING = (PLAIN, COUNTERS, COUNTING)


def in_turns(commands: Mapping[str, Command], rounds: int) -> Trials:
    """Each round starts with another tool. Callgrind is slow and steady, and runs in the last."""
    trials: Trials = {name: [] for name in commands}
    names = list(commands)
    for number in range(rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            if name != CALLGRIND or number == rounds - 1:
                trials[name].append(TOOLS[name].trial(commands[name]))
    return trials


def over_plain(trials: Trials, name: str, seconds: Callable[[Trial], float]) -> str:
    pairs = zip(reversed(trials[name]), reversed(trials[PLAIN]), strict=False)
    ratio = median(seconds(trial) / seconds(plain) for trial, plain in pairs)
    return f"{ratio:.{2 if ratio < 10 else 0}f}×"


def shares_off_by(trials: Sequence[Trial], reference: Sequence[Trial]) -> str:
    """The part of the whole that must move to other functions for the two to agree."""
    ours, theirs = (sum((t.shares for t in side), Counter[str]()) for side in (trials, reference))
    if not ours or trials is reference:
        return ""
    shared = (min(ours[name] / ours.total(), theirs[name] / theirs.total()) for name in ours)
    return f"{1 - sum(shared):.1%}"


def tool_rows(trials: Trials) -> Iterator[list[str]]:
    for name, own in trials.items():
        stored = own[-1].stored_bytes
        waited = median(t.whole.wall_seconds - t.program.wall_seconds for t in own)
        plain_seconds = f"{median(trial.program.wall_seconds for trial in own):.2f} s"
        yield [
            name,
            plain_seconds if name == PLAIN else over_plain(trials, name, _wall),
            "" if name == PLAIN else over_plain(trials, name, _cpu),
            f"{waited:.2f} s" if stored else "",
            in_bytes(max(trial.whole.peak_bytes for trial in own)),
            in_bytes(stored) if stored else "",
            shares_off_by(own, trials[PERF]),
        ]


def _wall(trial: Trial) -> float:
    return trial.program.wall_seconds


def _cpu(trial: Trial) -> float:
    return trial.program.cpu_seconds


def commands_for(
    program: Program, tools: Sequence[str], seconds: float, shared: bool = False
) -> dict[str, Command]:
    arguments = program.arguments(seconds)
    return {
        name: [program.build(*TOOLS[name].compiler, shared=shared), *arguments] for name in tools
    }


def build_all(programs: Sequence[Program]) -> None:
    """Side by side, and before anything is timed."""
    builds = [(TOOLS[n].compiler, shared) for n in _ONLY_COUNTING for shared in (False, True)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [
            pool.submit(program.build, *compiler, shared=shared)
            for program in programs
            for compiler, shared in (*builds, (counts.COMPILER, False))
        ]
    for build in started:
        build.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a run, roughly")
    options, start = parser.parse_args(), time.monotonic()
    programs = [PROGRAMS[name]() for name in options.programs]
    build_all(programs)

    for program in programs:
        with simulated_meter():
            trials = in_turns(commands_for(program, list(TOOLS), options.seconds), options.rounds)
        print_table([program.name, *_HEADINGS], list(tool_rows(trials)))

    cases = {f"{program.name}, as a shared library": (program, True) for program in programs}
    cases |= {"N-Queens, one thread": (nqueens(1), False)}
    cases |= {"N-Queens, two threads": (nqueens(2), False)}
    rows = []
    for label, (program, shared) in cases.items():
        commands = commands_for(program, _ONLY_COUNTING, options.seconds, shared)
        trials = in_turns(commands, options.rounds)
        rows.append([label, *(over_plain(trials, name, _cpu) for name in (COUNTERS, COUNTING))])
    print_table(["CPU time over plain clang", COUNTERS, COUNTING], rows)

    errors = [[program.name, *counts.count_errors(program)] for program in programs]
    print_table(["Against callgrind", *counts.HEADINGS], errors)
    print(f"That took {time.monotonic() - start:.0f} s, at a load of {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
