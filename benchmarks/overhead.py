"""What counters cost a program that runs alone: CPU time over plain clang's build.

A figure is the median of many short pairs of runs, in which the two builds take turns to go first.
"""

import argparse
from statistics import geometric_mean, median, quantiles

from benchmarks import programs
from benchmarks.commands import GREENCC, print_table, usage_of
from benchmarks.programs import Program

SEVEN = (
    *(programs.lua, programs.bzip2, programs.libyaml, programs.tinyxml2),
    *(programs.sqlite, programs.leveldb, programs.codec),
)
MEAN_LIMIT, EACH_LIMIT = 1.08, 1.15


def ratios(program: Program, rounds: int, seconds: float, shared: bool = False) -> list[float]:
    arguments = program.arguments(seconds)
    builds = [program.build(compiler, shared=shared) for compiler in (programs.clang(), GREENCC)]
    found = []
    for number in range(rounds):
        turns = reversed(builds) if number % 2 else builds
        took = {build: usage_of([build, *arguments]).cpu_seconds for build in turns}
        found.append(took[builds[1]] / took[builds[0]])
    return found


def row(name: str, pairs: list[float]) -> list[str]:
    low, middle, high = quantiles(pairs)
    return [name, f"{middle:.3f}×", f"{low:.2f}× to {high:.2f}×"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=80, help="pairs of runs; at least 2")
    parser.add_argument("--seconds", type=float, default=0.1, help="of each run")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    size = options.rounds, options.seconds
    found = {program.name: ratios(program, *size) for program in (make() for make in SEVEN)}
    medians = [median(pairs) for pairs in found.values()]
    rows = [row(name, pairs) for name, pairs in found.items()]
    rows.append(["Geometric mean", f"{geometric_mean(medians):.3f}×", ""])
    rows.append(row("lua, in a shared library", ratios(programs.lua(), *size, shared=True)))
    print_table(["CPU time over plain clang", "With counters", "Middle half of the pairs"], rows)
    print(f"The limits are {MEAN_LIMIT}× in the mean, and {EACH_LIMIT}× for each of the seven.")
    return 0 if geometric_mean(medians) <= MEAN_LIMIT and max(medians) <= EACH_LIMIT else 1


if __name__ == "__main__":
    raise SystemExit(main())
