import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import PROGRAMS, clang, function, profile, sh

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")

VALGRIND = ["--tracer", "valgrind"]


def test_block_counts_equal_a_single_stepped_run(stepped):
    steps = stepped()
    document = profile(steps.mappings[0].path, options=VALGRIND)
    assert document["tracer"] == "valgrind"
    assert document["stdout"].count("\n") == 1
    blocks = document["blocks"]
    found = {(row["object"], row["address"]): row["count"] for row in blocks if row["count"]}
    # The stubs lie outside .text, where callgrind names no file.
    own = Counter({place: count for place, count in found.items() if place[0] == "phases"})
    counts = steps.counts()
    assert own == {place: counts[place] for place in own}
    ran = sum(count for (name, _), count in counts.items() if name == "phases")
    assert (
        sum(row["instructions"] or 0 for row in document["functions"] if row["object"] == "phases")
        == ran
    )
    # libc picks some routines by processor, and valgrind shows it another. The sort is not one.
    calls = Counter({place: count for place, count in found.items() if place[0] == "libc.so.6"})
    hottest = calls.most_common(5)
    assert hottest == [(place, counts[place]) for place, _ in hottest]


@pytest.mark.parametrize("instrumented", [False, True], ids=["plain", "instrumented"])
def test_a_library_a_fork_and_standard_input(built, instrumented):
    """Two files with DWARF 5 in one binary are what an old valgrind gives up on."""
    compiler = "greencc" if instrumented else clang()
    Path("lib").mkdir()
    Path("extra.c").write_text("int extra(void) { return 1; }\n")
    common = (compiler, "-O2", "-g", "extra.c")
    sh(*common, "-shared", "-fPIC", PROGRAMS / "pt/tripled.c", "-o", "lib/libtripled.so")
    link = ("-Llib", "-ltripled", "-Wl,-rpath,$ORIGIN/lib")
    sh(*common, PROGRAMS / "pt/forks_and_reads.c", *link, "-o", "app")
    Path("numbers").write_text(" ".join(str(n * 37 % 200) for n in range(200)))
    with open("numbers") as numbers:
        document = profile("./app", options=VALGRIND, stdin=numbers)
    assert document["tracer"] == "valgrind", document["warnings"]
    assert function(document, "compare")["calls"] == int(document["stdout"].split()[0]) > 200
    assert function(document, "tripled")["calls"] == 3
    assert function(document, "qsort")["calls"] == 1
    assert not [row for row in document["functions"] if "vgpreload" in (row["object"] or "")]


def test_energy_comes_from_the_native_run(built):
    program = built("pt/spins.c", compiler=clang())
    document = profile(program, "0.1", "5", options=VALGRIND, status=5, input="")
    assert len(Path("runs.txt").read_text().split()) == 2
    assert document["cpu_seconds"] == pytest.approx(0.1, abs=0.05)
    assert any("Standard input is a pipe" in warning for warning in document["warnings"])


def test_a_second_run_that_ends_otherwise_is_reported():
    document = profile("/bin/sh", "-c", "! test -e mark && : >mark", options=VALGRIND)
    assert any("with 1 under valgrind" in warning for warning in document["warnings"])


def test_a_missing_valgrind_is_named_before_anything_runs():
    command = shutil.which("greencc"), "run", *VALGRIND, "/bin/sh", "-c", ": >mark"
    result = sh(*command, env=os.environ | {"PATH": "/no/such/folder"}, status=125)
    assert "apt install valgrind" in result.stderr
    assert not Path("mark").exists()
