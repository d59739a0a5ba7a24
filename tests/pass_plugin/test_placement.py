"""Counters take the colder way of a branch, and stay exact in a function of any size."""

import os
import random
import re
from pathlib import Path

import pytest

from greencc.binary.binary import Binary
from tests.pass_plugin.test_loops import WALKS
from tests.support import callgrind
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


def test_a_recorded_run_moves_the_counter_and_the_next_moves_it_back(monkeypatch):
    assert increments(5000, "v > 1000") == 1
    assert "GREENCC_PLACES=/" in sh("greencc", "place", "profile.greencc", "-o", "places").stdout
    monkeypatch.setenv("GREENCC_PLACES", "places")
    assert increments(5000, "v > 1000") == 0
    assert increments(5, "v > 1000") == 1
    sh("greencc", "place", "profile.greencc", "-o", "places")
    assert increments(5, "v > 1000") == 0


@pytest.mark.parametrize("damaged", [False, True])
def test_counts_stay_exact_wherever_a_file_places_them(built, monkeypatch, damaged):
    profile(built("walks_memory.cpp", "-g0"), options=COUNT)
    sh("greencc", "place", "profile.greencc", "-o", "places")
    if damaged:
        chance, rows = random.Random(1), Path("places").read_text()
        rows = re.sub(r":\d+", lambda _: f":{chance.getrandbits(chance.randint(1, 64))}", rows)
        Path("places").write_text(
            rows.replace("\n", " 0:1 99999:1 x\n").replace(" 0:1 99999:1 x", "", 1)
        )
    monkeypatch.setenv("GREENCC_PLACES", "places")
    program = build("walks_memory.cpp", "-g0")
    assert program.read_bytes() != built("walks_memory.cpp", "-g0").read_bytes()
    document = profile(*callgrind.command(Path("out"), [program]), options=COUNT)
    truth = callgrind.read_counts(Path("out"), program)
    blocks = [block for block in document["blocks"] if block["function"] in WALKS]
    assert {block["function"] for block in blocks} == WALKS
    assert [block["count"] for block in blocks] == [truth[block["address"]] for block in blocks]


def test_placing_refuses_what_it_cannot_use():
    increments(5, "v > 1000")
    for name, said in (("absent", "not a file"), ("profile.greencc", "not written by")):
        variables = os.environ | {"GREENCC_PLACES": name}
        assert said in sh("greencc", "-c", "choice.c", env=variables, status=1).stderr
    build(Path("choice.c").absolute(), "-O1")
    assert "was rebuilt" in sh("greencc", "place", "profile.greencc", status=2).stderr
    profile("true", options=COUNT)
    assert "no counts" in sh("greencc", "place", "profile.greencc", status=2).stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 looks up again")
def test_a_rare_call_costs_the_usual_path_no_saved_register():
    Path("rare.c").write_text("""
        #include <unistd.h>
        volatile int a, b;
        __attribute__((noinline)) void choose(int v) {
          if (__builtin_expect(v % 100 == 0, 0)) getpid(), getppid();
          b = 3, b = 4, b = 5, b = 6;
          if (a) b = 1, b = 2;
        }
        int main(void) { for (int i = 0; i < 1000; i++) a = i % 3, choose(i); }""")
    program = build(Path("rare.c").absolute(), "-g0")
    document = profile(*callgrind.command(Path("out"), [program]), options=COUNT)
    truth, binary = callgrind.read_counts(Path("out"), program), Binary(str(program))
    blocks = [block for block in document["blocks"] if block["function"] == "choose"]
    assert [block["count"] for block in blocks] == [truth[block["address"]] for block in blocks]
    code = binary.decode(binary.symbols.find(blocks[0]["address"])).blocks
    pushes = (i for block in code for i in block.instructions if i.mnemonic == "push")
    assert max(truth[push.address] for push in pushes) == 10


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
