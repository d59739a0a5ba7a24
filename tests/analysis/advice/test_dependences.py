"""What is read from a loop's instructions, against what clang's vectoriser says of its source."""

import re
from pathlib import Path

import pytest

from greencc.analysis.advice.evidence.addresses import has_variable_stride, reads_earlier_store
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
    "a[i + 3] = a[i] * 5 + 1;",
    "a[i * n] = 1;",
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
            is_bound = found.is_serial or found.scattered or reads_earlier_store(texts)
            independent.append(bool(found.streams) and not (is_bound or has_variable_stride(texts)))
    assert independent == [number in vectorised for number in range(len(BODIES))]


@pytest.mark.parametrize(
    ("loop", "is_recurrence"),
    [
        ("mov r9, qword ptr [rdi + rcx]; add qword ptr [rdi], r9; add rdi, 8", True),
        ("ldr x9, [x0, x1]; str x9, [x0], #8", True),
        ("mov r9, qword ptr [rsi + rcx]; add qword ptr [rdi + rcx], r9; add rcx, 8", False),
        ("mov r9, qword ptr [rdi + 8]; mov qword ptr [rdi], r9; add rdi, 8", False),
        ("mov r9, qword ptr [rdi]; add qword ptr [rdi + 8], r9; add rdi, 0x10", False),
    ],
)
def test_a_recurrence_is_told_from_two_arrays_a_shift_and_two_fields(loop, is_recurrence):
    assert reads_earlier_store(loop.split("; ")) == is_recurrence
