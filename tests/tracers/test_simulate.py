import os
import re
import shutil
from pathlib import Path

import pytest

from greencc.models.simulation import simulation_weights
from tests.support.commands import PROGRAMS, RUN, clang, function, profile, report, sh

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
SIMULATE = ["--tracer", "simulate", "--no-aslr"]
SOURCE = PROGRAMS / "known_costs.c"


@pytest.fixture(scope="module")
def simulated(built, made_once):
    def simulate(folder):
        sh("greencc", "run", "-o", folder / "profile.greencc", *SIMULATE, built(SOURCE.name))

    return made_once("simulated", simulate) / "profile.greencc"


def line(document, mark):
    lines = SOURCE.read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))
    (row,) = (r for r in document["reasons"] if (r["file"], r["line"]) == (str(SOURCE), number))
    return row


def test_each_kind_of_cost_goes_to_its_line(simulated):
    document = report(simulated)
    misses, streams = line(document, "misses"), line(document, "streams")
    assert misses["last_level_misses"] == pytest.approx(100_000, rel=0.01)
    assert misses["reason"].startswith("cache misses")
    assert streams["l1_misses"] == pytest.approx(100_000, rel=0.01)
    assert streams["last_level_misses"] < 5000
    assert line(document, "mispredicts")["mispredictions"] == pytest.approx(50_000, rel=0.1)
    assert line(document, "faults")["reason"].startswith("page faults")


def test_a_library_is_charged_to_the_line_that_called_it(simulated):
    document = report(simulated)
    # The first call goes through the dynamic linker.
    assert line(document, "many calls")["system_calls"] == pytest.approx(2000, abs=1)
    assert line(document, "fewer calls")["system_calls"] == pytest.approx(500, abs=1)
    assert line(document, "no kernel")["system_calls"] == 0
    # qsort's own work, without the comparison that it calls back.
    compare = function(document, "compare")
    assert 5 < line(document, "sorts")["instructions"] / compare["calls"] < 60
    own = sum(row["instructions"] for row in document["reasons"])
    assert own == pytest.approx(document["counted"]["instructions"], rel=1e-6)


def test_the_parts_add_up_to_the_weighted_counts(simulated):
    document, weights = report(simulated), simulation_weights()
    counted = document["counted"]
    assert counted["cost_table"].endswith(f"/1+{weights.name}")
    for table in ("functions", "lines", "files", "reasons"):
        joules = sum(row["counted_joules"] or 0 for row in document[table])
        assert joules == pytest.approx(counted["joules"], rel=1e-6), table
    energy = sum(row["joules"] for row in document["reasons"])
    assert energy == pytest.approx(document["energy"]["program_joules"])
    calls = line(document, "many calls")
    assert calls["system_call_joules"] == pytest.approx(
        calls["system_calls"] * weights.system_call_joules
    )
    lookups = line(document, "looks up a path")["system_call_joules"]
    assert lookups == pytest.approx(2 * 500 * weights.system_call_joules, rel=0.01)


def test_it_counts_what_callgrind_does_on_a_plain_build(built, simulated):
    plain = built(SOURCE.name, "-gdwarf-4", compiler=clang())
    options = ["--tool=callgrind", "--branch-sim=yes", "--callgrind-out-file=dump"]
    sh("valgrind", *options, plain)
    names, totals = (
        re.search(f"^{key}: (.*)", Path("dump").read_text(), re.M)[1].split()
        for key in ("events", "summary")
    )
    oracle = dict(zip(names, map(int, totals), strict=True))
    for document in (report(simulated), profile(plain, options=SIMULATE)):
        assert document["counted"]["instructions"] == pytest.approx(oracle["Ir"], rel=0.03)
        missed = sum(row["mispredictions"] for row in document["reasons"])
        assert missed == pytest.approx(oracle["Bcm"] + oracle["Bim"], rel=0.05)


def test_it_repeats_and_a_mean_of_repeats_keeps_it(built, simulated):
    again = profile(built(SOURCE.name), options=[*SIMULATE, "--repeat", "2"])
    once = report(simulated)
    assert again["counted"]["joules"] == pytest.approx(once["counted"]["joules"], rel=0.001)
    assert line(again, "many calls")["system_calls"] == pytest.approx(2000, abs=1)


def test_reports_say_why(simulated):
    listing = sh("greencc", "report", simulated, "--by", "reason").stdout
    assert re.search(r"cache misses \d+%.*known_costs.c:\d+", listing)
    source = sh("greencc", "annotate", simulated, "asks_the_kernel", "--no-assembly").stdout
    assert re.search(r"many calls\n(.*->.*\n)?.*simulated: .* from 2.00 k system calls", source)


def test_a_program_with_no_source_is_explained_by_function():
    document = profile("sh", "-c", "echo | cat; (exit 0)", options=SIMULATE)
    assert document["reasons"][0]["file"] in {row["name"] for row in document["functions"]}
    assert sum(row["system_calls"] for row in document["reasons"]) > 20


def test_a_profile_with_no_simulation_says_how_to_get_one():
    assert profile("true")["reasons"] == []
    said = sh("greencc", "report", "profile.greencc", "--by", "reason").stdout
    assert "--tracer simulate" in said


def notices(document):
    return {notice["code"]: notice for notice in document["notices"]}


def test_work_that_follows_the_clock_is_flagged():
    Path("timed.c").write_text(
        "#include <time.h>\nvolatile int sum; int main() { clock_t end = clock() + 50000;"
        "while (clock() < end) for (int i = 0; i < 9999; i++) sum += i; }"
    )
    sh("greencc", "-O2", "timed.c", "-o", "timed")
    assert "clock" in notices(profile("./timed", options=SIMULATE))["another-path"]["remedy"]


def test_work_inside_the_kernel_is_flagged():
    copy = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100", "status=none"]
    assert "kernel-not-simulated" in notices(profile(*copy, options=SIMULATE))


def test_without_valgrind_it_says_how_to_go_on():
    run = [shutil.which("greencc"), *RUN[1:], *SIMULATE, "/bin/true"]
    said = sh(*run, env=os.environ | {"PATH": "/no/such/folder"}, status=125).stderr
    assert "apt install valgrind`, or use --tracer sample" in said


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="an x86 instruction")
def test_an_instruction_that_valgrind_lacks_costs_only_the_simulation():
    # Valid on every x86-64 processor, and unknown to valgrind: ENTER with a nesting level.
    Path("odd.c").write_text('int main() { __asm__ volatile("enter $8, $1; leave" ::: "memory"); }')
    sh("greencc", "-O2", "odd.c", "-o", "odd")
    document = profile("./odd", options=SIMULATE)
    assert document["tracer"] != "simulate"
    assert function(document, "main")["calls"] == 1
    notice = notices(document)["not-traced"]
    assert "Nothing was simulated" in notice["cause"]
    assert "-march=native" in notice["remedy"]
