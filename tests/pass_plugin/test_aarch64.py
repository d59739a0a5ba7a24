"""AArch64 programs under qemu-user, with qemu's execution log as the oracle."""

import os
from pathlib import Path

import pytest

from benchmarks import aarch64
from tests.support import qemu
from tests.support.commands import build, calls, clang, profile, report
from tests.support.qemu import EMULATOR, TARGET

pytestmark = pytest.mark.skipif(
    os.uname().machine != "x86_64", reason="the other tests cover AArch64 here"
)
COUNT = ["--tracer", "count"]
STATIC = ("-static", "-DSTATIC", "-fPIC")


def program_and_library(folder, flags, cc, cxx):
    Path(folder).mkdir()
    shared = ["-shared", "-fPIC", "-Dmain=branchy", "-Wno-return-type"]
    library = build("branchy.c", TARGET, *flags, *shared, compiler=cc, output=f"{folder}/b.so")
    # Loading the C++ library would take most of the log.
    flags = [TARGET, *flags, library, "-static-libstdc++"]
    return [build("does_a_bit_of_each.cpp", *flags, compiler=cxx, output=f"{folder}/app"), library]


@pytest.mark.parametrize("flags", ["-O2", "-O0 -mbranch-protection=standard"])
def test_counts_and_costs_match_qemu(flags, monkeypatch):
    # A core without BTI. Where Debian 13 enforces it, plain clang's -O0 build traps on a throw.
    monkeypatch.setenv("QEMU_CPU", "neoverse-n1")
    counting = program_and_library("counting", flags.split(), "greencc", "green++")
    plain = program_and_library("plain", flags.split(), clang(), clang(cxx=True))
    found = aarch64.compare(counting, plain, ["3"])
    assert found.functions >= {"dense", "interpret", "compound", "cleans_up(int)", "main"}
    assert found.wrong_blocks < 0.001
    assert abs(found.instructions) < aarch64.MOST_TOTAL_ERROR
    assert abs(found.joules) < aarch64.MOST_TOTAL_ERROR
    assert not found.unlisted


@pytest.mark.parametrize("source", ["scattered_switch.c", "throws.cpp"])
def test_lowered_switches_and_calls_that_never_return(built, monkeypatch, source):
    program = built(source, TARGET, "-no-pie")
    monkeypatch.setenv("QEMU_DFILTER", "0..0xffffff")  # leaves the libraries out of the log
    launcher = ["greencc", "run", *COUNT, "-o", "profile.greencc"]
    (truth,) = qemu.instruction_counts([program], [], launcher).values()
    blocks = report()["blocks"]
    wrong = sum(abs(block["count"] - truth[block["address"]]) for block in blocks)
    assert wrong < 0.001 * sum(block["count"] for block in blocks)


# Not a child that starts threads: qemu 7.2 itself aborts there.
@pytest.mark.parametrize(
    ("flags", "mode", "work"),
    [
        ((), "longjmp", 2500),
        ((), "handler", 1050),
        (STATIC, "threads", 8_001_000),
        (STATIC, "fork", 8_001_000),
    ],
)
def test_calls_are_exact(built, flags, mode, work):
    document = profile(*EMULATOR, built("lifetimes.c", TARGET, *flags), mode, options=COUNT)
    assert calls(document)["work"] == work
    assert document["counted"]["cost_table"].startswith("aarch64")
