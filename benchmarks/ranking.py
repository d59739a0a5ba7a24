"""How well counted joules, and plain instruction counts, rank varied kernels by CPU time."""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.commands import GREENCC, SAMPLES, output_of, usage_of
from benchmarks.programs import clang

SOURCE = SAMPLES / "kernels" / "kernels.c"

# At one scale the kernels take similar times, which makes for a hard and noisy ranking.
SCALES = (0.25, 0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Run:
    kernel: str
    scale: float
    cpu_seconds: float
    instructions: int
    counted_joules: float


def measure(folder: Path, compiler: str, repeats: int) -> list[Run]:
    plain, counting = folder / "plain", folder / "counting"
    output_of(compiler, "-O2", SOURCE, "-o", plain)
    output_of(GREENCC, "-O2", SOURCE, "-o", counting)
    cases = [(name, str(scale)) for name in output_of(plain, "--list").split() for scale in SCALES]
    # Interleaved, and the fastest run kept, since other load only ever adds time.
    rounds = [
        {case: usage_of([plain, *case]).cpu_seconds for case in cases} for _ in range(repeats)
    ]
    runs = []
    for name, scale in cases:
        profile = folder / f"{name}-{scale}.greencc"
        output_of(GREENCC, "run", "--tracer", "count", "-o", profile, "--", counting, name, scale)
        counted = json.loads(output_of(GREENCC, "report", profile, "--format", "json"))["counted"]
        seconds = min(times[name, scale] for times in rounds)
        runs.append(Run(name, float(scale), seconds, counted["instructions"], counted["joules"]))
    return runs


def spearman(predictions: list[float], seconds: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        return [
            sum(other < value for other in values) + values.count(value) / 2 for value in values
        ]

    return float(np.corrcoef(ranks(predictions), ranks(seconds))[0, 1])


def scatter(predictions: list[float], seconds: list[float]) -> float:
    """The typical factor by which time per predicted unit varies. Kernel sizes do not affect it."""
    return float(np.exp(np.std(np.log(seconds) - np.log(predictions))))


def print_ranking(runs: list[Run]) -> None:
    unscaled = sorted((run for run in runs if run.scale == 1), key=lambda run: run.cpu_seconds)
    print(f"{'at scale 1':<14}{'CPU ms':>8}{'instructions':>16}{'counted J':>11}")
    for run in unscaled:
        print(
            f"{run.kernel:<14}{run.cpu_seconds * 1e3:>8.1f}"
            f"{run.instructions:>16,}{run.counted_joules:>11.3f}"
        )
    print(f"\n{'against CPU time':<32}{'counted joules':>16}{'instructions':>14}")
    for label, statistic, sample in (
        ("Spearman, scale 1", spearman, unscaled),
        ("Spearman, all scales", spearman, runs),
        ("scatter factor (1 is best)", scatter, unscaled),
    ):
        seconds = [run.cpu_seconds for run in sample]
        joules = statistic([run.counted_joules for run in sample], seconds)
        instructions = statistic([run.instructions for run in sample], seconds)
        print(f"{label:<32}{joules:>16.2f}{instructions:>14.2f}")
    per_instruction = spearman(
        [run.counted_joules / run.instructions for run in unscaled],
        [run.cpu_seconds / run.instructions for run in unscaled],
    )
    print(f"{'Spearman, per instruction':<32}{per_instruction:>16.2f}{'all tied':>14}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang", default=clang(), help="builds the kernels that are timed")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each kernel")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_ranking(measure(Path(folder), arguments.clang, arguments.repeats))


if __name__ == "__main__":
    main()
