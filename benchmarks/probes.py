"""The program's part of a build with counters, beside the total of a plain build.

With --fit, it works on the shipped samples instead, and gives the PROBE_EXPOSURE that suits them.
"""

import argparse
from statistics import median

from benchmarks import programs
from benchmarks.commands import GREENCC, print_table
from benchmarks.programs import Program, sample
from greencc.attribute.rows import PROBE_EXPOSURE
from greencc.measure.series import measure
from greencc.profile.model import Totals
from greencc.tracers.request import Request, Tracing

REAL = (programs.lua, programs.bzip2, programs.libyaml, programs.tinyxml2, programs.yaml_cpp)
SAMPLES = (
    ("nqueens/nqueens.c", "13", "1"),
    ("raytrace/raytrace.cpp", "1200"),
    ("rbtree/rbtree.c", "400000"),
    ("treap/treap.cpp", "200000"),
    ("wordfreq/wordfreq.c", "2000"),
)


def compare(program: Program, rounds: int, seconds: float) -> tuple[float, float, float]:
    """Return the total, and the program's part by two tracers, over a plain build's total.

    The machine's noise is in the totals, so those get many cheap runs and the parts a few.
    """
    arguments = program.arguments(seconds)
    plain, counting = ([str(program.build(cc)), *arguments] for cc in (programs.clang(), GREENCC))

    def totals(runs: list[tuple[list[str], Tracing]], repeats: int) -> list[list[Totals]]:
        requests = [Request(words, tracer=tracer, meter="model:shared") for words, tracer in runs]
        return [[profile.runs[0].totals for profile in its] for its in measure(requests, repeats)]

    pairs = zip(*totals([(plain, Tracing.NONE), (counting, Tracing.NONE)], rounds), strict=True)
    total = median(run.total_joules / base.total_joules for base, run in pairs)
    sampled, counted = (
        total * median(run.program_joules / run.total_joules for run in its)
        for its in totals([(counting, Tracing.SAMPLE), (counting, Tracing.COUNT)], 3)
    )
    return total, sampled, counted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=0.1, help="of each real program's run")
    options = parser.parse_args()
    chosen = [sample(*row) for row in SAMPLES] if options.fit else [make() for make in REAL]
    ratios = {program.name: compare(program, options.rounds, options.seconds) for program in chosen}
    print_table(
        [
            "Over a plain build's total",
            "The total with probes",
            "The program's part",
            "With `--tracer count`",
        ],
        [[name, *(f"{ratio - 1:+.1%}" for ratio in its)] for name, its in ratios.items()],
    )
    if options.fit:
        # The median, since a program that waits for memory hides its probes altogether.
        factor = median((total - 1) / (total - own) for total, own, _ in ratios.values())
        print(f"PROBE_EXPOSURE is {PROBE_EXPOSURE}; these give {PROBE_EXPOSURE * factor:.2f}")


if __name__ == "__main__":
    main()
