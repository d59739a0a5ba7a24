"""What a plan does to a compile."""

import re
from pathlib import Path

import pytest

from greencc.driver.toolchain import find_toolchain
from tests.support.commands import PROGRAMS, build, calls, clang, profile, sh

CHOICES = PROGRAMS / "inline" / "choices.c"
CALLEES = {"plain", "spelt", "by_macro", "forbidden", "replaceable", "other"}


@pytest.fixture
def plan(monkeypatch):
    def use(*lines):
        Path("plan").write_text("\n".join(["greencc-inline-plan 1", *lines]))
        monkeypatch.setenv("GREENCC_INLINE", str(Path("plan").absolute()))

    return use


def disassembly(path, *options):
    objdump = find_toolchain().require("llvm-objdump")
    return sh(objdump, "-d", *options, path).stdout.partition("Disassembly")[2]


def called_from(function, program):
    return set(
        re.findall(r"<(\w+)>$", disassembly(program, f"--disassemble-symbols={function}"), re.M)
    )


@pytest.mark.parametrize(
    ("rules", "level", "inlined"),
    [
        (["marked"], "-O2", {"spelt", "by_macro"}),
        (["marked"], "-O0", {"spelt", "by_macro"}),
        (["match '*l[at]*'"], "-O2", {"plain", "spelt"}),
        (["all", "function plain threshold=100"], "-O2", {"spelt", "by_macro"}),
        (["function plain threshold=100 cost=99", "function spelt cost=3000"], "-O2", {"plain"}),
        (["all"], "-O0", CALLEES - {"replaceable"}),
    ],
)
def test_the_chosen_calls_are_inlined(plan, rules, level, inlined):
    expected = sh(build(CHOICES, output="expected")).stdout
    plan(*rules)
    program = build(CHOICES, level, "-DWITH_HEADER")
    assert CALLEES - called_from("main", program) == inlined
    assert sh(program).stdout == expected


@pytest.mark.parametrize("pipeline", ["chain", "fused"])
def test_a_rule_can_name_its_caller_and_file(plan, monkeypatch, pipeline):
    monkeypatch.setenv("GREENCC_PIPELINE", pipeline)
    plan("function plain from=other file=inline/choices.c", "all file=ices.c")
    program = build(CHOICES)
    assert called_from("main", program) >= CALLEES
    assert "plain" not in called_from("other", program)


@pytest.mark.parametrize("rules", [None, ["function absent"], ["marked threshold=1"]])
def test_with_nothing_chosen_the_code_is_clangs(plan, monkeypatch, rules):
    monkeypatch.setenv("GREENCC_PROBES", "off")
    if rules:
        plan(*rules)
    sh(clang(), "-O2", "-w", "-c", CHOICES, "-o", "clang.o")
    assert not sh("greencc", "-O2", "-Wall", "-Wextra", "-c", CHOICES, "-o", "ours.o").stderr
    assert disassembly("ours.o") == disassembly("clang.o")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_recursion_is_unrolled_within_bounds(plan, level):
    before = profile(build("inline/recursive.cpp", level), options=["--tracer", "count"])
    plan("match walk::* cost=0")
    program = build("inline/recursive.cpp", level, "-g")
    after = profile(program, options=["--tracer", "count"])
    tree = "walk::tree(unsigned int, unsigned int)"
    assert after["stdout"] == before["stdout"]
    assert 0 < calls(after)[tree] < calls(before)[tree] / 4


def test_a_name_that_is_gone_warns_and_does_not_stop_the_build(plan):
    plan("function gone from=main file=choices.c", "function elsewhere file=other.c")
    (warning,) = sh("greencc", "-O2", "-Werror", "-c", CHOICES).stderr.splitlines()
    assert "warning: the inline plan names gone," in warning


def test_a_bad_plan_is_one_line(plan):
    plan("function plain threshold=lots")
    (error,) = sh("greencc", "-c", CHOICES, status=1).stderr.splitlines()
    assert "plan:2: 'lots' is not a whole number" in error
