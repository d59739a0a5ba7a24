"""How often `greencc compare` calls a command different from itself, and how many runs it needs."""

import argparse
import json
import math
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import GREENCC, SAMPLES, output_of
from greencc.base.statistics import POWER, Looks
from greencc.commands import dispatch

SOURCE = SAMPLES / "sweep" / "load.c"
ALPHA = 0.01
MOST_FALSE_ALARMS = 0.03
SLICES, MORE_SLICES = 10, 11
RISE = 0.05


def compare(load: Path, slices: tuple[int, int], repeat: int, *more: str) -> dict[str, Any]:
    """Return the report. It is made in this process, which saves a start-up for each try."""
    output = load.with_suffix(".json")
    options = [f"--alpha={ALPHA}", f"--repeat={repeat}", "--format=json", f"--output={output}"]
    commands = [f"{load} {count}" for count in slices]
    if status := dispatch(["compare", *options, *more, *commands], ["compare"]):
        raise SystemExit(status)
    report: dict[str, Any] = json.loads(output.read_text())
    return report


def difference(report: dict[str, Any]) -> Any:
    return report["commands"][1]["differences"][report["metric"]]


def runs_needed(deviation: float, is_paired: bool, may_stop: bool = False) -> int:
    """Return the runs of each command that find RISE, POWER of the time.

    `deviation` is that of one round's difference, as a fraction of the mean.
    """
    from scipy.special import stdtrit

    runs = 2
    while True:
        freedom = (runs - 1) * (1 if is_paired else 2)
        alpha = ALPHA / (Looks(runs).tests(runs) if may_stop else 1)
        errors = stdtrit(freedom, 1 - alpha / 2) + stdtrit(freedom, POWER)
        if errors * deviation / math.sqrt(runs) <= RISE:
            return runs
        runs += 1


def show_runs_needed(report: dict[str, Any]) -> None:
    """The report is of a command against itself, so all of its spread is noise."""
    first, second = (
        [row[report["metric"]] for row in report["repeats"] if row["command_index"] == index]
        for index in (0, 1)
    )
    mean = statistics.fmean(first)
    apart = math.hypot(statistics.stdev(first), statistics.stdev(second)) / mean
    together = statistics.stdev(b - a for a, b in zip(first, second, strict=True)) / mean
    print(
        f"Runs of each to catch {RISE:.0%}, {POWER:.0%} of the time, from {len(first)} rounds:\n"
        f"  unpaired: {runs_needed(apart, False)} (a difference deviates by {apart:.1%})\n"
        f"  paired: {runs_needed(together, True)} ({together:.1%}), or at most "
        f"{runs_needed(together, True, may_stop=True)} with the early stop"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=100, help="of a command against itself")
    parser.add_argument("--heavier-tries", type=int, default=10)
    parser.add_argument("--repeat", type=int, default=20)
    parser.add_argument("--long-rounds", type=int, default=200, help="for the runs needed")
    parser.add_argument("--long-slices", type=int, default=50, help="about a millisecond each")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # scipy is loaded in the first try, and stays
    with tempfile.TemporaryDirectory() as scratch:
        load = Path(scratch, "load")
        output_of(GREENCC, "-O2", "-pthread", SOURCE, "-o", load)
        same, more = (
            [difference(compare(load, (SLICES, slices), options.repeat)) for _ in range(tries)]
            for slices, tries in ((SLICES, options.tries), (MORE_SLICES, options.heavier_tries))
        )
        long = compare(load, (options.long_slices,) * 2, options.long_rounds, "--no-early-stop")
    alarms = sum(result["different"] for result in same)
    caught = sum(result["different"] and result["change"] > 0 for result in more)
    change = statistics.median(result["relative_change"] for result in more)
    print(
        f"{long['basis'].capitalize()} energy, {options.repeat} repeats at most, alpha {ALPHA}, "
        f"load average {os.getloadavg()[0]:.1f}\n"
        f"Against itself: called different in {alarms} of {len(same)} tries\n"
        f"10% more work: caught in {caught} of {len(more)} tries, median change {change:+.1%}"
    )
    show_runs_needed(long)
    return 0 if alarms <= MOST_FALSE_ALARMS * len(same) and caught == len(more) else 1


if __name__ == "__main__":
    raise SystemExit(main())
