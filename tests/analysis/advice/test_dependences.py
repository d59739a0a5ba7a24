"""What is read from a loop's instructions, against what clang's vectoriser says of its source."""

import re
from pathlib import Path

import pytest

from greencc.analysis.advice.evidence.code import direct_target
from greencc.analysis.advice.evidence.dependences import dependences
from greencc.binary import aarch64, x86_64
from greencc.binary.elf import Elf
from tests.support.commands import clang, sh

BODIES = [
    "s += a[i];",
    "s ^= a[i] + b[i];",
    "a[i] = b[i] * 3 + 1;",
    "a[i] += b[i] >> 2;",
    "s = s * 31 + a[i];",
    "s = (s << 1) ^ a[i];",
    "s = a[s];",
    "s += a[i], b[i] = s;",
    "a[b[i]]++;",
    "s = s * s + a[i];",
]
LOOP = (
    "unsigned f{}(unsigned *restrict a, unsigned *restrict b, unsigned s, long n) {{ "
    "for (long i = 0; i < n; i++) {{ {} }} return s; }}\n"
)


@pytest.mark.parametrize(("target", "isa"), [("x86_64", x86_64), ("aarch64", aarch64)])
def test_the_loops_that_look_independent_are_those_that_clang_can_vectorise(target, isa):
    Path("a.c").write_text("".join(LOOP.format(*row) for row in enumerate(BODIES)))
    compiler = [clang(), f"--target={target}-linux-gnu", "-O2", "a.c"]
    remarks = sh(*compiler, "-c", "-Rpass=loop-vectorize").stderr
    vectorised = {int(n) - 1 for n in re.findall(r"a\.c:(\d+):\d+: remark: vectorized", remarks)}
    assert vectorised == {0, 1, 2, 3}

    scalar = ["-fno-vectorize", "-fno-unroll-loops", "-shared", "-nostdlib", "-fuse-ld=lld"]
    sh(*compiler, *scalar, "-o", "a.so")
    elf = Elf("a.so")
    code = list(isa.decode(elf.section(".text"), elf.sections[".text"].address))
    code = [(address, f"{mnemonic} {operands}") for address, _, mnemonic, operands in code]
    independent = []
    for end, text in code:
        if text.startswith(("jne", "b.ne")) and (start := direct_target(text)) < end:
            texts = [its for address, its in code if start <= address <= end]
            found = dependences(texts, {len(texts) - 1})
            assert not found.ends_on_data
            independent.append(bool(found.streams) and not (found.is_serial or found.scattered))
    assert independent == [number in vectorised for number in range(len(BODIES))]
