"""Loops that are counted at their exits, against callgrind and qemu."""

import os
import signal
from pathlib import Path

import pytest

from greencc.binary.binary import Binary
from tests.support import callgrind, qemu
from tests.support.commands import calls, profile, report, sh, warned

COUNT = ["--tracer", "count"]
WALKS = {"upwards", "downwards", "by_pointer", "narrow", "vectors", "with_a_branch", "left_early"}


def counted_late(program):
    """The functions that have such a loop, by the address of each one's mark."""
    binary = Binary(str(program))
    marks = (probe.address for probe in binary.probes.within(0, 2**40) if not probe.size)
    return {address: binary.symbols.find(address).symbol for address in marks}


def assert_exact(document, program, truth):
    assert set(counted_late(program).values()) >= WALKS
    blocks = [block for block in document["blocks"] if block["function"] in WALKS]
    assert {block["function"] for block in blocks} == WALKS
    assert [block["count"] for block in blocks] == [truth[block["address"]] for block in blocks]
    assert not any(row.get("inexact") for row in document["functions"])


def rounds(document, program, name):
    marks = [address for address, owner in counted_late(program).items() if owner == name]
    return sum(
        block["count"]
        for block in document["blocks"]
        if any(0 <= mark - block["address"] < block["size"] for mark in marks)
    )


@pytest.mark.parametrize("flags", [(), ("-O3", "-fPIC")])
def test_each_block_is_exact_with_threads_longjmp_exceptions_and_exit(built, flags):
    program = built("walks_memory.cpp", "-g0", *flags)
    document = profile(*callgrind.command(Path("out"), [program]), options=COUNT)
    assert_exact(document, program, callgrind.read_counts(Path("out"), program))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the test above covers AArch64 here")
def test_each_block_is_exact_on_aarch64(built, monkeypatch):
    program = built("walks_memory.cpp", qemu.TARGET, "-no-pie")
    monkeypatch.setenv("QEMU_DFILTER", "0..0xffffff")  # leaves the libraries out of the log
    launcher = ["greencc", "run", *COUNT, "-o", "profile.greencc"]
    (truth,) = qemu.instruction_counts([program], [], launcher).values()
    assert_exact(report(), program, truth)


def test_a_signal_handler_may_run_the_loop_that_it_interrupts(built):
    program = built("walks_memory.cpp", "-g0")
    document = profile(program, "handle", options=COUNT)
    assert rounds(document, program, "upwards") == 1000 + 21 + 20_000
    assert not document["warnings"]


def test_a_crash_loses_only_the_pass_that_it_cuts_short(built):
    program = built("walks_memory.cpp", "-g0")
    document = profile(program, "crash", options=COUNT, status=128 + signal.SIGSEGV)
    assert calls(document)["upwards"] == 2
    assert rounds(document, program, "upwards") == 1000
    assert warned(document, "the rounds of that pass are missing")


def test_a_loop_that_may_never_end_is_counted_in_every_round():
    Path("endless.c").write_text("""
        void other(void);
        int computes(unsigned long n) { int x = 1; while (n--) x = x * x + n; return x; }
        void waits(volatile int *p, int *q) { while (*p) *q++ = 0; }
        void calls(int *p) { while (*p++) other(); }
        int walks(int *p) { int x = 0; while (*p++) x = x * x + 1; return x; }""")
    sh("greencc", "-O1", "-shared", "-fPIC", "endless.c", "-o", "endless.so")
    assert set(counted_late("endless.so").values()) == {"walks"}


def test_a_window_says_that_it_may_cut_a_pass_short():
    Path("serves.c").write_text("""
        #include <unistd.h>
        __attribute__((noinline))
        int walks(char *p) { int x = 0; while (*p++) x = x * x + 1; return x; }
        int main(int n, char **words) {
          for (int i = 0; i < 600; i++) n += walks(*words) + usleep(999);
          return !n;
        }""")
    sh("greencc", "-O1", "serves.c", "-o", "serves")
    assert warned(profile("./serves", options=[*COUNT, "--delay", "0.01"]), "only a window")
