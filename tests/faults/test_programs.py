"""Programs that work against the recorder."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import (
    PROGRAMS,
    RUN,
    build,
    calls,
    eventually,
    function,
    is_running,
    paused,
    profile,
    report,
    sh,
    warned,
)


def test_closing_every_descriptor_loses_nothing(app, sampler):
    document = profile(app, "close-all", launcher=sampler[1])
    assert calls(document)["work"] == 3000
    assert function(document, "main")["cpu_seconds"] > 0.15
    assert not document["warnings"]


def test_greencc_itself_may_start_with_no_streams(app):
    sh("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *RUN, app)
    assert calls(report())["work"] == 1000


@pytest.mark.parametrize(
    ("skip", "value", "said"),
    [
        (4096, "0x4141414141414141", "wrote over"),
        (4096, "0xffffffffffffffff", "wrote over"),
        (4096, "0x7ffc00000000", "wrote over"),  # a pointer
        (0, "0x4141414141414141", "wrote over"),
        (0, "0", "wiped"),
    ],
)
def test_scribbled_counters_are_left_out(app, skip, value, said):
    document = profile(app, "scribble", "/slots/", skip, value)
    assert warned(document, said)
    assert not warned(document, "recorded none")
    assert document["counted"]["instructions"] is None


@pytest.mark.parametrize("value", ["0x4141414141414141", "0xffffffffffffffff", "9"])
def test_a_scribbled_sample_ring_leaves_the_counts(app, built, value):
    launcher = [built("refuses_perf.c", compiler="gcc")]
    document = profile(app, "scribble", "timer-ring", 0, value, launcher=launcher)
    assert calls(document)["work"] == 1000
    assert document["cpu_seconds"] < 5
    assert value == "9" or warned(document, "wrote over its samples")


def test_a_program_that_empties_tmpdir(app):
    document = profile("sh", "-c", 'rm -r "$TMPDIR"/*; ./app; exit 3', status=3)
    assert warned(document, "missing")


@pytest.mark.parametrize("tracer", ["sample", "count", "none"])
def test_a_daemon_is_named_and_left_whole(app, sampler, tracer):
    with paused(*sampler[1], *RUN, "--tracer", tracer, app, "daemon") as run:
        assert run.wait(60) == 0
        assert warned(report(), f"left app ({run.program}) running")
        assert run.communicate("\n")[0] == "whole\n"
    eventually(lambda: not is_running(run.program))


@pytest.mark.parametrize("change", ["rm app", "mv new app"])
@pytest.mark.parametrize("command", [["./app", "wait"], ["sh", "-c", "./app wait; true"]])
def test_a_binary_that_is_deleted_or_rebuilt_keeps_its_profile(
    app, built, sampler, change, command
):
    shutil.copy(built("branchy.c"), "new")
    with paused(*sampler[1], *RUN, *command) as run:
        sh("sh", "-c", change)
        run.communicate("\n")
    document = report()
    assert calls(document)["work"] == 3000
    assert function(document, "main")["cpu_seconds"] > 0.45
    assert function(document, "work")["file"] == str(PROGRAMS / "misbehaves.c")
    assert warned(document, "replaced or deleted")


def test_a_program_that_is_deleted_is_counted_without_a_sampler(app):
    with paused(*RUN, "--tracer", "count", "sh", "-c", "./app wait; true") as run:
        os.remove("app")
        run.communicate("\n")
    assert calls(report())["work"] == 3000


@pytest.mark.parametrize("sampler", ["perf_event"], indirect=True)
def test_attaching_to_a_deleted_program(app, sampler):
    shutil.copy(shutil.which("yes"), "app")
    with subprocess.Popen([app], stdout=subprocess.DEVNULL) as program:
        try:
            os.remove("app")
            sh(*RUN, "--pid", program.pid, "--duration", "1")
        finally:
            program.kill()
    assert not warned(report(), "is gone")


@pytest.mark.parametrize(("change", "kept"), [("cat new >app", False), ("touch app", True)])
def test_a_binary_that_is_written_over_is_not_misread(app, built, change, kept):
    # The same counters in other code, so that only its contents can tell.
    shutil.copy(built("misbehaves.c", "-pthread", "-Dwork=other"), "new")
    document = profile("sh", "-c", f"./app wait; {change}", input="\n")
    assert warned(document, "written over") != kept
    assert calls(document).get("work") == (3000 if kept else None)
    assert "other" not in calls(document)


def test_two_versions_at_one_path_are_not_added_up(app, built):
    shutil.copy(built("misbehaves.c", "-pthread", "-Dwork=other"), "new")
    # Stopped, greencc cannot see the first version before it is gone.
    script = "cp app x; kill -STOP $PPID; ./x; sleep 0.02; cp new x; kill -CONT $PPID; ./x"
    document = profile("sh", "-c", script)
    assert calls(document)["other"] == 1000
    assert warned(document, "rebuilt between")


def test_more_libraries_than_descriptors():
    Path("l.c").write_text("void library_repeat(void) {}")
    sh("greencc", "-shared", "-fPIC", "l.c", "-o", "l.so")
    code = (
        "import ctypes, shutil\n"
        "for n in range(60): ctypes.CDLL(shutil.copy('l.so', f'./l{n}.so')).library_repeat()"
    )
    launcher = ["sh", "-c", 'ulimit -Sn 120; exec "$@"', "sh"]
    document = profile(sys.executable, "-c", code, options=["--no-stacks"], launcher=launcher)
    assert sum(row["name"] == "library_repeat" for row in document["functions"]) == 60


def test_a_file_size_limit_does_not_lose_counts_silently(app):
    document = profile("sh", "-c", "./app; ulimit -f 1; ./app")
    assert calls(document)["work"] == 1000
    assert warned(document, "ulimit -f")


def test_children_that_are_killed_at_birth_get_no_warning(app):
    assert not profile(app, "kill-children", options=["--tracer", "count"])["warnings"]


def test_a_signal_to_the_group_gets_no_warning(app):
    script = "./app; trap '' USR1; sleep 0.3; kill -USR1 0; sleep 0.3"
    assert not warned(profile("sh", "-c", script, start_new_session=True), "left")


def test_a_forking_daemon_cannot_keep_the_temporaries(app):
    with paused(*RUN, app, "forking-daemon") as run:
        try:
            assert run.wait(60) == 0
        finally:
            os.kill(run.program, signal.SIGKILL)


def test_a_stripped_program_keeps_its_counts():
    program = build("branchy.c")
    before = profile(program, "5000")["counted"]
    sh("strip", program)
    document = profile(program, "5000")
    assert document["counted"] == before
    assert warned(document, "stripped")


def test_with_no_unwind_tables_either_the_lost_counts_are_named():
    program = build("branchy.c", "-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    assert warned(profile(program, "50"), "no symbols or unwind tables")
