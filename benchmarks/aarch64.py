"""Counts and costs of real AArch64 programs under qemu-user, beside qemu's own execution log."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import GREENCC, output_of, print_table
from benchmarks.programs import bzip2, clang, lua
from greencc.base.cleanup import scratch_folder
from greencc.binary.binary import Binary
from greencc.binary.costs import load_costs
from greencc.binary.instructions import Instruction
from tests.support import qemu

MOST_BLOCK_ERROR, MOST_TOTAL_ERROR = 0.01, 0.03

# Every instruction that runs is a line in the log, so the inputs are small.
_SCRIPT = """
local seen, text = {}, {}
for i = 1, 150 do seen[i] = i * 7919 % 1009; text[i] = ("%d:%g"):format(i, math.sqrt(i)) end
table.sort(seen, function(a, b) return a > b end)
for word in table.concat(text, " "):gmatch("%S+") do seen[word] = #word end
for i = 1, 20 do pcall(error, {i}); coroutine.wrap(function() coroutine.yield(i) end)() end
"""


class Agreement(NamedTuple):
    """Errors are shares of what qemu saw."""

    functions: set[str]
    steps: int
    wrong_blocks: float
    instructions: float
    """Those counted without probes, against those that plain clang's build runs."""
    joules: float
    unlisted: set[str]
    """Instructions that ran and have only the default cost of their class."""


def compare(counting: Sequence[Path], plain: Sequence[Path], arguments: Sequence[str]) -> Agreement:
    """Each build is a program, followed by its libraries."""
    with scratch_folder() as folder:
        profile = folder / "profile"
        run = [GREENCC, "run", "--tracer", "count", "-o", str(profile)]
        truth = qemu.instruction_counts(counting, arguments, launcher=run)
        document = json.loads(output_of(GREENCC, "report", profile, "--format", "json"))
    blocks = document["blocks"]
    wrong = sum(abs(b["count"] - truth[b["object"]][b["address"]]) * b["length"] for b in blocks)
    # Start-up code, the runtime and the stubs that call a library have no probes.
    symbols, steps = set(), 0
    for symbol, _, count in _ran(counting, truth, None):
        symbols.add(symbol)
        steps += count
    ran = _ran(plain, qemu.instruction_counts(plain, arguments), symbols)
    counted, table = document["counted"], load_costs("aarch64")
    return Agreement(
        {block["function"] for block in blocks},
        steps,
        wrong / steps,
        counted["instructions"] / sum(count for *_, count in ran) - 1,
        counted["joules"] * 1e12 / sum(one.picojoules * count for _, one, count in ran) - 1,
        {one.text for _, one, _ in ran if not table.listed_cost(one.mnemonic, one.operands)},
    )


def _ran(
    paths: Sequence[Path], counts: Mapping[str, Counter[int]], symbols: set[str | None] | None
) -> list[tuple[str | None, Instruction, int]]:
    """What ran in the functions that have these symbols, or else in those that have probes."""
    found = []
    for path in paths:
        binary, steps = Binary(str(path)), counts[path.name]
        for function in binary.decode_all(list(binary.extents_of(sorted(steps)))):
            if function.probes if symbols is None else function.symbol in symbols:
                code = (one for block in function.blocks for one in block.instructions)
                found += [(function.symbol, i, steps[i.address]) for i in code if steps[i.address]]
    return found


def main() -> int:
    rows, passed = [], True
    for program, arguments, shared in (
        (lua(), ["-e", _SCRIPT], False),
        (lua(), ["-e", _SCRIPT], True),
        (bzip2(), ["-c", str(bzip2().main.with_name("LICENSE"))], False),
    ):
        builds = [program.build(cc, qemu.TARGET, shared=shared) for cc in (GREENCC, clang())]
        counting, plain = ([one, one.with_suffix(".so")] if shared else [one] for one in builds)
        found = compare(counting, plain, arguments)
        name = program.name + " in a library" * shared
        errors = [f"{found.wrong_blocks:.2%}", f"{found.instructions:+.2%}", f"{found.joules:+.2%}"]
        rows.append([name, f"{found.steps:,}", *errors, "; ".join(found.unlisted) or "none"])
        passed &= found.wrong_blocks < MOST_BLOCK_ERROR and not found.unlisted
        passed &= max(abs(found.instructions), abs(found.joules)) < MOST_TOTAL_ERROR
    errors = ["In wrong blocks", "Counted instructions", "Counted joules"]
    print_table(["Program", "Instructions run", *errors, "Without a listed cost"], rows)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
