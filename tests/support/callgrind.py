"""Per-instruction counts from callgrind, the oracle for greencc's own."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

OPTIONS = [
    "--tool=callgrind",
    "--dump-instr=yes",
    "--dump-line=no",
    "--separate-recs=1",
    "--skip-plt=no",
    "--compress-pos=no",
    "--compress-strings=no",
]


def command(output: Path, program: Sequence[str | Path]) -> list[str]:
    """Build the program with -gdwarf-4 or no debug information: valgrind 3.19 cannot read 5."""
    return ["valgrind", "-q", *OPTIONS, f"--callgrind-out-file={output}", *map(str, program)]


def read_counts(output: Path, binary: Path) -> Counter[int]:
    """How often each instruction of one binary ran, by address, less greencc's runtime."""
    counts: Counter[int] = Counter()
    inside = is_call_cost = is_runtime = False
    for line in output.read_text().splitlines():
        if line.startswith("ob="):
            inside = Path(line[3:]) == binary.resolve()
        elif line.startswith("fn="):
            is_runtime = line.startswith("fn=__greencc_")
        elif line.startswith("0x") and inside and not (is_call_cost or is_runtime):
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        is_call_cost = line.startswith("calls=")
    return counts


def instruction_counts(binary: Path, *arguments: str | Path) -> Counter[int]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "callgrind.out")
        subprocess.run(command(output, [binary, *arguments]), check=True, capture_output=True)
        return read_counts(output, binary)
