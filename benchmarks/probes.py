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
    """Return the medians, over plain under the same tracer, of the total and the program's part."""
    arguments = program.arguments(seconds)
    plain, counting = (str(program.build(cc)) for cc in (programs.clang(), GREENCC))
    runs = [
        (path, tracer) for tracer in (Tracing.SAMPLE, Tracing.COUNT) for path in (plain, counting)
    ]
    requests = [
        Request([path, *arguments], tracer=tracer, meter="model:shared") for path, tracer in runs
    ]
    totals = [[profile.runs[0].totals for profile in its] for its in measure(requests, rounds)]

    def over_plain(index: int, part: str) -> float:
        pairs = zip(totals[index], totals[index - 1], strict=True)
        return float(median(getattr(run, part) / base.total_joules for run, base in pairs))

    return (
        over_plain(1, "total_joules"),
        over_plain(1, "program_joules"),
        over_plain(3, "program_joules"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each real program's run")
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
        booked = [total - own for total, own, _ in ratios.values()]
        real = [total - 1 for total, _, _ in ratios.values()]
        slope = sum(b * r for b, r in zip(booked, real, strict=True)) / sum(b * b for b in booked)
        print(
            f"PROBE_EXPOSURE is {PROBE_EXPOSURE}; least squares gives {PROBE_EXPOSURE * slope:.2f}"
        )


if __name__ == "__main__":
    main()
