"""What counters cost a program that runs alone: CPU time over plain clang's build.

A figure is the median of many rounds of short runs, in which the builds take turns to go first.
The second build with counters has them placed by a shorter run of the same workload.
Builds are kept in build/benchmarks, so a second use only times them.
"""

import argparse
from itertools import cycle, islice, permutations
from statistics import geometric_mean, median, quantiles

from benchmarks import programs
from benchmarks.commands import GREENCC, print_table, usage_of
from benchmarks.programs import Program

SEVEN = (
    *(programs.lua, programs.bzip2, programs.libyaml, programs.tinyxml2),
    *(programs.sqlite, programs.leveldb, programs.codec),
)
MEAN_LIMIT, EACH_LIMIT = 1.08, 1.15
BUILDS = ("With counters", "Placed by a run")


def ratios(
    program: Program, rounds: int, seconds: float, shared: bool = False
) -> list[list[float]]:
    """Return each round's ratio for the usual build, and for the placed one."""
    arguments = program.arguments(seconds)
    builds = [program.build(compiler, shared=shared) for compiler in (programs.clang(), GREENCC)]
    builds.append(program.build_placed(shared))
    took = [
        {build: usage_of([build, *arguments]).cpu_seconds for build in turns}
        for turns in islice(cycle(permutations(builds)), rounds)
    ]
    return [[its[build] / its[builds[0]] for its in took] for build in builds[1:]]


def row(name: str, builds: list[list[float]]) -> list[str]:
    spreads = map(quantiles, builds)
    return [name, *(f"{middle:.3f}× ({low:.2f} to {high:.2f})" for low, middle, high in spreads)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=80, help="runs of each build; at least 2")
    parser.add_argument("--seconds", type=float, default=0.1, help="of each run")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    size = options.rounds, options.seconds
    found = {program.name: ratios(program, *size) for program in (make() for make in SEVEN)}
    medians = [[median(its[build]) for its in found.values()] for build in (0, 1)]
    rows = [row(name, builds) for name, builds in found.items()]
    rows.append(["Geometric mean", *(f"{geometric_mean(its):.3f}×" for its in medians)])
    rows.append(row("lua, in a shared library", ratios(programs.lua(), *size, shared=True)))
    print_table(["CPU time over plain clang (middle half)", *BUILDS], rows)
    met = [geometric_mean(its) <= MEAN_LIMIT and max(its) <= EACH_LIMIT for its in medians]
    print(f"The limits are {MEAN_LIMIT}× in the mean, and {EACH_LIMIT}× for each of the seven.")
    for name, is_met in zip(BUILDS, met, strict=True):
        print(f"{name}: {'met' if is_met else 'missed'}.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
