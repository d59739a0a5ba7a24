"""Machine block counts, against callgrind."""

import subprocess
from pathlib import Path

import pytest

from tests.support import callgrind
from tests.support.commands import SAMPLES, build, clang, profile

CASES = {
    "branchy": ("branchy.c", "-O2", []),
    "branchy-O0": ("branchy.c", "-O0", []),
    "branchy-no-pie": ("branchy.c", "-O2 -fno-pic -no-pie", []),
    "branchy-PIC": ("branchy.c", "-O3 -fPIC", []),
    "switch": ("scattered_switch.c", "-O2", []),
    "switch-without-tables": ("branchy.c", "-O2 -fno-jump-tables", []),
    "wordfreq": (SAMPLES / "wordfreq/wordfreq.c", "-O2", ["50"]),
    "nqueens": (SAMPLES / "nqueens/nqueens.c", "-O2", ["10", "2"]),
    "raytrace": (SAMPLES / "raytrace/raytrace.cpp", "-O2 -std=c++17", ["64"]),
}


def solved_and_true(program, arguments):
    """One run, counted both ways."""
    command = callgrind.command(Path("callgrind.out"), [program, *arguments])
    document = profile(*command, options=["--tracer", "count"])
    return document, callgrind.read_counts(Path("callgrind.out"), program)


@pytest.mark.parametrize("case", CASES)
def test_totals_match_callgrind(case):
    source, flags, arguments = CASES[case]
    flags = [*flags.split(), "-g0"]
    document, truth = solved_and_true(build(source, *flags), arguments)
    solved = sum(block["count"] * block["length"] for block in document["blocks"])
    assert solved == pytest.approx(truth.total(), rel=0.01)

    plain = build(source, *flags, compiler=clang(str(source).endswith(".cpp")), output="plain")
    plain_total = callgrind.instruction_counts(plain, *arguments).total()
    assert document["counted"]["instructions"] == pytest.approx(plain_total, rel=0.03)


@pytest.mark.parametrize(
    ("source", "arguments", "functions"),
    [
        ("throws.cpp", [], {"passes_through(int)", "cleans_up(int)", "main"}),
        ("lifetimes.c", ["longjmp"], {"jumper", "jump", "repeat", "main"}),
        ("branchy.c", [], {"dense", "interpret", "compound"}),
    ],
)
def test_each_block_is_exact(source, arguments, functions):
    document, truth = solved_and_true(build(source, "-g0"), arguments)
    blocks = [block for block in document["blocks"] if block["function"] in functions]
    assert {block["function"] for block in blocks} == functions
    assert {b["address"]: b["count"] for b in blocks} == {
        b["address"]: truth[b["address"]] for b in blocks
    }


def test_counted_joules_repeat_exactly_under_load(built):
    program = built("branchy.c")
    quiet = profile(program, "3000")["counted"]
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as load:
        try:
            loaded = profile(program, "3000", options=["--tracer", "count"])["counted"]
        finally:
            load.kill()
    assert quiet["joules"] > 0
    assert quiet == loaded


def test_the_chain_and_fused_count_alike(monkeypatch):
    chain = profile(build("branchy.c"))["counted"]
    monkeypatch.setenv("GREENCC_PIPELINE", "fused")
    assert profile(build("branchy.c"))["counted"] == chain
