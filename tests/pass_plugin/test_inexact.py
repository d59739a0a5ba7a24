"""Counts that cannot be exact are marked wherever they are shown or compared."""

import json
import shutil
from pathlib import Path

from tests.support import callgrind
from tests.support.commands import build, function, profile, report, sh, warned

COUNT = ["--tracer", "count"]


def test_a_loop_in_assembly_is_a_lower_bound_in_every_view(built):
    document = profile(built("hides_work.c"), "1000", options=COUNT)
    assert warned(document, "in_assembly are lower bounds")
    assert {row["name"]: row["inexact"] for row in document["functions"] if row["calls"]} == {
        "in_assembly": "loop",
        "big_frame": None,
        "main": None,
    }
    for view in ("--by block", "--by line", "--by line --format markdown"):
        assert "≥" in sh("greencc", "report", "profile.greencc", *view.split()).stdout
    assert "at least" in document["stderr"]
    assert "≥1" in sh("greencc", "annotate", "profile.greencc", "in_assembly").stdout
    assert "≥" not in sh("greencc", "annotate", "profile.greencc", "big_frame").stdout


def test_such_counts_do_not_pass_a_gate(built):
    profile(built("hides_work.c"), "1000", options=COUNT)
    shutil.copy("profile.greencc", "again")
    diff = ["greencc", "diff", "again", "profile.greencc", "--fail-above", "2%", "--format", "json"]
    assert json.loads(sh(*diff, status=None).stdout)["verdict"] != "pass"


def test_the_loop_that_probes_a_large_frame_is_exact():
    program = build("hides_work.c", "-g0", "-fstack-clash-protection")
    document = profile(*callgrind.command(Path("out"), [program]), options=COUNT)
    truth = callgrind.read_counts(Path("out"), program)
    blocks = [block for block in document["blocks"] if block["function"] == "big_frame"]
    assert [block["count"] for block in blocks] == [truth[block["address"]] for block in blocks]
    assert max(block["count"] for block in blocks) >= 2550
    assert "inexact" not in function(document, "big_frame")


def test_fibers_are_marked_only_with_a_second_thread():
    program = build("hides_work.c", "-DFIBERS", "-pthread")
    assert not profile(program, options=COUNT)["warnings"]
    assert warned(profile(program, "moves", options=COUNT), "changes thread")
    assert function(report(), "in_fiber")["inexact"] == "fibers"


def test_a_thread_that_runs_at_exit_is_told_from_one_that_waits():
    program = build("outlives_main.c", "-pthread")
    assert warned(profile(program, "runs", options=COUNT), "still running in")
    assert not profile(program, options=COUNT)["warnings"]
