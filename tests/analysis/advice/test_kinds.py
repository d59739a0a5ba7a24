"""Each kind is found on the line that a test program marks, and not on a hot near miss."""

import platform
import shutil
from pathlib import Path

import pytest

from greencc.analysis.advice.evidence.tiny import tiny_functions
from greencc.analysis.advice.evidence.whole import Evidence
from greencc.analysis.advice.kinds import KINDS
from greencc.profile.store import read_profile
from tests.support.commands import PROGRAMS, RUN, build, calls, report, sh

SCENES = [
    ("allocation-churn", "c:churn"),
    ("allocation-churn", "cpp:inlined"),
    ("regrowing-container", "c:growth"),
    ("regrowing-container", "cpp:vector"),
    ("regrowing-container", "cpp:text"),
    ("large-copy", "c:copy"),
    ("rescan", "c:rescan"),
    ("small-system-calls", "c:reads"),
    ("busy-wait", "c:spin"),
    ("busy-wait", "c:clock"),
    ("frequent-wake-ups", "c:naps"),
    ("lock-contention", "c:lock"),
    ("call-across-files", "c:file"),
    ("call-through-pointer", "cpp:virtual"),
    ("call-through-pointer", "c:sort"),
    ("call-through-plt", "c:plt"),
    ("not-vectorised", "c:vector"),
    ("unoptimised", "c:unoptimised"),
]
SIMULATED = ["cache-misses", "mispredictions"]
# Timers fire only at a tick that meets a running thread, and these threads run for microseconds.
IN_BURSTS = ("c:naps", "c:lock")


def _places(document, kind):
    return {(row["file"], row["line"]) for row in document["findings"] if row["kind"] == kind}


def _inclusive_joules(profile, start):
    rows = report(profile)["functions"]
    return sum(row["inclusive_joules"] for row in rows if row["name"].startswith(start))


def test_every_kind_has_a_scene():
    tested = {kind for kind, _ in SCENES} | {*SIMULATED, "scattered-allocation"}
    assert tested == {kind.name for kind in KINDS}


@pytest.mark.parametrize(("kind", "scene"), SCENES)
def test_a_kind_is_found_on_its_line_and_not_on_its_near_miss(
    recorded, advised, marked, kind, scene
):
    profile = recorded(scene)
    if scene in IN_BURSTS and "kernel" not in {f["object"] for f in report(profile)["functions"]}:
        pytest.skip("only perf_event, where it may see the kernel, samples such short bursts")
    document = advised(profile)
    (found,) = _places(document, kind)
    assert found in marked(kind)
    near = _inclusive_joules(profile, "near_")
    assert near > 0.1 * document["program_joules"]
    joules = [row["joules"] for row in document["findings"]]
    assert joules == sorted(joules, reverse=True)
    assert joules[-1] >= 0.01 * document["program_joules"]
    claimed = max(row["joules"] for row in document["findings"] if row["kind"] == kind)
    assert claimed < document["program_joules"] - near


def test_a_call_is_never_said_to_cost_more_than_was_spent_on_it(recorded):
    evidence = Evidence(read_profile(recorded("c:file")).runs[0])
    (tiny,) = (each for each in tiny_functions(evidence) if each.function.name == "tiny")
    (call,) = tiny.named_calls
    overpriced = tiny._replace(joules_per_picojoule=1).finding([call], "", "")
    assert overpriced.joules == pytest.approx(tiny.function.joules + call.block.joules)


def test_an_allocator_is_blamed_only_where_no_few_lines_are(recorded, advised):
    kind, source = "scattered-allocation", Path("many.c").absolute()
    start = '#include <stdlib.h>\n#include "scenes.h"\nstatic void *volatile p;\nvoid all(void) {\n'
    lines = "for (int i = 0; i < 1000; i++) free(p = malloc(2000));\n" * 200
    source.write_text(f"{start}{lines}}}\nint main(void) {{ repeat(all), repeat(all); }}\n")
    sh(*RUN, build(source, f"-I{PROGRAMS / 'advice'}", "-O1"))
    ((file, line),) = _places(advised("profile.greencc"), kind)
    assert (file, "malloc" in source.read_text().splitlines()[line - 1]) == (str(source), True)
    assert not _places(advised(recorded("c:churn")), kind)


def test_a_simulation_finds_misses_and_mispredictions(built, advised, marked):
    sh(*RUN, "--tracer", "simulate", built("advice/simulated.c"))
    document = advised("profile.greencc")
    for kind in SIMULATED:
        assert _places(document, kind) >= marked(kind)
    near = [row for row in document["findings"] if row["function"].startswith("near_")]
    assert not [row for row in near if row["kind"] in SIMULATED]
    assert document["not_sought"] == []


def test_a_line_that_was_inlined_twice_is_one_finding(recorded, advised):
    profile = recorded("cpp:inlined")
    (row,) = (row for row in advised(profile)["findings"] if row["kind"] == "allocation-churn")
    assert row["figures"]["calls"] == 2 * calls(report(profile))["borrowElsewhere()"]


def test_counts_in_the_evidence_are_the_program_s_own(recorded, advised):
    for scene, kind, each in (
        ("c:churn", "allocation-churn", 20000),
        ("c:reads", "small-system-calls", 5000),
        ("c:file", "call-across-files", 1000000),
    ):
        profile = recorded(scene)
        rounds = calls(report(profile))
        (row,) = (row for row in advised(profile)["findings"] if row["kind"] == kind)
        assert row["figures"]["calls"] == each * rounds[f"found_{scene[2:]}"]
        assert row["figures"].get("bytes", 1) == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the other tests are of AArch64 here")
@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-user")
def test_aarch64_code_is_read_too(advised, marked):
    folder, target = PROGRAMS / "advice", "--target=aarch64-linux-gnu"
    sources = [folder / name for name in ("scenes.c", "other_file.c", "unoptimised.c")]
    aliases = ["-Din_library=tiny", "-Dlarge_in_library=large"]
    sh("greencc", target, "-O2", "-static", "-pthread", *aliases, *sources, "-o", "app")
    for kind, scene in (("busy-wait", "spin"), ("not-vectorised", "vector")):
        sh(*RUN, "--tracer", "count", "qemu-aarch64", "./app", scene)
        (place,) = _places(advised("profile.greencc"), kind)
        assert place in marked(kind)
