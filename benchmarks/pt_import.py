"""`greencc import` beside `perf script` text on one trace, and on real recordings.

The trace is a single-stepped run, repeated. Both sides take turns, and wall and CPU time are given.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import GREENCC, usage_of
from greencc.tracers.pt.decode import script_command
from greencc.tracers.pt.perf import find_perf
from greencc.tracers.pt.reader import Reader
from tests.support.pt_recording import Recording, steady
from tests.support.pt_steps import PROGRAMS, single_step

SPEED_UP, CORE_SHARE, MEMORY_GROWTH = 4.0, 0.2, 1.1

HELLO = {"jcc": 6535, "call": 717, "return": 713, "jmp": 594, "tr strt": 141, "tr end": 141}
OVERFLOWS = {"btree_rebalance_decode_error": 2, "memmove_decode_error": 1, "page_fault": 1}


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float


def cost(*command: str | Path) -> Cost:
    used = usage_of(command)
    return Cost(used.wall_seconds, used.cpu_seconds)


def peak_megabytes(trace: Path, output: Path) -> tuple[float, float]:
    """Of greencc, and of the perf that it runs, which maps the whole file."""
    script = (
        "import re, resource, sys; from greencc.main import greencc; greencc();"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1],"
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command: list[str | Path] = [sys.executable, "-c", script, "import", trace, "-qo", output]
    own, children = map(int, subprocess.check_output(command).split())
    return own / 1024, children / 1024


def core_seconds(trace: Path) -> tuple[float, int]:
    """The CPU time of taking in perf's output, and the number of branches in it."""
    seconds = 0.0
    command = script_command(find_perf(), trace)
    with (
        tempfile.TemporaryFile() as counts,
        subprocess.Popen(command, stdout=subprocess.PIPE) as perf,
    ):
        assert perf.stdout
        reader = Reader(counts, [])
        while chunk := perf.stdout.read(1 << 20):
            start = time.thread_time()
            reader.feed(chunk)
            seconds += time.thread_time() - start
        return seconds, sum(reader.finish().branches.values())


def check(passed: bool, text: str) -> bool:
    print("ok    " if passed else "MISSED", text, flush=True)
    return passed


def speed_and_memory(folder: Path, repeats: int, rounds: int) -> bool:
    for name in ("stepper", "phases"):
        subprocess.run(["cc", "-O2", "-g", PROGRAMS / f"{name}.c", "-o", folder / name], check=True)
    steps = single_step(folder / "stepper", [folder / "phases"])
    recording = Recording(steps, steady(steps, tsc_per_step=1))
    small, large, output = folder / "small.data", folder / "large.data", folder / "out.greencc"
    recording.write(small, repeats // 10)
    recording.write(large, repeats)

    core, branches = core_seconds(large)
    print(f"{branches:,} taken branches in {large.stat().st_size / 1e6:.1f} MB")
    turns = [
        (
            cost("perf", "script", "-i", large, "--itrace=be"),
            cost(GREENCC, "import", large, "-qo", output),
        )
        for _ in range(rounds)
    ]
    text, ours = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*turns, strict=True))
    (less, perf_less), (more, perf_more) = (peak_megabytes(t, output) for t in (small, large))
    wall, cpu = (theirs / mine for theirs, mine in zip(text, ours, strict=True))
    results = [
        check(
            wall >= SPEED_UP,
            f"import is {wall:.2f}x as fast as text ({ours.wall_seconds:.1f} s against "
            f"{text.wall_seconds:.1f} s), and {cpu:.2f}x by CPU time "
            f"({ours.cpu_seconds:.1f} s against {text.cpu_seconds:.1f} s); wanted {SPEED_UP:g}x",
        ),
        check(
            core <= CORE_SHARE * min(ours),
            f"the core takes {core / min(ours):.1%} of that; wanted under {CORE_SHARE:.0%}",
        ),
        check(
            more <= MEMORY_GROWTH * less,
            f"at ten times the trace, memory goes from {less:.0f} to {more:.0f} MB "
            f"(the largest child: {perf_less:.0f} to {perf_more:.0f} MB)",
        ),
    ]
    return all(results)


def real_recordings(data: Path, output: Path) -> bool:
    results = []
    for path in sorted(data.glob("magic-trace/*.perf")):
        subprocess.run([GREENCC, "import", path, "-qo", output], check=True)
        report = subprocess.check_output([GREENCC, "report", output, "--format", "json"])
        trace = json.loads(report)["trace"]
        lines, overflows = path.read_text().count("=>"), trace["gaps"].get("overflow", 0)
        right = sum(trace["branches"].values()) == lines and overflows == OVERFLOWS.get(
            path.stem, 0
        )
        right &= path.stem != "hello_world_userspace" or trace["branches"] == HELLO
        results.append(check(right, f"{path.name}: {trace['branches']}, {overflows} overflow(s)"))
    for path in data.glob("quipper/perf.data*"):
        done = subprocess.run(
            [GREENCC, "import", path, "-o", output], capture_output=True, text=True
        )
        right = done.returncode == 2 and "/usr/bin/coreutils" in done.stderr
        results.append(check(right, f"{path.name}: {done.stderr.strip()}"))
    return bool(results) and all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="holds magic-trace/ and quipper/")
    parser.add_argument("--repeats", type=int, default=2000, help="of the run; 0 skips timing")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = not options.data or real_recordings(options.data, Path(folder, "real.greencc"))
        if options.repeats:
            passed &= speed_and_memory(Path(folder), options.repeats, options.rounds)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
