"""Sweeps thread count, placement and duty cycle, and plots time and energy.

It builds a synthetic load and N-Queens with the greencc on PATH, and writes sweep.csv and
sweep.png. The work is the same at every point of a program. N-Queens never rests, so it has one
duty cycle.
"""

import argparse
import csv
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

HERE = Path(__file__).resolve().parent
SOURCES = {"load": HERE / "load.c", "nqueens": HERE.parent / "nqueens" / "nqueens.c"}
STYLES = {"sequential": "o-", "circular": "x--"}
FIGURES = ("wall_seconds", "total_joules")

Row = dict[str, Any]


class Point(NamedTuple):
    program: str
    duty_percent: int
    placement: str
    threads: int

    def __str__(self) -> str:
        return f"{self.program}, {self.threads} thread(s), {self.placement}, {self.duty_percent}%"


def greencc(*arguments: object) -> str:
    command = ["greencc", *map(str, arguments)]
    # Only totals are wanted, so the programs are built as they would be shipped.
    environment = os.environ | {"GREENCC_PROBES": "off"}
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"sweep: {' '.join(command)} failed")
    return done.stdout


def measure(point: Point, options: argparse.Namespace, scratch: Path) -> Row:
    arguments = {
        "load": [options.slices, point.threads, point.duty_percent],
        "nqueens": [options.queens, point.threads],
    }
    profile = scratch / "point.greencc"
    greencc(
        *("run", "--quiet", "--tracer", "none", "--repeat", options.repeat, "-o", profile),
        *("--cpus", point.threads, "--placement", point.placement),
        *(scratch / point.program, *arguments[point.program]),
    )
    report = json.loads(greencc("report", profile, "--format", "json"))
    row = point._asdict()
    for figure in FIGURES:
        interval = report["intervals"][figure]
        row |= {figure: interval["mean"], f"{figure}_margin": interval["high"] - interval["mean"]}
    machine = report["machine"]
    return row | {
        "basis": report["basis"],
        "meter": report["meter"],
        "cpu": machine["cpu"],
        "sockets": machine["sockets"],
        "allowed_cpus": machine["allowed_cpus"],
    }


def plot(rows: list[Row], path: Path) -> None:
    figure, first = Figure(figsize=(10, 7), layout="constrained"), rows[0]
    grid = figure.subplots(len(FIGURES), len(SOURCES), sharex=True)
    columns = dict(zip(SOURCES, grid.T, strict=True))
    duties = sorted({row["duty_percent"] for row in rows}, reverse=True)
    for (program, duty, placement), group in itertools.groupby(
        rows, lambda row: (row["program"], row["duty_percent"], row["placement"])
    ):
        line = list(group)
        for axes, key in zip(columns[program], FIGURES, strict=True):
            axes.errorbar(
                *([row[name] for row in line] for name in ("threads", key, f"{key}_margin")),
                fmt=f"C{duties.index(duty) % 10}{STYLES[placement]}",
                capsize=3,
                label=f"{placement}, {duty}% duty",
            )
    for program, (time, energy) in columns.items():
        time.set(title=program, ylabel="Wall time (s)")
        time.legend(fontsize="small")
        energy.set(xlabel="Threads", ylabel=f"{first['basis'].capitalize()} energy (J)")
        energy.set_xticks(sorted({row["threads"] for row in rows}))
    for axes in grid.flat:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
        axes.grid(alpha=0.3)
    basis = f"measured by {first['meter']}, idle included"
    if first["basis"] != "measured":
        basis = "modelled, with no idle part, so it cannot show what placement or rest costs"
    figure.suptitle(
        f"{first['cpu']}, {first['sockets']} socket(s). Bars are 95% confidence intervals.\n"
        f"Energy is {basis}.",
        fontsize="medium",
    )
    figure.savefig(path, dpi=120)


def parse_options() -> argparse.Namespace:
    cpus = len(os.sched_getaffinity(0))
    threads = sorted({cpus, *(2**power for power in range(cpus.bit_length()))})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=threads)
    parser.add_argument("--placement", choices=STYLES, nargs="+", default=list(STYLES))
    parser.add_argument("--duty", type=int, nargs="+", default=[25, 50, 100], metavar="PERCENT")
    parser.add_argument("--slices", type=int, default=1000, help="the load's work, about 1 ms each")
    parser.add_argument("--queens", type=int, default=14)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER")
    options = parser.parse_args()
    if options.repeat < 2:
        parser.error("an interval needs --repeat 2 or more")
    return options


def main() -> None:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    series = [*(("load", duty) for duty in options.duty), ("nqueens", 100)]
    points = [
        Point(program, duty, placement, threads)
        for program, duty in series
        for placement in options.placement
        for threads in options.threads
    ]
    random.shuffle(points)  # or a machine that warms up would seem to answer to the sweep
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        for program, source in SOURCES.items():
            greencc("-O2", "-pthread", source, "-o", Path(scratch, program))
        for number, point in enumerate(points, 1):
            print(f"{number} of {len(points)}: {point}", file=sys.stderr)
            rows[point] = measure(point, options, Path(scratch))
    ordered = [rows[point] for point in sorted(rows)]
    with open(options.output / "sweep.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(ordered[0]))
        writer.writeheader()
        writer.writerows(ordered)
    plot(ordered, options.output / "sweep.png")


if __name__ == "__main__":
    main()
