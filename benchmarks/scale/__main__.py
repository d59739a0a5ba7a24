"""Time and peak memory at one and at ten times the size. It fails if a count is not exact."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import Usage, in_bytes, print_table
from benchmarks.scale import code, replay, tasks
from benchmarks.scale.steps import Steps


class Axis(NamedTuple):
    measure: Callable[[int, Path], Steps]
    size: int
    unit: str


AXES = {
    "files": Axis(code.files, 50, "files"),
    "functions": Axis(code.functions, 10_000, "functions"),
    "threads": Axis(tasks.threads, 100, "threads"),
    "children": Axis(tasks.children, 1000, "children"),
    "replay": Axis(replay.hours, 1, "h, replayed"),
    "length": Axis(tasks.seconds, 60, "s, live"),
}


def cells(small: Usage | int, large: Usage | int) -> list[str]:
    if isinstance(small, int) and isinstance(large, int):
        return [in_bytes(small), in_bytes(large), f"{large / small:.1f}×"]
    assert isinstance(small, Usage) and isinstance(large, Usage)
    time, memory = large.cpu_seconds / small.cpu_seconds, large.peak_bytes / small.peak_bytes
    return [
        *(f"{used.cpu_seconds:.2f} s, {in_bytes(used.peak_bytes)}" for used in (small, large)),
        f"{time:.1f}×, {memory:.1f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "axes", nargs="*", help=f"of {', '.join(AXES)}; by default all but length, the slow one"
    )
    parser.add_argument("--size", type=int, help="the smaller size, in place of each axis's own")
    options = parser.parse_args()
    if unknown := set(options.axes) - AXES.keys():
        parser.error(f"there is no axis {min(unknown)}; choose from {', '.join(AXES)}")
    for name in options.axes or [name for name in AXES if name != "length"]:
        axis, start, results = AXES[name], time.monotonic(), {}
        for times in (1, 10):
            size = (options.size or axis.size) * times
            with tempfile.TemporaryDirectory() as folder:
                results[f"{size:,} {axis.unit}"] = axis.measure(size, Path(folder))
        small, large = results.values()
        rows = [[step, *cells(small[step], large[step])] for step in small]
        print(f"`scale {name}` took {time.monotonic() - start:.0f} s. Every count was exact.\n")
        print_table(["", *results, "Growth"], rows)


if __name__ == "__main__":
    main()
