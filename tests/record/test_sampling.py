import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.commands import build, function, profile, sh


@pytest.mark.parametrize("compiler", ["greencc", "gcc"])
def test_threads_children_and_libraries_are_followed(built, sampler, compiler):
    name, launcher = sampler
    program = built("busy_everywhere.c", "-g", compiler=compiler)
    document = profile("sh", "-c", f"{program}; exit $?", launcher=launcher)
    assert (document["tracer"], document["sampler"]) == ("sample", name)
    for busy in ("in_main", "in_thread", "in_child", "memfrob"):
        assert function(document, busy)["cpu_seconds"] == pytest.approx(0.3, rel=0.25)
    assert function(document, "in_main")["file"].endswith("busy_everywhere.c")
    assert any(block["function"] == "memfrob" for block in document["blocks"])
    assert any(row["file"].endswith("spin.h") for row in document["lines"][:3])
    assert sum(t["cpu_seconds"] > 0.2 for t in document["threads"] if t["tid"]) == 3
    hinted = any("CC=greencc" in warning for warning in document["warnings"])
    assert hinted == (compiler == "gcc")
    assert function(document, "in_main")["calls"] == (None if hinted else 1)


def test_a_gcc_program_on_a_machine_with_no_clang(built, sampler):
    program = built("busy_everywhere.c", "-g", compiler="gcc")
    os.mkdir("bin")
    os.symlink(shutil.which("addr2line"), "bin/addr2line")
    path = f"{Path(sys.executable).parent}:{Path('bin').absolute()}"
    environment = os.environ | {"PATH": path, "GREENCC_CACHE": "cache"}
    environment.pop("GREENCC_CLANG", None)
    document = profile(program, launcher=sampler[1], env=environment)
    assert function(document, "in_main")["file"].endswith("busy_everywhere.c")
    assert document["counted"] == {"instructions": None, "joules": None, "cost_table": None}


def test_a_static_program_without_perf_falls_back_to_counts(built):
    launcher = [built("refuses_perf.c", compiler="gcc")]
    document = profile(build("branchy.c", "-static"), "10000", launcher=launcher)
    assert document["tracer"] == "count"
    assert "Nothing could be sampled" in document["warnings"][0]
    assert function(document, "dense")["joules"] > 0


def test_the_count_tracer_divides_by_counted_cost(built):
    document = profile(built("branchy.c"), "10000", options=["--tracer", "count"])
    dense, compound = function(document, "dense"), function(document, "compound")
    assert (document["tracer"], dense["samples"], dense["error_joules"]) == ("count", 0, None)
    assert dense["joules"] / compound["joules"] == pytest.approx(
        dense["counted_joules"] / compound["counted_joules"]
    )


def test_uninstrumented_cxx_is_named():
    Path("lib.cpp").write_text(
        "[[gnu::noinline]] void churn() { for (volatile long i = 0; i < 200000000; i = i + 1); }\n"
        'extern "C" void enter() { churn(); }'
    )
    Path("main.c").write_text("void enter(void); int main(void) { enter(); }")
    sh("g++", "-O1", "-c", "lib.cpp")
    sh("greencc", "main.c", "lib.o")
    assert any("CXX=green++" in warning for warning in profile("./a.out")["warnings"])


def test_a_program_that_resents_signals_and_outlives_its_main_thread(built, sampler):
    library = built("library_with_tls.c", "-shared", "-fPIC")
    document = profile(built("resents_signals.c", "-std=c11"), library, launcher=sampler[1])
    work = function(document, "library_work")
    assert (work["calls"], function(document, "on_fiber")["calls"]) == (50_000_000, 2)
    assert work["samples"] + function(document, "library_repeat")["samples"] > 0


def test_children_that_nobody_waits_for_are_in_the_total(built, sampler):
    script = f"({built('branchy.c')} 50000 &) | cat"
    waited = profile(built("branchy.c"), "50000", options=["--tracer", "none"])["cpu_seconds"]
    tracer = "none" if sampler[0] == "perf_event" else "sample"
    document = profile("sh", "-c", script, options=["--tracer", tracer], launcher=sampler[1])
    assert document["cpu_seconds"] > waited / 3
