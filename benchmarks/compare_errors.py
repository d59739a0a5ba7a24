"""How often `greencc compare` calls a command different from itself, and misses 10% more work."""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import GREENCC, SAMPLES, output_of
from greencc.commands import dispatch

SOURCE = SAMPLES / "sweep" / "load.c"
ALPHA = 0.01
MOST_FALSE_ALARMS = 0.03
SLICES, MORE_SLICES = 10, 11


def compare(load: Path, slices: int, repeat: int) -> dict[str, Any]:
    """In this process, which saves a start-up for each try."""
    output = load.with_suffix(".json")
    options = [f"--alpha={ALPHA}", f"--repeat={repeat}", "--format=json", f"--output={output}"]
    if status := dispatch(
        ["compare", *options, f"{load} {SLICES}", f"{load} {slices}"], ["compare"]
    ):
        raise SystemExit(status)
    report = json.loads(output.read_text())
    difference: dict[str, Any] = report["commands"][1]["differences"][report["metric"]]
    return difference | {"basis": report["basis"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=100, help="of a command against itself")
    parser.add_argument("--heavier-tries", type=int, default=10)
    parser.add_argument("--repeat", type=int, default=20)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # scipy is loaded after the first try, and stays
    with tempfile.TemporaryDirectory() as scratch:
        load = Path(scratch, "load")
        output_of(GREENCC, "-O2", "-pthread", SOURCE, "-o", load)
        same = [compare(load, SLICES, options.repeat) for _ in range(options.tries)]
        more = [compare(load, MORE_SLICES, options.repeat) for _ in range(options.heavier_tries)]
    alarms = sum(result["different"] for result in same)
    caught = sum(result["different"] and result["change"] > 0 for result in more)
    change = statistics.median(result["relative_change"] for result in more)
    print(
        f"{same[0]['basis'].capitalize()} energy, {options.repeat} repeats, alpha {ALPHA}, "
        f"load average {os.getloadavg()[0]:.1f}\n"
        f"Against itself: called different in {alarms} of {len(same)} tries\n"
        f"10% more work: caught in {caught} of {len(more)} tries, median change {change:+.1%}"
    )
    return 0 if alarms <= MOST_FALSE_ALARMS * len(same) and caught == len(more) else 1


if __name__ == "__main__":
    raise SystemExit(main())
