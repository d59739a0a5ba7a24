"""Branch text whose binaries are elsewhere. None of this needs perf."""

from pathlib import Path

import pytest

from greencc.tracers.pt.lines import kind_name, parse_branch, parse_place
from tests.support.commands import function
from tests.tracers.pt.truth import imported, refusal

TEXT = """\
7/7 50.000000000: 1 branches:u:   tr strt       0 [unknown] ([unknown]) => 401000 main+0x0 (/far/app)
7/7 50.000900000: 1 branches:u:   call          401020 main+0x20 (/far/app) => 402000 ns::f(int)+0x0 (/far/app)
7/7 50.001000000: 1 branches:u:   jcc           402010 ns::f(int)+0x10 (/far/app) => 402000 ns::f(int)+0x0 (/far/app)
 instruction trace error type 1 time 50.001000000 cpu -1 pid 7 tid 7 ip 0x402000 code 7: Overflow packet
7/7 50.003000000: 1 branches:u:   tr strt       0 [unknown] ([unknown]) => 401025 main+0x25 (/far/app)
7/7 50.004000000: 1 branches:u:   tr end  syscall   401030 main+0x30 (/far/app) => 0 [unknown] ([unknown])
"""  # noqa: E501


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_functions_are_named_from_the_text(encoding, newline):
    Path("trace.txt").write_text(TEXT.rstrip(), encoding, newline=newline)
    document = imported("trace.txt")
    assert document["trace"]["branches"] == {"tr strt": 2, "call": 1, "jcc": 1, "tr end": 1}
    assert document["trace"]["gaps"] == {"overflow": 1}
    assert document["cpu_seconds"] == pytest.approx(0.002)
    assert function(document, "ns::f(int)")["cpu_seconds"] == pytest.approx(0.0001)
    assert function(document, "main")["object"] == "app"
    assert document["counted"]["instructions"] is None
    assert any("/far/app is missing" in warning for warning in document["warnings"])


@pytest.mark.parametrize(
    ("line", "kind", "cpu"),
    [
        ("my app 9 [003] 1.500000: 1 branches:u: a0 f+0x1 (/x) => b0 g+0x0 (/x)", "jmp", 3),
        ("8/9 1.500000000:   hw int                  a0 =>     b0", "hw int", -1),
        ("8/9 1.500000000:   tr end  async           a0 =>     b0", "tr end", -1),
        ("8/9 1,500000000:   jcc    (x)              a0 =>     b0", "jcc", -1),
        ("8/9 1.500000000:   bcs                     a0 =>     b0", "syscall", -1),
        (
            "8/9 1.5: branches:u:   return   a0 f (/x) => b0 add (/x) \t IPC: 1.00 (5/5)",
            "return",
            -1,
        ),
    ],
)
def test_the_forms_of_a_branch_line(line, kind, cpu):
    branch, _ = parse_branch(line)
    assert (kind_name(branch.flags), branch.cpu) == (kind, cpu)
    assert branch[3:] == (9, 1_500_000_000, 0xA0, 0xB0)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("f(int)+0x1f (/a b/app)", ("/a b/app", "f(int)", 0x1F)),
        ("f(int)", (None, "f(int)", None)),
        ("[unknown] (/x (deleted))", ("/x (deleted)", None, None)),
        ("(/lib/x.so)", ("/lib/x.so", None, None)),
    ],
)
def test_the_forms_of_a_place(text, place):
    assert parse_place(text) == place


@pytest.mark.parametrize("contents", [b"", b"some notes\n", bytes(range(256)) * 9])
def test_other_files_are_refused(contents):
    Path("file").write_bytes(contents)
    assert "neither a perf.data nor branch text" in refusal("file")


def test_readings_on_another_clock_are_refused():
    Path("trace.txt").write_text(TEXT)
    Path("energy.csv").write_text("time,watts\n0,10\n1,10\n2,10\n")
    message = refusal("trace.txt", "--energy", "energy.csv")
    assert "50.000000 to 50.004000 s" in message
    assert "--energy-offset" in message
    document = imported("trace.txt", "--energy", "energy.csv", "--energy-offset", 49)
    assert (document["basis"], "too slow" in str(document["warnings"])) == ("modelled", True)
    rows = "".join(f"{1 + tick / 1000},{1 + tick / 100}\n" for tick in range(-2, 7))
    Path("energy.csv").write_text(f"time,joules\n{rows}")
    document = imported("trace.txt", "--energy", "energy.csv", "--energy-offset", 49)
    assert document["energy"]["total_joules"] == pytest.approx(0.04)


def test_time_in_the_vdso_is_named_and_is_no_fault():
    """From version 2.41, glibc calls it in every start-up."""
    Path("trace.txt").write_text(
        "7/7 1.0: PERF_RECORD_MMAP2 7/7: [0x7ffff7fc1000(0x2000) @ 0 00:00 0 0]: r-xp [vdso]\n"
        "7/7 1.000: tr strt 0 => 401000 main+0x0 (/far/app)\n"
        "7/7 1.001: call 401010 => 7ffff7fc1a00\n"
        "7/7 1.003: return 7ffff7fc1a40 => 401015 main+0x15 (/far/app)\n"
        "7/7 1.004: tr end syscall 401020 => 0\n"
    )
    document = imported("trace.txt")
    for name in ("[vdso]", "main"):
        assert function(document, name)["cpu_seconds"] == pytest.approx(0.002)
    assert not any("vdso" in warning for warning in document["warnings"])


@pytest.mark.parametrize(("end", "whole"), [("syscall", True), ("call", False), ("return", False)])
def test_an_address_filter_shows_where_tracing_ends(end, whole):
    Path("trace.txt").write_text(TEXT.replace("syscall", end))
    trace = imported("trace.txt")["trace"]
    assert (trace["whole"], trace["covered_share"]) == (whole, 1 if whole else None)
