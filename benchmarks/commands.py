"""Runs commands for the benchmarks, and says what they used."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from greencc.base.files import replacing

GREENCC = str(Path(sys.executable).with_name("greencc"))
ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / "benchmarks"
WORKLOADS = ROOT / "benchmarks" / "workloads"
SAMPLES = ROOT / "samples"
TEST_PROGRAMS = ROOT / "tests" / "programs"

Command = Sequence[str | Path]
Environment = Mapping[str, str]
"""Variables to add to this process's."""


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Of the largest process."""
    start_seconds: float = 0.0
    """By the monotonic clock."""

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + self.wall_seconds

    def then(self, later: "Usage") -> "Usage":
        return Usage(
            self.wall_seconds + later.wall_seconds,
            self.cpu_seconds + later.cpu_seconds,
            max(self.peak_bytes, later.peak_bytes),
            self.start_seconds,
        )


def output_of(
    *command: str | Path, folder: Path | None = None, environment: Environment | None = None
) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise _failure(command, done.stdout[-4000:] + done.stderr)
    return done.stdout


def _failure(command: Command, said: str) -> SystemExit:
    return SystemExit(f"{' '.join(map(str, command))} failed:\n{said[-8000:]}")


def usage_of(
    command: Command, output: Path = Path(os.devnull), environment: Environment | None = None
) -> Usage:
    """With everything that the command starts and waits for."""
    with tempfile.NamedTemporaryFile() as reading, open(output, "wb") as file:
        result = subprocess.run(
            timed(command, Path(reading.name)),
            stdout=file,
            stderr=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
        )
        if result.returncode:
            raise _failure(command, result.stderr.decode(errors="replace"))
        return read_usage(Path(reading.name))


def timed(command: Command, reading: Path) -> Command:
    """The command under a stopwatch, to time a program from inside a profiler."""
    return [helper(WORKLOADS / "stopwatch.c"), reading, *command]


def read_usage(reading: Path) -> Usage:
    wall, cpu, peak_kib, start = reading.read_text().split()
    return Usage(float(wall), float(cpu), int(peak_kib) << 10, float(start))


@cache
def helper(source: Path) -> Path:
    """A small C program, built by the system's compiler."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with replacing(FOLDER / source.stem) as temporary:
        output_of("cc", "-O2", source, "-o", temporary)
        os.chmod(temporary, 0o755)
    return FOLDER / source.stem


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, as docs/reference/figures.md has them."""
    lines = [f"| {' | '.join(cells)} |".replace("|  ", "| ") for cells in (headings, *rows)]
    print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n", flush=True)


def in_bytes(size: float) -> str:
    scale, unit = (2**20, "MiB") if size >= 2**20 else (2**10, "KiB")
    return f"{size / scale:,.{1 if size < 10 * scale else 0}f} {unit}"
