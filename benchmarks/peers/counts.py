"""Block counts and counted instructions, beside callgrind's."""

import tempfile
from pathlib import Path

from benchmarks.commands import GREENCC, usage_of
from benchmarks.programs import Program, clang
from greencc.profile.store import read_profile
from tests.support import callgrind

HEADINGS = [
    "Blocks × lengths, same binary",
    "Instructions in blocks with a wrong count",
    "Probes excluded, against plain clang",
]
COMPILER = (GREENCC, "-g0")
_SECONDS = 0.02


def count_errors(program: Program) -> list[str]:
    counting, arguments = program.build(*COMPILER), program.arguments(_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        # One run, counted both ways.
        log, profile = Path(folder, "callgrind.out"), Path(folder, "profile")
        command = callgrind.command(log, [counting, *arguments])
        usage_of([GREENCC, "run", "--tracer", "count", "-o", profile, *command])
        truth = callgrind.read_counts(log, counting)
        (run,) = read_profile(profile, ["blocks"]).runs
    solved = sum((block.count or 0) * block.length for block in run.blocks)
    wrong = sum(abs((b.count or 0) - truth[b.address]) * b.length for b in run.blocks)
    plain = callgrind.instruction_counts(program.build(clang()), *arguments).total()
    cells = [
        f"{solved / truth.total() - 1:+.2%}",
        f"{wrong / truth.total():.2%}",
        f"{(run.totals.counted_instructions or 0) / plain - 1:+.2%}",
    ]
    return [cell.replace("-", "−") for cell in cells]
