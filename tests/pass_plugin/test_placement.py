"""Counters take the colder way of a branch, and stay exact in a function of any size."""

import os
from pathlib import Path

import pytest

from greencc.binary.binary import Binary
from tests.support.commands import build, clang, profile, sh
from tests.support.qemu import EMULATOR, TARGET

COUNT = ["--tracer", "count"]
ROUNDS = 10_000
CHOICE = """
volatile int a, b, x = %d;
__attribute__((noinline)) void choose(int v) { if (%s) { a = v; a = 1; } else b = v; }
int main(void) { for (int i = 0; i < %d; i++) choose(x); }
"""


def increments(value, condition, *flags):
    """How many `choose` makes in each call, beside the one that counts the call."""
    Path("choice.c").write_text(CHOICE % (value, condition, ROUNDS))
    program = build(Path("choice.c").absolute(), *flags)
    probes = Binary(str(program)).probes.within(0, 2**40)
    places = [probe.address for probe in probes if probe.counter and not probe.counts_calls]
    blocks = [b for b in profile(program, options=COUNT)["blocks"] if b["function"] == "choose"]
    assert blocks[0]["count"] == ROUNDS
    counted = (b for b in blocks for at in places if 0 <= at - b["address"] < b["size"])
    return sum(block["count"] for block in counted) / ROUNDS


@pytest.mark.parametrize("condition", ["v > 1000", "v <= 1000"])
def test_a_large_value_is_taken_to_be_rare(condition):
    assert increments(5, condition) == 0


def test_the_programmers_word_stands():
    assert increments(5000, "__builtin_expect(v > 1000, 1)") == 0


def test_a_profile_moves_the_counter():
    assert increments(5000, "v > 1000") == 1
    if sh(clang(), "-O2", "-fprofile-generate=.", "choice.c", status=None).returncode:
        pytest.skip("clang's profile runtime is not installed")
    sh("./a.out")
    merger = sh(clang(), "-print-prog-name=llvm-profdata").stdout.strip()
    sh(merger, "merge", *Path().glob("*.profraw"), "-o", "choice.profdata")
    assert increments(5000, "v > 1000", "-fprofile-use=choice.profdata") == 0


@pytest.mark.parametrize("emulated", [False, True][: 1 + (os.uname().machine == "x86_64")])
def test_a_function_with_thousands_of_counters_is_exact(emulated):
    tests = "".join(f"if (s & {1 << n % 2}) t = {n};\n" for n in range(2600))
    main = "int main(void) { for (int i = 0; i < 8; i++) s = i % 2, huge(); }"
    huge = f"__attribute__((noinline)) void huge(void) {{ {tests} }}"
    Path("huge.c").write_text(f"volatile int s, t; {huge} {main}")
    program = build(Path("huge.c").absolute(), "-O1", *[TARGET] * emulated)
    assert len(Binary(str(program)).probes.within(0, 2**40)) > 2600
    document = profile(*EMULATOR * emulated, program, options=COUNT)
    counts = [block["count"] for block in document["blocks"] if block["function"] == "huge"]
    assert set(counts) <= {0, 4, 8}
    assert counts.count(4) >= 1300
